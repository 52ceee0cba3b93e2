"""HEAR_UNPROTECTED: what happens on a call that would move data in the clear."""

import json
import re

import pytest

from mpi_jobs import MPIS, run_job
from mpi_programs import compiled, preload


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


PROTECTED_PARTS = ("independent", "alone", "one-sided", "io", "partitioned")


@pytest.mark.parametrize("setting", [None, "io=allow", "one-sided=abort, partitioned=warn"])
def test_only_spawning_is_unprotected_whatever_the_setting(exposed, setting, tmp_path):
    stderr, calls = exposed.finishes(tmp_path, setting, *PROTECTED_PARTS)
    assert calls == {}
    assert "any other transfer stops the job" in stderr
    assert "hear: warning" not in stderr


def test_romio_may_call_back_into_the_shim(exposed, tmp_path):
    _, calls = exposed.finishes(tmp_path, None, "blocking-io", OMPI_MCA_io="^ompio")
    assert calls == {}


@pytest.mark.parametrize("part", ["spawn", "accept", "connect", "join"])
def test_reaching_another_job_stops(exposed, part, tmp_path):
    assert_stopped(exposed(tmp_path, None, part, ranks=1), f"MPI_Comm_{part}", "spawn")


def test_a_class_has_a_policy_of_its_own(exposed, tmp_path):
    done = exposed(tmp_path, "spawn=abort, allow", "io", "join", ranks=2)
    assert_stopped(done, "MPI_Comm_join", "spawn", after=["io"])


def test_the_start_up_line_says_what_is_allowed(exposed, tmp_path):
    stderr, _ = exposed.finishes(tmp_path, "allow", "alone")
    assert "allowed in the clear: spawn" in stderr


@pytest.mark.parametrize(("setting", "named"), [("yes", "abort"), ("rma=allow", "one-sided")])
def test_a_bad_value_stops_the_job_at_start(exposed, setting, named, tmp_path):
    done = exposed(tmp_path, setting, "alone", ranks=1)
    assert done.returncode != 0
    assert "done" not in done.stdout
    assert re.search(rf"MPI_Init: .*HEAR_UNPROTECTED.*{named}", done.stderr), done.stderr
