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


# These move too much data to carry it.
MACHINES = {"piz-daint", "leonardo", "lumi", "sharp-128", "b200-cluster", "h100-server"}
WITHOUT_PAYLOAD = {"resnet-152", "dlrm", "cosmoflow", "gpt-3", "training-step", *MACHINES}
# Their fitted rates of links and streams stand for these too.
IDEAL_WHERE_FITTED = {"host reduction", "scale-up ALUs", "switch ALU add", "switch ALU native"}
SHRUNK = {
    "resnet-152": ["network.hosts=2"],
    "dlrm": ["network.hosts=2"],
    "cosmoflow": ["network.segment_parts=1"],
    "gpt-3": ["network.segment_parts=1"],
    "llama-70b": ["network.hosts=16", "switch.memory=4MiB", "abridge=always"],
}


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_scenario(hear, name):
    manual = page("scenario.md") + page("questions.md") + page("validation.md")
    assert f"`{name}`" in manual or f"hear simulate {name}\n" in manual
    question = (ROOT / "sim-configs" / f"{name}.toml").read_text("utf-8").splitlines()[0]
    assert re.fullmatch(r"# .*\?", question)
    for run in hear.runs(*SHRUNK.get(name, []), scenario=name):
        assert run["time_s"] > 0
        assert (run["check"]["elements"] == 0) == (name in WITHOUT_PAYLOAD)
        assert run["check"]["wrong"] == 0
        ideal = set(run["ideal"]) - (IDEAL_WHERE_FITTED if name in MACHINES else set())
        assert ideal <= {"host memory bandwidth", "switch forwarding buffers"}


def test_key_reference_is_current():
    command = [sys.executable, ROOT / "scripts/write_reference.py", "--check"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_scenario_example_runs(hear):
    hear.write(example("scenario.md", "toml"))
    assert [run["scheme"] for run in hear.runs()] == ["plain", "plain", "hfp", "hfp"]


def test_python_example_runs(capsys):
    exec(example("results.md", "python"))
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()] == ["0"] * 4


def test_every_result_field_is_documented(hear):
    run, text = hear.run(), page("results.md")
    assert [name for name in (*run, *run["check"], *run["model"]) if f"`{name}`" not in text] == []
