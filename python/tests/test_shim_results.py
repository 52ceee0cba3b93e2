"""The shim's results, against values that the test programs compute themselves."""

import json

import pytest

from mpi_jobs import BUILD, MPIS, is_intel, run_job
from shim_cases import built, calls_by_scheme, passes, report_of

pytestmark = pytest.mark.parametrize("mpi", MPIS)

SMALL_BLOCKS = {"HEAR_PIPELINING_BLOCK_SIZE": 40}


@pytest.mark.parametrize(("ranks", "pool"), [(1, 1), (2, 3), (3, 1), (4, 2), (5, 1)])
def test_every_datatype_operation_and_form(mpi, ranks, pool, tmp_path):
    cases = "matrix forms large_count_forms user_operation special_floats"
    report = report_of(tmp_path, mpi, ranks, cases, env={**SMALL_BLOCKS, "HEAR_MPOOL_SIZE": pool})
    fewest_ranks = {"sealed": 1, "masked": 2, "exact": 2, "aligned": 4}
    assert set(calls_by_scheme(report)) == {
        scheme for scheme, fewest in fewest_ranks.items() if ranks >= fewest
    }


@pytest.mark.parametrize(("ranks", "pool"), [(3, 1), (4, 4)])
def test_long_vectors(mpi, ranks, pool):
    passes(mpi, ranks, "long_vectors", env={"HEAR_FLOAT": "aligned", "HEAR_MPOOL_SIZE": pool})


@pytest.mark.parametrize(
    ("settings", "tolerance", "schemes"),
    [
        ({"HEAR_FLOAT": "exact"}, 0, {"exact"}),
        ({"HEAR_FLOAT": "aligned"}, 0, {"aligned", "exact", "sealed"}),
        ({"HEAR_FLOAT": "sealed"}, 0, {"sealed"}),
        ({"HEAR_FLOAT": "fixed"}, 1e-12, {"fixed"}),
        ({"HEAR_FLOAT": "fixed", "HEAR_FIXED_SCALE": 8}, 2**-7, {"fixed"}),
        ({"HEAR_FLOAT": "hfp"}, 1e-5, {"hfp"}),
        ({"HEAR_FLOAT": "hfp", "HEAR_GAMMA": 11, "HEAR_MPOOL_SIZE": 3}, 1e-8, {"hfp"}),
        ({"HEAR_FLOAT": "hfp-log", "HEAR_GAMMA": 2}, 1e-5, {"hfp-log"}),
        ({"HEAR_FLOAT": "hfp", "HEAR_VERIFY": 1}, 0, {"sealed"}),
    ],
    ids=lambda value: "-".join(map(str, value.values())) if isinstance(value, dict) else "",
)
def test_float_sum_schemes(mpi, settings, tolerance, schemes, tmp_path):
    env = {**SMALL_BLOCKS, **settings, "TOLERANCE": tolerance}
    assert set(calls_by_scheme(report_of(tmp_path, mpi, 3, "float_sums", env=env))) == schemes


def test_hfp_products(mpi, tmp_path):
    env = {**SMALL_BLOCKS, "HEAR_FLOAT_PRODUCT": "hfp", "TOLERANCE": 1e-5}
    assert set(calls_by_scheme(report_of(tmp_path, mpi, 3, "float_products", env=env))) == {"hfp"}


@pytest.mark.parametrize(("ranks", "pool"), [(2, 3), (3, 1)])
def test_verified_results(mpi, ranks, pool, tmp_path):
    # A verified block is at least 64 KiB.
    env = {**SMALL_BLOCKS, "HEAR_VERIFY": 1, "HEAR_MPOOL_SIZE": pool, "LONG_COUNT": 20_001}
    env["HEAR_FLOAT"] = "aligned"
    report = report_of(tmp_path, mpi, ranks, "integer_schemes float_sums", env=env)
    assert report["verified"]
    assert set(calls_by_scheme(report)) == {"masked", "exact", "aligned", "sealed"}


def test_trust_in_a_single_node(mpi, tmp_path):
    env = {**SMALL_BLOCKS, "HEAR_TRUST": "node", "HEAR_ALLGATHER": "naive"}
    report = report_of(tmp_path, mpi, 3, "integer_schemes float_sums", env=env)
    assert report["node_local"]["calls"] > 0
    report = report_of(tmp_path, mpi, 3, "pending_sums_around_a_blocking_one", env=env)
    assert report["node_local"]["calls"] == 3 * 3  # all but the first


@pytest.mark.parametrize(("ranks", "by_block"), [(4, 0), (5, 1)])
def test_trust_in_several_nodes(mpi, ranks, by_block, tmp_path):
    if mpi != "mpich" or is_intel(mpi):
        pytest.skip("only MPICH can treat one machine as several nodes")
    env = {"HEAR_TRUST": "node", "MPIR_CVAR_NUM_CLIQUES": 2, "MPIR_CVAR_CLIQUES_BY_BLOCK": by_block}
    # The harness gathers its tallies, which must not count as plaintext inside a node.
    options = {"env": {**env, **SMALL_BLOCKS, "HEAR_ALLGATHER": "naive"}}
    passes(mpi, ranks, "forms integer_schemes float_sums", **options)

    report = report_of(tmp_path, mpi, ranks, "masked_sum", **options)
    assert report["node_local"]["bytes"] == ranks * 101 * 4
    assert report["schemes"]["masked"]["bytes"] == 2 * 101 * 4  # once for each node

    passes(mpi, ranks, "sum_near_the_fixed_limit", env={**env, "HEAR_FLOAT": "fixed"})


@pytest.mark.parametrize("binding", ["mpif_h", "mpi", "mpi_f08"])
def test_fortran(mpi, binding, tmp_path):
    if (BUILD / "tests" / mpi / f"fortran_{binding}.unavailable").exists():
        pytest.skip("gfortran cannot read this MPI's module")
    path = tmp_path / "report.json"
    env = {"HEAR_REPORT": path, "LD_PRELOAD": built(mpi, "libnap.so")}
    job = run_job(mpi, 3, [built(mpi, f"fortran_{binding}")], env=env)
    assert job.returncode == 0, job.stdout + job.stderr
    report = json.loads(path.read_text())
    assert calls_by_scheme(report) == {"masked": 3 * 9, "sealed": 3 * 5}
    assert report["point_to_point"] == {"calls": 3 * 3, "bytes": 3 * (4 + 320 + 4)}
    assert report["collectives"]["calls"] > 0
    assert report["unprotected"] == {}
