"""The bundled scenarios and the manual."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUNDLED = sorted(path.stem for path in (ROOT / "sim-configs").glob("*.toml"))


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def example(name, language):
    return re.search(f"```{language}\n(.*?)```", page(name), re.DOTALL)[1]


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_scenario(hear, name):
    assert f"| `{name}` |" in page("scenario.md")
    for run in hear.runs(scenario=name):
        assert run["check"]["elements"] > 0
        assert run["check"]["wrong"] == 0
        assert set(run["ideal"]) <= {"host memory bandwidth"}  # no scenario key limits it


def test_key_reference_is_current():
    command = [sys.executable, ROOT / "scripts/scenario_reference.py", "--check"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_scenario_example_runs(hear):
    hear.write(example("scenario.md", "toml"))
    assert [run["scheme"] for run in hear.runs()] == ["plain", "plain", "hfp", "hfp"]


def test_python_example_runs(capsys):
    exec(example("results.md", "python"))
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()] == ["0"] * 3


def test_every_result_field_is_documented(hear):
    run, text = hear.run(), page("results.md")
    assert [name for name in (*run, *run["check"], *run["model"]) if f"`{name}`" not in text] == []
