"""Parallel HDF5 and PnetCDF under the shim, with its default settings."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from mpi_jobs import MPIS, require_unsanitized, run_job
from mpi_programs import FOLDER, compiled, library_of

pytestmark = pytest.mark.parametrize("mpi", MPIS)

SYSTEM_PYTHON = "/usr/bin/python3"


def require_built_for(mpi, package, folder, pattern):
    """Debian builds these libraries for its default MPI only."""
    library = next(Path(folder).glob(pattern), None)
    if library is None:
        pytest.skip(f"{package} is not installed")
    words = subprocess.check_output(["ldd", library], text=True).split()
    linked = {Path(word).resolve() for word in words if word.startswith("/")}
    if library_of(mpi).resolve() not in linked:
        pytest.skip(f"{package} is built for another MPI")


def run_protected(mpi, command, folder):
    report = folder / "report.json"
    job = run_job(mpi, 2, command, env={"HEAR_REPORT": report}, cwd=folder)
    assert job.returncode == 0, job.stdout + job.stderr
    counts = json.loads(report.read_text())
    assert counts["unprotected"] == {}
    assert counts["io"]["bytes"] > 0


def test_parallel_h5py(mpi, tmp_path):
    require_unsanitized()
    packages = "/usr/lib/python3/dist-packages"
    require_built_for(mpi, "python3-h5py-mpi", packages, "h5py/_debian_h5py_mpi/h5f.*.so")
    program = [SYSTEM_PYTHON, "-I", FOLDER / "parallel_hdf5.py"]
    run_protected(mpi, program, tmp_path)
    said = subprocess.check_output([*program, "check"], cwd=tmp_path, text=True, timeout=60)
    assert said == "right\n"


def test_pnetcdf(mpi, tmp_path):
    require_built_for(mpi, "libpnetcdf-dev", "/usr/lib", "*/libpnetcdf.so")
    run_protected(mpi, [compiled("parallel_netcdf", mpi, tmp_path, "-lpnetcdf")], tmp_path)
    count = 2 * 200 * 300  # the records end the file
    records = (tmp_path / "data.nc").read_bytes()[-4 * count :]
    assert np.array_equal(np.frombuffer(records, ">i4"), np.arange(count))
