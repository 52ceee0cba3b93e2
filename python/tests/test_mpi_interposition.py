"""No way of finding an MPI function leads round the shim, and other PMPI tools keep working."""

import json
import shutil
import subprocess
import sys

import pytest

import hearsim
from mpi_jobs import (
    MPIS,
    installed_shim_path,
    launcher,
    require_unsanitized,
    run_job,
    run_launcher,
    shim_path,
)
from mpi_programs import FOLDER, compiled, exported, functions_of, library_of, preload, without_mpi
from shim_cases import assert_stopped

pytestmark = pytest.mark.parametrize("mpi", MPIS)

SHARED = ("-shared", "-fPIC")


def sealed_broadcast(mpi, command, folder, env=None, **options):
    """Runs a job like broadcast.c, checks that the shim sealed it, and returns its other lines."""
    report = folder / "report.json"
    done = run_job(mpi, 2, command, env={"HEAR_REPORT": report, **(env or {})}, **options)
    assert done.returncode == 0, done.stderr
    assert json.loads(report.read_text())["collectives"] == {"calls": 1, "bytes": 32}
    lines = sorted(done.stdout.splitlines())
    lines.remove("the marker")
    return lines


@pytest.mark.parametrize("prefix", ["MPI", "PMPI"])
def test_dlsym_on_the_librarys_handle_reaches_the_shim(mpi, prefix, tmp_path):
    command = [sys.executable, FOLDER / "through_ctypes.py", library_of(mpi), prefix]
    assert sealed_broadcast(mpi, command, tmp_path) == []


@pytest.mark.parametrize("how", ["dlopen", "deepbind"])
def test_a_plug_in_reaches_the_shim(mpi, how, tmp_path):
    if how == "deepbind":
        require_unsanitized()
    command = [without_mpi("loader", tmp_path / "loader"), how]
    command += [compiled("broadcast", mpi, tmp_path, *SHARED), "run"]
    assert sealed_broadcast(mpi, command, tmp_path) == []


def test_the_library_may_be_loaded_before_the_shim(mpi, tmp_path):
    require_unsanitized()
    env = {"LD_PRELOAD": f"{library_of(mpi)} {shim_path(mpi)}"}
    program = compiled("broadcast", mpi, tmp_path, "-Wl,-z,now")
    assert sealed_broadcast(mpi, [program], tmp_path, env, shim=False) == []


def test_a_second_mpi_library_stops_the_job(mpi, tmp_path):
    second = shutil.copy(library_of(mpi), tmp_path / "libother.so")
    command = [without_mpi("loader", tmp_path / "loader"), "dlopen", second, "MPI_Init"]
    job = run_job(mpi, 1, command)
    assert_stopped(job, "MPI_Init", str(second), "build a shim for its own")


@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_a_deep_bound_plug_in_cannot_hide_a_second_library(mpi, binding, tmp_path):
    require_unsanitized()
    second = shutil.copy(library_of(mpi), tmp_path / "libother.so")
    plug_in = without_mpi("loader", tmp_path / "plug-in.so", *SHARED, f"-Wl,-z,{binding}")
    command = [without_mpi("loader", tmp_path / "loader"), "deepbind", plug_in, "run"]
    env = {"NESTED": second}
    assert_stopped(run_job(mpi, 1, command, env=env), "MPI_Init", str(second))


def test_a_plug_in_with_mpi_in_another_namespace_stops_the_job(mpi, tmp_path):
    require_unsanitized()
    source, plug_in = tmp_path / "own.c", tmp_path / "own.so"
    source.write_text("int PMPI_Init(void) { return 0; } int run(void) { return PMPI_Init(); }")
    subprocess.run(["cc", source, *SHARED, "-o", plug_in], check=True)
    command = [without_mpi("loader", tmp_path / "loader"), "dlmopen", plug_in, "run"]
    assert_stopped(run_job(mpi, 1, command), "dlmopen")


def test_two_copies_of_the_shim_stop_the_job(mpi, tmp_path):
    env = {"LD_PRELOAD": shutil.copy(shim_path(mpi), tmp_path)}
    job = run_job(mpi, 1, [compiled("start_only", mpi, tmp_path)], env=env)
    assert_stopped(job, "two copies")


def newer_program(mpi, folder, binding):
    library = without_mpi("newer_library", folder / "libnewer.so", *SHARED, f"-Wl,-z,{binding}")
    # Ahead of the MPI library, which may have the cleared function too.
    return compiled("newer_program", mpi, folder, library, f"-Wl,-z,{binding}", "-ldl")


@pytest.mark.parametrize("binding", ["lazy", "now"])
@pytest.mark.parametrize("way", ["call", "pmpi", "pointer", "dlsym"])
def test_a_function_that_the_table_lacks_stops_the_job(mpi, way, binding, tmp_path):
    command = [newer_program(mpi, tmp_path, binding), way]
    assert run_job(mpi, 1, command, shim=False).stdout == "teleported\n"
    job = run_job(mpi, 1, command, env={"HEAR_UNPROTECTED": "allow"})
    assert_stopped(job, "MPIX_Teleport", "could move data in the clear", "rebuild the shim")
    assert "teleported" not in job.stdout


def test_a_new_function_in_a_library_loaded_later_stops_the_job(mpi, tmp_path):
    library = without_mpi("newer_library", tmp_path / "libnewer.so", *SHARED)
    command = [without_mpi("loader", tmp_path / "loader"), "dlopen", library, "MPIX_Teleport"]
    assert_stopped(run_job(mpi, 1, command), "MPIX_Teleport", "rebuild the shim")


@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_a_new_function_that_only_the_library_calls_is_announced(mpi, binding, tmp_path):
    report = tmp_path / "report.json"
    command = [newer_program(mpi, tmp_path, binding), "cleared"]
    job = run_job(mpi, 1, command, env={"HEAR_REPORT": report})
    assert (job.returncode, job.stdout) == (0, "teleported\n"), job.stderr
    assert "does not cover 1 of this MPI's functions, such as MPIX_Teleport" in job.stderr
    assert json.loads(report.read_text())["uncovered_functions"] == ["MPIX_Teleport"]


def test_a_shim_built_for_an_older_library(mpi, tmp_path):
    older = installed_shim_path(mpi)
    calls = {"MPI_Request_get_status_all", "MPI_Allreduce_init"} & functions_of(mpi)
    if not (calls := calls - exported(older)):
        pytest.skip("this needs an MPI newer than Debian's; scripts/test-other-mpis has them")
    options = {"env": {"LD_PRELOAD": older}, "shim": False}
    assert sealed_broadcast(mpi, [compiled("broadcast", mpi, tmp_path)], tmp_path, **options) == []
    job = run_job(mpi, 2, [compiled("recent_call", mpi, tmp_path)], **options)
    assert_stopped(job, *calls, "rebuild the shim with this MPI's mpicc")
    assert "does not cover" in job.stderr
    assert "called" not in job.stdout


SEEN = ["tool saw the marker"] * 2 + ["tool saw the start"] * 2


@pytest.mark.parametrize("way_on", ["-DBY_NAME", "-DBY_DLSYM"])
@pytest.mark.parametrize("place", ["ahead", "behind", "linked"])
def test_a_pmpi_tool_sees_the_programs_calls(mpi, place, way_on, tmp_path):
    tool = compiled("tool", mpi, tmp_path, *SHARED, way_on, output="libtool.so")
    options = [tool, "-Wl,-z,now"] if place == "linked" else []
    order = {"ahead": [tool, shim_path(mpi)], "behind": [shim_path(mpi), tool]}
    env = {"LD_PRELOAD": " ".join(map(str, order.get(place, [shim_path(mpi)])))}
    command = [compiled("broadcast", mpi, tmp_path, *options)]
    assert sealed_broadcast(mpi, command, tmp_path, env, shim=False) == SEEN


def test_hear_launch_keeps_a_preloaded_tool(mpi, monkeypatch, tmp_path):
    require_unsanitized()
    tool = compiled("tool", mpi, tmp_path, *SHARED, output="libtool.so")
    report = tmp_path / "report.json"
    command = [*launcher(mpi), "-np", "2", compiled("broadcast", mpi, tmp_path)]
    with monkeypatch.context() as patch:
        patch.setenv("LD_PRELOAD", str(tool))
        patch.setenv("HEAR_REPORT", str(report))
        patch.setenv("HEAR_KEY_FILE", str(hearsim.keygen(tmp_path / "key")))
        job = hearsim.prepare_launch(command, shim=shim_path(mpi))
    done = run_launcher(job.command, env=job.environment)
    assert sorted(done.stdout.splitlines()) == ["the marker", *SEEN], done.stderr
    summary = json.loads(report.read_text())
    assert (summary["collectives"]["calls"], summary["bound_to_job"]) == (1, True)


def test_rtld_next_still_means_the_caller(mpi, tmp_path):
    env = {"LD_PRELOAD": preload("next_puts", tmp_path)}
    job = run_job(mpi, 1, [compiled("start_only", mpi, tmp_path)], env=env, timeout=30)
    assert job.stdout == "> started\n"
