"""Small programs for the tests of the shim, and what those tests share."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent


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


def calls_by_scheme(report):
    """The schemes that a HEAR_REPORT file shows in use."""
    schemes = json.loads(report.read_text())["schemes"]
    return {name: row["calls"] for name, row in schemes.items() if row["calls"]}
