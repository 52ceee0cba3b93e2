"""Small programs for the tests of the shim, and what those tests share."""

import functools
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from mpi_jobs import BUILD, ROOT, shim_path, version_of

FOLDER = Path(__file__).parent
_LINES = (ROOT / "libhear-compat" / "functions.txt").read_text().splitlines()
ROWS = [line.split() for line in _LINES if line and not line.startswith("#")]


def require(*programs):
    for program in programs:
        if shutil.which(program) is None:
            pytest.skip(f"{program} is not installed")


def compiled(name, mpi, folder, *options, output=None):
    require(f"mpicc.{mpi}")
    program = folder / (output or f"{name}-{mpi}")
    words = [f"mpicc.{mpi}", f"-I{BUILD / mpi}", FOLDER / f"{name}.c", "-o", program, *options]
    subprocess.run(words, check=True)
    return program


def without_mpi(name, output, *options):
    subprocess.run(["cc", "-O2", FOLDER / f"{name}.c", "-o", output, *options, "-ldl"], check=True)
    return output


def preload(name, folder):
    return without_mpi(name, folder / f"{name}.so", "-shared", "-fPIC")


def exported(library):
    require("nm")
    lines = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return {name for *_, kind, name in map(str.split, lines.splitlines()) if kind in "TWi"}


def library_of(mpi):
    listed = subprocess.check_output(["ldd", shim_path(mpi)], text=True)
    (library,) = re.findall(r"libmpi(?:ch)?\.so\S* => (\S+)", listed)
    return Path(library)


@functools.cache
def functions_of(mpi):
    return {name for name in exported(library_of(mpi)) if name.startswith(("MPI_", "MPIX_"))}


def require_function(mpi, name):
    assert name in {row[0] for row in ROWS}
    if name not in functions_of(mpi):
        pytest.skip(f"this MPI has no {name}")


def require_sessions_of_subsets(mpi):
    require_function(mpi, "MPI_Session_init")
    if version_of(mpi) < (5, 0):
        pytest.skip("MPICH 4 crashes unless a session's first communicator has all ranks")


def functions_in(mpi, state, *classes):
    """The library's functions to which functions.txt gives this state and, if given, a class."""
    return functions_of(mpi) & {
        row[0] for row in ROWS if row[1] == state and (not classes or row[2] in classes)
    }


def calls_by_scheme(report):
    """The schemes that a HEAR_REPORT file shows in use."""
    schemes = json.loads(report.read_text())["schemes"]
    return {name: row["calls"] for name, row in schemes.items() if row["calls"]}
