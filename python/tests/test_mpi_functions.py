"""The table of MPI functions, the settings and the installed files, against the real libraries."""

import re
import subprocess

import pytest

import hearsim
from mpi_jobs import MPIS, ROOT, run_job, shim_path
from mpi_programs import ROWS, calls_by_scheme, compiled, exported, functions_in, functions_of

CLASSES = {
    "protected": {"reduction", "p2p", "collective"},
    "unprotected": {"one-sided", "io", "partitioned", "spawn"},
    "storage": {"io"},
    "no-data": {"request", "synchronization", "management", "local"},
}
STATES = {name: state for name, state, _ in ROWS}


def test_each_function_has_one_row_and_a_class():
    assert len(STATES) == len(ROWS)
    assert [row for row in ROWS if row[2] not in CLASSES[row[1]]] == []
    reductions = {name for name in STATES if re.search("reduce(?!_local)|scan", name.lower())}
    assert reductions == {name for name, _, kind in ROWS if kind == "reduction"}
    movers = "send|recv|bcast|gather|scatter|alltoall|accumulate|_r?(put|get)(_c)?$|read|write"
    idle = {name for name, state in STATES.items() if state == "no-data"}
    harmless = "_end$|thread|MPI_T_|Attr_|Info_|Errhandler_|Cart|Graph"
    suspect = {name for name in idle if re.search(movers, name.lower())}
    assert {name for name in suspect if not re.search(harmless, name)} == set()


@pytest.mark.parametrize("mpi", MPIS)
def test_the_table_lists_every_function_of_the_library(mpi):
    functions = functions_of(mpi)
    assert "MPI_Send" in functions
    assert functions - set(STATES) == set()


def test_the_table_lists_nothing_else():
    if not all(shim["available"] for shim in hearsim.info()["shims"]):
        pytest.skip("this needs the shims of both MPIs")
    assert set(STATES) - functions_of("openmpi") - functions_of("mpich") == set()


@pytest.mark.parametrize("mpi", MPIS)
def test_the_shim_has_both_names_of_every_protected_and_unprotected_function(mpi):
    wrapped = functions_in(mpi, "protected") | functions_in(mpi, "unprotected")
    assert {"MPI_Allreduce", "MPI_Send", "MPI_Put"} < wrapped
    own = exported(shim_path(mpi))
    assert (wrapped | {f"P{name}" for name in wrapped}) - own == set()
    assert {name.removeprefix("P") for name in own if "MPI" in name} - set(STATES) == set()


@pytest.mark.parametrize("mpi", MPIS)
def test_a_plain_cmake_install_holds_a_working_shim(mpi, tmp_path):
    folder, prefix = ROOT / "build" / "native" / "libhear-compat", tmp_path / "prefix"
    subprocess.run(["cmake", "--install", folder, "--prefix", prefix], check=True)
    (shim,) = prefix.glob(f"lib*/hearsim/{mpi}/libhear.so")
    assert str(ROOT) not in subprocess.check_output(["ldd", shim], text=True).replace(str(shim), "")
    report = tmp_path / "report.json"
    env = {"LD_PRELOAD": shim, "HEAR_REPORT": report}
    done = run_job(mpi, 2, [compiled("environment", mpi, tmp_path)], env=env, shim=False)
    assert (done.returncode, done.stdout) == (0, f"2 unset {shim}\n" * 2), done.stderr
    assert calls_by_scheme(report) == {"masked": 2}
