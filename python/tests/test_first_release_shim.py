"""The first release's HEAR_* settings and key file, and the reports that its shim wrote."""

import json
import shutil

import pytest

import hearsim
from first_release import FOLDER, changed_values, fields, stored
from mpi_jobs import MPIS, run_job, shim_path
from mpi_programs import compiled

OPEN_MPI = MPIS[:1]  # the code that reads the settings is the same for every MPI
CASES = stored("reports.json")


def test_every_setting_keeps_its_default():
    today = {setting["name"]: setting["default"] for setting in hearsim.info()["settings"]}
    assert changed_values(stored("surface.json")["settings"], today) == {}


@pytest.fixture(scope="module", params=OPEN_MPI)
def app(request, tmp_path_factory):
    return compiled(FOLDER / "app", request.param, tmp_path_factory.mktemp("app"), output="app")


def protected_bytes(report):
    return sum(scheme["bytes"] for scheme in report["schemes"].values())


@pytest.mark.mpi
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["settings"]["HEAR_ALLGATHER"])
def test_settings_have_the_effect_that_they_had(app, case, tmp_path):
    shutil.copy(FOLDER / "job.key", tmp_path)
    (tmp_path / "job.key").chmod(0o600)
    done = run_job("openmpi", 2, [app], env=case["settings"], cwd=tmp_path, timeout=60)
    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "report.json").read_text())
    assert fields(case["report"]) <= fields(report)
    changed, settings = changed_values(case["report"], report), case["settings"]
    may_change = ()
    if settings.get("HEAR_FLOAT", "auto") == "auto":
        # `auto` now seals a float sum for which `aligned` would send more bytes.
        may_change += ("schemes.aligned.", "schemes.sealed.", "offloadable")
        assert protected_bytes(report) == protected_bytes(case["report"])
    if settings.get("HEAR_TRUST") == "node":
        may_change += ("node_local.",)  # messages inside a node are no longer sealed
    assert [path for path in changed if not path.startswith(may_change)] == []


@pytest.mark.mpi
@pytest.mark.parametrize("mpi", OPEN_MPI)
def test_the_message_benchmark_takes_its_flags_and_prints_its_fields(mpi):
    flags = (
        "-m 65536:524288 --only ping_pong,cipher,stream,pairs,chopping --batches 1 --batch-us 100"
    )
    program = shim_path(mpi).with_name("hear-message-bench")
    done = run_job(mpi, 2, [program, *flags.split(), "--compute-us", 0, "--json"], timeout=60)
    assert done.returncode == 0, done.stderr
    assert fields(stored("inputs/messages.json")) <= fields(json.loads(done.stdout))


@pytest.mark.mpi
@pytest.mark.parametrize("mpi", OPEN_MPI)
def test_the_allreduce_benchmark_takes_its_flags(mpi):
    flags = "-m 64:128 -i 2 -x 0 -T mpi_float -f -c --blocks 16,32 --breakdown"
    program = shim_path(mpi).with_name("hear-mpi-bench")
    done = run_job(mpi, 2, [program, *flags.split()], timeout=60)
    assert done.returncode == 0, done.stderr
    rows = [line.split() for line in done.stdout.splitlines() if line[:1].isdigit()]
    assert [row[0] for row in rows[:4]] == ["64", "64", "128", "128"]
