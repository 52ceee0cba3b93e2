"""The fit, the calibration and the presets stay as docs/validation.md states them."""

import importlib
import itertools
from pathlib import Path

import pytest

import hearsim

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"


@pytest.fixture
def measured(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    return importlib.import_module("measured")


def errors(points):
    return [point.simulated_us() / point.measured_us - 1 for point in points]


@pytest.mark.parametrize(("size", "target"), [(16, 0.35), (2**24, 0.2)])
def test_piz_daint_is_within_its_target(measured, size, target):
    assert errors(measured.piz_daint_points(size)) == pytest.approx([0] * 3, abs=target)


def test_short_calls_slow_down_steadily_with_more_nodes(measured):
    settings = [measured.piz_daint_settings(16, hosts) for hosts in (2, 4, 8, 16, 32)]
    times = [measured.time_us("piz-daint", each) for each in settings]
    assert all(1 < after / before < 2.5 for before, after in itertools.pairwise(times))


def test_sharp_is_calibrated(measured):
    assert errors(measured.sharp_points("hosts", "inc")) == pytest.approx([0] * 4, abs=0.01)


@pytest.mark.parametrize("name", ["resnet-152", "dlrm", "cosmoflow", "gpt-3"])
def test_workloads_run_on_the_fitted_machine(name):
    def machine(scenario):
        free = {"network": {"hosts", "segment", "segment_parts"}, "host": {"ranks"}}
        first = hearsim.load_scenario(scenario).runs[0].scenario
        return first.model_dump(include=set(free), exclude=free)

    assert machine(name) == machine("piz-daint")


def test_switchml_adds_integers_only(measured):
    def run(scheme, dtype):
        settings = {"switch.preset": "switchml", "network.hosts": 32}
        settings |= {"allreduce.scheme": scheme, "allreduce.dtype": dtype}
        return measured.runs_of("sharp", settings | {"allreduce.algorithm": "inc"})[0]

    assert run("masked", "int32")["model"]["slots"] == 8192
    with pytest.raises(hearsim.InputError, match=r"switch\.alu\.hfp_add"):
        run("hfp", "float32")
