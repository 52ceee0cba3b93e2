"""The bundled machines, the workloads and the presets stay as docs/validation.md states them."""

import itertools
import statistics
import tomllib
from pathlib import Path

import pytest

import hearsim
from hearsim.calibration.measurements import Job, medians
from hearsim.calibration.readers import read_measurements

MEASURED = Path(__file__).resolve().parents[2] / "scripts/measured"
PUBLISHED = tomllib.loads((MEASURED / "published.toml").read_text("utf-8"))


def runs(scenario, settings):
    return hearsim.simulate(hearsim.load_scenario(scenario, settings))["runs"]


def time_s(machine, nodes, ranks, algorithm, size):
    keys = ("network.hosts", "host.ranks", "allreduce.algorithm", "allreduce.size")
    (run,) = runs(machine, dict(zip(keys, (nodes, ranks, algorithm, f"{size} B"), strict=True)))
    return run["time_s"]


def errors(machine, wanted=lambda call: True):
    measured = medians(read_measurements(MEASURED / f"{machine}.csv", Job(), Job()).times_s)
    return [
        abs(time_s(machine, *vars(call).values()) / measured_s - 1)
        for call, measured_s in measured.items()
        if wanted(call)
    ]


@pytest.mark.parametrize("machine", ["leonardo", "lumi", "sharp-128"])
def test_a_cpu_machine_is_near_its_measurements(machine):
    assert statistics.median(errors(machine)) < 0.08


@pytest.mark.parametrize("machine", ["b200-cluster", "h100-server"])
def test_a_gpu_machine_is_near_every_measurement(machine):
    assert max(errors(machine)) < 0.08


@pytest.mark.parametrize(("size", "tolerance"), [(16, 0.35), (2**24, 0.2)])
def test_piz_daint_is_near_its_measurements_on_full_nodes(size, tolerance):
    found = errors("piz-daint", lambda call: (call.bytes, call.ranks_per_node) == (size, 36))
    assert found == pytest.approx([0] * 3, abs=tolerance)


def test_short_calls_slow_down_steadily_with_more_nodes():
    times = [time_s("piz-daint", nodes, 36, "hosts", 16) for nodes in (2, 4, 8, 16, 32)]
    assert all(1 < after / before < 2.5 for before, after in itertools.pairwise(times))


def test_nvls_loses_on_two_gpus_and_wins_on_eight():
    def gain(gpus):
        ring, nvls = (time_s("h100-server", 1, gpus, name, 2**30) for name in ("ring", "inc"))
        return ring / nvls

    assert gain(2) < 0.7 < 1.3 < gain(8)


@pytest.mark.parametrize("machine", ["leonardo", "lumi", "b200-cluster", "h100-server"])
def test_a_fitted_machine_carries_real_ciphertexts(machine):
    keys = {"network.hosts": 3, "host.ranks": 2, "allreduce.size": "40 KiB"}
    keys |= {"allreduce.scheme": "scaled", "allreduce.dtype": "float32"}
    (run,) = runs(machine, keys | {"allreduce.payload": "full"})
    assert (run["check"]["elements"], run["check"]["wrong"]) == (10240, 0)


def test_sharp_is_calibrated():
    for row in PUBLISHED["sharp"]:
        simulated_s = time_s("sharp", 128, 1, row["algorithm"], row["bytes"])
        assert simulated_s == pytest.approx(row["us"] * 1e-6, rel=0.01)


def test_libhear_adds_its_measured_time_to_dlrm():
    (row,) = (row for row in PUBLISHED["training"] if row["scenario"] == "dlrm")
    native, libhear = (run["time_s"] for run in runs("dlrm", {"network.segment_parts": 2}))
    assert libhear - native == pytest.approx(row["libhear_s"] - row["native_s"], rel=0.15)


@pytest.mark.parametrize("name", ["resnet-152", "dlrm", "cosmoflow", "gpt-3"])
def test_workloads_run_on_the_fitted_machine(name):
    def machine(scenario):
        free = {
            "network": {"hosts", "segment", "segment_parts"},
            "host": {"ranks", "rates"},
            "library": {"block", "block_overhead"},
        }
        first = hearsim.load_scenario(scenario).runs[0].scenario
        call = first.allreduce
        layout = (call.short, call.partners, call.hierarchy)
        return first.model_dump(include=set(free), exclude=free), layout

    assert machine(name) == machine("piz-daint")


def test_switchml_adds_integers_only():
    def run(scheme, dtype):
        settings = {"switch.preset": "switchml", "network.hosts": 32}
        settings |= {"allreduce.scheme": scheme, "allreduce.dtype": dtype}
        return runs("sharp", settings | {"allreduce.algorithm": "inc"})[0]

    assert run("masked", "int32")["model"]["slots"] == 8192
    with pytest.raises(hearsim.InputError, match=r"switch\.alu\.hfp_add"):
        run("hfp", "float32")
