"""The table of MPI functions, the settings and the installed files, against the real libraries."""

import re
import subprocess

import pytest

from mpi_jobs import BUILD, MPIS, ROOT, run_job, shim_path
from mpi_programs import ROWS, calls_by_scheme, compiled, exported, functions_in, functions_of

CLASSES = {
    "protected": {
        "reduction",
        "p2p",
        "collective",
        "one-sided",
        "io",
        "partitioned",
        "synchronization",
    },
    "unprotected": {"spawn"},
    "refused": {"gpu", "threads", "notify"},
    "tracked": {"request", "synchronization", "management", "local"},
    "storage": {"io"},
    "no-data": {"request", "synchronization", "management", "local"},
}
STATES = {name: state for name, state, _ in ROWS}


def test_each_function_has_one_row_and_a_class():
    assert len(STATES) == len(ROWS)
    assert [row for row in ROWS if row[2] not in CLASSES[row[1]]] == []
    reductions = {name for name in STATES if re.search("reduce(?!_local)|scan", name.lower())}
    reductions -= {name for name in STATES if STATES[name] == "refused"}
    assert reductions == {name for name, _, kind in ROWS if kind == "reduction"}
    movers = "send|recv|bcast|gather|scatter|alltoall|accumulate|_r?(put|get)(_c)?$|read|write"
    idle = {name for name, state in STATES.items() if state in ("no-data", "tracked")}
    harmless = "_end$|Pready|thread|MPI_T_|Attr_|Info_|Errhandler_|Cart|Graph"
    suspect = {name for name in idle if re.search(movers, name.lower())}
    assert {name for name in suspect if not re.search(harmless, name)} == set()


@pytest.mark.parametrize("mpi", MPIS)
def test_the_table_lists_every_function_of_the_library(mpi):
    functions = functions_of(mpi)
    assert "MPI_Send" in functions
    assert functions - set(STATES) == set()


@pytest.mark.parametrize("mpi", MPIS)
def test_the_shim_defines_both_names_of_just_the_functions_that_need_it(mpi):
    states = ("protected", "unprotected", "tracked")
    wrapped = set().union(*(functions_in(mpi, state) for state in states))
    assert {"MPI_Allreduce", "MPI_Send", "MPI_Put", "MPI_Wait"} < wrapped
    own = {name for name in exported(shim_path(mpi)) if "MPI" in name}
    if mpi == "mpich":
        # What Fortran calls for MPI_Comm_set_attr and MPI_Win_get_attr.
        own -= {"MPII_Comm_set_attr", "MPII_Win_get_attr"}
    assert own == wrapped | {f"P{name}" for name in wrapped}


def test_no_wrapper_depends_on_the_version_that_a_library_states():
    sources = (ROOT / "libhear-compat" / "src").rglob("*pp")
    assert [path.name for path in sources if "MPI_VERSION" in path.read_text("utf-8")] == []


@pytest.mark.parametrize("mpi", MPIS)
def test_a_plain_cmake_install_holds_a_working_shim(mpi, tmp_path):
    folder, prefix = BUILD, tmp_path / "prefix"
    subprocess.run(["cmake", "--install", folder, "--prefix", prefix], check=True)
    (shim,) = prefix.glob(f"lib*/hearsim/{mpi}/libhear.so")
    needed = subprocess.check_output(["ldd", shim], text=True).replace(str(shim), "")
    assert str(BUILD.parent) not in needed
    report = tmp_path / "report.json"
    env = {"LD_PRELOAD": shim, "HEAR_REPORT": report}
    done = run_job(mpi, 2, [compiled("environment", mpi, tmp_path)], env=env, shim=False)
    assert (done.returncode, done.stdout) == (0, f"2 unset {shim}\n" * 2), done.stderr
    assert calls_by_scheme(report) == {"masked": 2}
