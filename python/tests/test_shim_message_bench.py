"""Tiny runs of hear-message-bench. Nothing here depends on the machine's speed."""

import json

import pytest

import hearsim
from mpi_jobs import MPIS, run_job, shim_path

QUICK = ("--batches", "1", "--batch-us", "0")


def bench(mpi, ranks, *options, **how):
    program = shim_path(mpi).with_name("hear-message-bench")
    return run_job(mpi, ranks, [program, *QUICK, *options], **how)


@pytest.mark.parametrize("mpi", MPIS)
def test_a_run_feeds_the_fit(mpi):
    settings = {"HEAR_CHOP_ABOVE": 32768, "HEAR_CHUNK_BYTES": 30000}
    done = bench(mpi, 2, "-m", "32768:131072", "--json", env=settings)
    assert done.returncode == 0, done.stderr
    measured = json.loads(done.stdout)
    cuts = [(row["bytes"], row["chunks"]) for row in measured["ping_pong"]]
    assert cuts == [(32768, 1), (65536, 3), (131072, 5)]
    assert {row["chunks"] for row in measured["chopping"]} == {1, 2, 4, 5, 8}
    for section in ("ping_pong", "pairs", "stencil", "allgather"):
        assert measured[section]
        for row in measured[section]:
            assert row["right"]
            assert row["over_naive"] == pytest.approx(row["naive_s"] / row["tuned_s"])
            assert row["share_of_native"] == pytest.approx(row["native_s"] / row["tuned_s"])
    result = hearsim.fit(measured)
    assert len(result["comparisons"]) == 10
    assert result["tuned"]["measured_s"] == measured["ping_pong"][-1]["tuned_s"]


@pytest.mark.parametrize(
    ("mpi", "ranks"), [pytest.param("openmpi", n, marks=MPIS[0].marks) for n in (3, 4)]
)
def test_more_ranks_print_tables(mpi, ranks):
    done = bench(mpi, ranks, "-m", "1000:1000", "--only", "pairs,stencil,allgather")
    assert done.returncode == 0, done.stderr
    rows = [line.split() for line in done.stdout.splitlines() if line.split()[:1] == ["1000"]]
    assert len(rows) == ranks // 2 + 2
    assert "WRONG" not in done.stdout


@pytest.mark.parametrize("mpi", MPIS[1:])
def test_bad_use_is_refused(mpi):
    for done, message in (
        (bench(mpi, 2, shim=False), "needs the shim"),
        (bench(mpi, 1, shim=False), "two ranks"),
        (bench(mpi, 1, "--only", "pong", shim=False), "--only"),
    ):
        assert done.returncode == 2
        assert message in done.stderr
