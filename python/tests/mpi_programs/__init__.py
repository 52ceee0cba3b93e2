"""Small programs for the tests of the shim, and what those tests share."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from mpi_jobs import ROOT, shim_path

FOLDER = Path(__file__).parent
_LINES = (ROOT / "libhear-compat" / "functions.txt").read_text().splitlines()
ROWS = [line.split() for line in _LINES if line and not line.startswith("#")]


def require(*programs):
    for program in programs:
        if shutil.which(program) is None:
            pytest.skip(f"{program} is not installed")


def compiled(name, mpi, folder):
    require(f"mpicc.{mpi}")
    program = folder / f"{name}-{mpi}"
    subprocess.run([f"mpicc.{mpi}", FOLDER / f"{name}.c", "-o", program], check=True)
    return program


def preload(name, folder):
    library = folder / f"{name}.so"
    words = ["cc", "-O2", "-shared", "-fPIC", FOLDER / f"{name}.c", "-o", library, "-ldl"]
    subprocess.run(words, check=True)
    return library


def exported(library):
    require("nm")
    lines = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return {name for *_, kind, name in map(str.split, lines.splitlines()) if kind in "TWi"}


def functions_of(mpi):
    listed = subprocess.check_output(["ldd", shim_path(mpi)], text=True)
    (library,) = re.findall(r"libmpi(?:ch)?\.so\S* => (\S+)", listed)
    return {name for name in exported(library) if name.startswith(("MPI_", "MPIX_"))}


def functions_in(mpi, state, *classes):
    """The library's functions to which functions.txt gives this state and, if given, a class."""
    return functions_of(mpi) & {
        row[0] for row in ROWS if row[1] == state and (not classes or row[2] in classes)
    }


def calls_by_scheme(report):
    """The schemes that a HEAR_REPORT file shows in use."""
    schemes = json.loads(report.read_text())["schemes"]
    return {name: row["calls"] for name, row in schemes.items() if row["calls"]}
