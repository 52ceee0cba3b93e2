"""The first release's commands and flags, and the JSON and files that they gave."""

import fnmatch
import json
import shutil
import signal

import pytest
from typer.testing import CliRunner

from first_release import FOLDER, changed_values, fields, stored, surface
from hearsim.cli import app

RELEASED, COMMANDS = stored("surface.json"), stored("commands.json")
# The values that must be the released ones, by the command's name in commands.json. Simulated times
# are compared in test_first_release_scenarios.py, and measured speeds not at all.
SAME_VALUES = {
    "simulate*": ["format", "complete", "runs.?.name", "runs.?.swept.*", "runs.?.check.*"],
    "precision*": ["format", "study", "seed", "rows.*", "claims.*", "budget.*", "cheapest*"],
    "security-noise": ["format", "rows.?.noise", "*advantage", "*.method"],
    "security-audit": [
        "format",
        "ranks",
        "elements",
        "needed_bits",
        "share_*",
        "integer_*",
        "rows.0.*",
    ],
    "security-*": ["*"],
    "bench": ["format", "*.name", "*.size_bytes", "*.target_*"],
    "bench-gcm": ["format", "rates.0.library", "rates.0.key_bits", "rates.0.size_bytes"],
    "fit": ["format", "size_bytes", "parameters.*", "*.predicted_s", "best.*", "settings.*"],
    "info": ["format", "engines.?.name", "shims.?.mpi"],
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in this process, among the released inputs. Plots are saved empty."""
    shutil.copytree(FOLDER / "inputs", tmp_path, dirs_exist_ok=True)
    (tmp_path / "scenarios").symlink_to(FOLDER / "scenarios")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)

    def stdout_of(line):
        done = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return stdout_of


def test_every_flag_takes_its_values_as_it_did():
    changed = changed_values(RELEASED["flags"], surface.flags())
    # This default now depends on --statistic; the next test shows that its effect is the same.
    assert changed.keys() <= {"hear precision recommend.--relative-to"}


def test_a_budget_is_relative_to_the_magnitudes_by_default(run):
    report = json.loads(run("precision recommend --budget 1 --scheme exact --trials 4 --json"))
    assert report["budget"] == {"error": 1, "scale": "error_of_magnitudes", "statistic": "worst"}


def test_every_name_that_a_flag_took_is_still_offered(run):
    assert set(RELEASED["kernels"]["names"]) <= set(run("bench --list").split())
    info = json.loads(run("info --json"))
    for name, choices in RELEASED["choices"].items():
        assert set(choices) <= set(info[name]), name


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_gives_its_fields_values_and_files(name, run, tmp_path):
    line, files = COMMANDS[name]["command"], COMMANDS[name]["files"]
    released = stored(f"results/{name}.json")
    today = json.loads(run(f"{line} --json {'--out out' if files else ''}"))
    missing = fields(released) - fields(today)
    # A remedy is null where the machine has what is asked for, and a path where it has not.
    assert missing == set() or (name == "info" and all(": string" in each for each in missing))

    patterns = next(each for key, each in SAME_VALUES.items() if fnmatch.fnmatch(name, key))
    for pattern in patterns:
        assert fnmatch.filter(changed_values(released, today), pattern) == []

    for file, heading in files.items():
        content = (tmp_path / "out" / file).read_bytes()
        if heading:
            columns = content.decode().partition("\n")[0].split(",")
            assert set(heading.split(",")) <= set(columns), file


def test_a_released_out_folder_is_simulated_again_and_then_resumed(run, tmp_path):
    """Stored runs are only reused by the build that made them."""
    shutil.copytree(FOLDER / "stored_runs", tmp_path / "out/.runs")
    shutil.copy(FOLDER / "results/simulate.json", tmp_path / "out/result.json")
    line = COMMANDS["simulate"]["command"].replace("--fresh", "--json --out out")
    first, released = json.loads(run(line)), stored("results/simulate.json")
    assert [each["check"] for each in first["runs"]] == [each["check"] for each in released["runs"]]
    assert first["runs"][-1]["time_s"] != released["runs"][-1]["time_s"]
    assert json.loads((tmp_path / "out/result.json").read_text()) == first
    assert json.loads(run(line)) == first  # with the same wall_s
