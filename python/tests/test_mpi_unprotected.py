"""HEAR_UNPROTECTED: what happens on a call that would move data in the clear."""

import json
import re
from collections import Counter

import pytest

from mpi_jobs import MPIS, run_job
from mpi_programs import compiled, functions_in, preload


class Exposed:
    def __init__(self, mpi, folder):
        self.mpi = mpi
        self.program = compiled("exposed", mpi, folder)
        self.env = {"OMPI_MCA_osc": "sm,rdma"}
        if mpi == "mpich":
            self.env = {"LD_PRELOAD": preload("yielding", folder)}

    def __call__(self, folder, setting, *parts, ranks=2, **env):
        env |= {**self.env, "HEAR_REPORT": folder / "report.json"}
        if setting is not None:
            env["HEAR_UNPROTECTED"] = setting
        return run_job(self.mpi, ranks, [self.program, *parts], env=env, cwd=folder)

    def finishes(self, folder, setting, *parts, **env):
        """Returns the job's stderr, and the unprotected calls in its report."""
        done = self(folder, setting, *parts, **env)
        assert (done.returncode, done.stdout) == (0, printed(parts)), done.stderr
        report = json.loads((folder / "report.json").read_text())
        assert report["protects"] == ("partial" if report["unprotected"] else "all")
        return done.stderr, report["unprotected"]


def printed(parts):
    return "".join(f"done {part}\n" for part in parts)


def assert_stopped(done, call, kind, after=()):
    assert done.returncode != 0
    assert re.findall(r"^done .*\n", done.stdout, re.M) == printed(after).splitlines(True)
    assert re.search(rf"hear: rank \d, {call}: .*HEAR_UNPROTECTED={kind}=allow", done.stderr)


@pytest.fixture(scope="module", params=MPIS)
def exposed(request, tmp_path_factory):
    return Exposed(request.param, tmp_path_factory.mktemp("exposed"))


def test_what_reaches_no_other_rank_works_by_default(exposed, tmp_path):
    stderr, calls = exposed.finishes(tmp_path, None, "independent", "alone")
    assert calls == {}
    assert "any other transfer stops the job" in stderr


def test_collective_io_stops_before_it_writes(exposed, tmp_path):
    assert_stopped(exposed(tmp_path, None, "io"), "MPI_File_write_all", "io")
    assert (tmp_path / "collective.bin").read_bytes() == b""


@pytest.mark.parametrize("part", ["spawn", "accept", "connect", "join"])
def test_reaching_another_job_stops(exposed, part, tmp_path):
    assert_stopped(exposed(tmp_path, None, part, ranks=1), f"MPI_Comm_{part}", "spawn")


def test_partitioned_communication_stops(exposed, tmp_path):
    if not functions_in(exposed.mpi, "unprotected", "partitioned"):
        pytest.skip("this MPI has no partitioned communication")
    assert_stopped(exposed(tmp_path, None, "partitioned"), "MPI_P(send|recv)_init", "partitioned")


@pytest.mark.parametrize("setting", ["io=allow", "one-sided=abort, allow"])
def test_a_class_has_a_policy_of_its_own(exposed, setting, tmp_path):
    done = exposed(tmp_path, setting, "io", "one-sided")
    assert_stopped(done, "MPI_Win_create", "one-sided", after=["io"])


def test_allowed_calls_work_in_silence_and_are_all_reported(exposed, tmp_path):
    classes = ["one-sided", "io", "partitioned"]
    stderr, calls = exposed.finishes(tmp_path, "allow", *classes)
    assert set(calls) == functions_in(exposed.mpi, "unprotected", *classes)
    assert (calls["MPI_Put"], calls["MPI_Win_allocate"], calls["MPI_File_write_all"]) == (2, 4, 4)
    assert "allowed in the clear: one-sided, io, partitioned, spawn" in stderr
    assert "hear: warning" not in stderr


def test_each_rank_warns_once_of_each_call(exposed, tmp_path):
    # Open MPI's other I/O library is ROMIO, which calls back into the shim as it does in MPICH. It
    # crashes in nonblocking collectives, with or without the shim.
    stderr, calls = exposed.finishes(
        tmp_path, "warn,one-sided=allow", "blocking-io", "one-sided", OMPI_MCA_io="^ompio"
    )
    warned = Counter(re.findall(r"warning: (\w+) moves .*HEAR_UNPROTECTED=io=allow", stderr))
    made = [name for name in functions_in(exposed.mpi, "unprotected", "io") if "_i" not in name]
    assert warned == dict.fromkeys(made, 2)
    assert stderr.count("hear: warning") == warned.total()
    assert calls["MPI_File_write_all"] == 6


@pytest.mark.parametrize(("setting", "named"), [("yes", "abort"), ("rma=allow", "one-sided")])
def test_a_bad_value_stops_the_job_at_start(exposed, setting, named, tmp_path):
    done = exposed(tmp_path, setting, "alone", ranks=1)
    assert done.returncode != 0
    assert "done" not in done.stdout
    assert re.search(rf"MPI_Init: .*HEAR_UNPROTECTED.*{named}", done.stderr), done.stderr
