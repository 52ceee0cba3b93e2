"""A Fortran program of coarrays, which OpenCoarrays turns into one-sided calls."""

import json
import subprocess

import pytest

from mpi_jobs import MPIS, run_job, version_of
from mpi_programs import FOLDER, require


@pytest.mark.parametrize("mpi", MPIS[:1])
def test_opencoarrays_runs_with_default_settings(mpi, tmp_path):
    require(f"caf.{mpi}")
    if version_of(mpi) >= (5, 0):
        pytest.skip("Debian builds OpenCoarrays for its own Open MPI")
    program, report = tmp_path / "coarrays", tmp_path / "report.json"
    subprocess.run([f"caf.{mpi}", FOLDER / "coarrays.f90", "-o", program], check=True, timeout=120)
    job = run_job(mpi, 3, [program], env={"HEAR_REPORT": report}, tcp=True)
    assert (job.returncode, job.stdout.split()) == (0, 3 * ["passed"]), job.stdout + job.stderr
    summary = json.loads(report.read_text())
    assert summary["unprotected"] == {}
    assert summary["one_sided"]["bytes"] > 3 * 2 * 800_000  # each image puts and gets its field
