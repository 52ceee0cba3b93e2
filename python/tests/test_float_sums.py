"""`scaled` and `auto` in the simulator: values against Python, and times against the baselines."""

import math

import ml_dtypes
import numpy as np
import pytest

import hearsim
from hearsim._base.schemes import SCHEMES

TREE = {"network.hosts": 7, "network.radix": 4, "network.packet": "256 B"}
SCALED = {"allreduce.scheme": "scaled"}
FLOATS = [name for name in hearsim.info()["dtypes"] if SCHEMES["scaled"].fits(name)]


def runs_of(scenario, settings, out=None):
    runs = hearsim.simulate(hearsim.load_scenario(scenario, settings), out)["runs"]
    assert [run["name"] for run in runs if run["check"]["wrong"]] == []
    return runs


def by_case(settings):
    return {run["case"]: run for run in runs_of("float-sums", settings)}


def spread_values(dtype, count):
    """Each block of 24 elements has a magnitude of its own."""
    rng = np.random.default_rng(5)
    magnitudes = np.repeat(4.0 ** rng.integers(-4, 4, count), 24)[:count]
    real, imaginary = rng.normal(size=(2, 7, count)) * magnitudes
    values = real + 1j * imaginary if "complex" in dtype else real
    return values.astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)


def scaled_sum(hear, values, settings):
    path = hear.folder / "in.npy"
    np.save(path, values)
    data = {"allreduce.input": str(path), "allreduce.dtype": values.dtype.name}
    experiment = hearsim.load_scenario(
        hear.folder / "scenario.toml", TREE | SCALED | data | settings
    )
    (run,) = hearsim.simulate(experiment, hear.folder / "out")["runs"]
    assert run["check"]["wrong"] == 0
    return np.load(hear.folder / "out/output.npy").view(values.dtype)


@pytest.mark.parametrize(
    ("dtype", "gamma", "algorithm"),
    [("bfloat16", 5, "inc"), ("float32", 0, "ring"), ("complex64", 0, "inc")],
)
def test_scaled_is_within_its_quanta_of_fsum(hear, dtype, gamma, algorithm):
    values = spread_values(dtype, 24 * 50)
    settings = {"allreduce.gamma": gamma, "allreduce.algorithm": algorithm}
    result = scaled_sum(hear, values, settings | {"allreduce.scale_block": 24})
    real = ml_dtypes.finfo(values.dtype)
    reals, got = (array.view(real.dtype).astype(float) for array in (values, result))
    exact = np.array([math.fsum(column) for column in reals.T]).reshape(50, -1)
    bound = np.abs(reals).reshape(7, 50, -1).max(axis=2).sum(axis=0)
    quantum = 2.5 * bound[:, None] / 2.0 ** (real.bits + gamma - 1)
    error = np.abs(got.reshape(50, -1) - exact)
    assert np.all(error <= 7 / 2 * quantum + np.abs(exact) * float(real.eps) / 2)


def test_an_infinity_makes_its_block_nan_and_no_other(hear):
    values = spread_values("float32", 100)
    values[3, 30] = np.inf
    values[:, 48:72] = 0
    result = scaled_sum(hear, values, {"allreduce.scale_block": 24})
    assert np.flatnonzero(np.isnan(result)).tolist() == list(range(24, 48))
    assert not result[48:72].any()


def test_every_type_gives_the_same_bits_in_switches_and_on_hosts():
    sweep = {"allreduce.dtype": FLOATS, "allreduce.algorithm": ["inc", "rabenseifner"]}
    call = {"allreduce.gamma": 5, "allreduce.verify": True, "allreduce.decades": 4}
    runs = runs_of({"sweep": sweep}, TREE | SCALED | call | {"allreduce.size": "20000 B"})
    assert len(runs) == 12
    for in_switches, on_hosts in zip(runs[::2], runs[1::2], strict=True):
        assert in_switches["check"]["elements"] > 0
        assert in_switches["check"] == on_hosts["check"]


def test_switchml_runs_scaled_in_its_32_bit_lanes(hear):
    settings = ("switch.preset=switchml", "allreduce.scheme=scaled")
    hear.write('[allreduce]\nsize = "64 KiB"\n[sweep]\n"allreduce.dtype" = ["bfloat16", "float32"]')
    for run in hear.runs(*settings):
        assert [part["algorithm"] for part in run["model"]["rounds"]] == ["inc", "inc"]
    assert "lane_bits" in hear.refusal(*settings, "allreduce.gamma=5")


def test_spread_magnitudes_show_the_error_of_a_block():
    runs = {(run["case"], *run["swept"].values()): run for run in runs_of("small-elements", {})}
    error = {key: run["check"]["max_error"] for key, run in runs.items()}
    assert error["scaled", 6] > 1e4 * error["scaled", 0]
    assert error["scaled, gamma 16", 6] < 1e-4 * error["scaled", 6]
    assert error["hfp", 6] < 2 * error["hfp", 0]
    warned = {key for key, run in runs.items() if "allreduce.decades" in "".join(run["notes"])}
    assert warned == {("scaled", 0), ("scaled, gamma 16", 0)}


def test_generated_values_stay_in_the_schemes_range_after_a_local_sum():
    call = {"allreduce.scheme": "hfp-log", "allreduce.dtype": "float16", "allreduce.size": "2 KiB"}
    (run,) = runs_of({}, call | {"network.hosts": 8, "host.ranks": 4, "allreduce.local": True})
    assert run["check"]["elements"] == 1024


def test_scaled_keeps_up_with_plaintext():
    short = by_case({"allreduce.size": "16 B"})
    assert short["scaled"]["time_s"] < 2.2 * short["plain"]["time_s"]
    long = by_case({"allreduce.size": "4 MiB", "network.hosts": 64, "allreduce.payload": "none"})
    assert long["scaled"]["time_s"] < 1.10 * long["plain"]["time_s"]
    assert long["scaled"]["wire_bytes"] < 1.05 * long["plain"]["wire_bytes"]


@pytest.mark.parametrize(
    "machine",
    [
        {"network.hosts": 2},
        # 128 B under `exact` is one full packet and a short one.
        {
            "network.hosts": 12,
            "network.radix": 16,
            "network.bandwidth": "25 Gb/s",
            "host.message_overhead": "200 ns",
            "allreduce.dtype": "float64",
        },
        {"network.hosts": 12, "allreduce.dtype": "bfloat16", "host.cores": 1},
        {"network.hosts": 32, "allreduce.dtype": "int32", "switch.slots": 1},
        {"network.hosts": 12, "host.ranks": 4, "host.cores": 16, "allreduce.dtype": "float64"},
    ],
    ids=str,
)
def test_auto_never_loses_to_sealed(machine):
    sweep = {
        "allreduce.size": ["16 B", "128 B", "4 KiB", "128 KiB", "1 MiB"],
        "allreduce.scheme": ["auto", "sealed"],
    }
    runs = runs_of({"sweep": sweep}, machine | {"allreduce.payload": "none"})
    for auto, sealed in zip(runs[::2], runs[1::2], strict=True):
        assert auto["time_s"] <= 1.05 * sealed["time_s"], auto["name"]
        assert (auto["scheme"] == "sealed") == ("auto took sealed" in "".join(auto["notes"]))


def test_auto_applies_a_parameter_or_refuses_it(hear):
    hear.write(
        '[network]\nhosts = 32\n[host]\ncores = 64\n[allreduce]\nsize = "256 KiB"\npayload = "none"'
    )
    named = hear.run("allreduce.exponent_block=256", "allreduce.scheme=aligned")
    auto = hear.run("allreduce.exponent_block=256")
    assert (auto["scheme"], auto["time_s"]) == ("aligned", named["time_s"])
    for key in ("gamma", "scale_block"):
        assert f"allreduce.{key}" in hear.refusal(f"allreduce.{key}=99")
    assert "allreduce.decades" in hear.refusal("allreduce.dtype=int32", "allreduce.decades=3")


def test_a_workloads_parameter_needs_one_step_that_takes_it(hear):
    hear.write(
        "[allreduce]\nscale_block = 64\n[workload]\nstep = [\n"
        '{ kind = "allreduce", size = "4 KiB", dtype = "int32" },\n'
        '{ kind = "allreduce", size = "4 KiB", scheme = "scaled" }]'
    )
    assert [step["scheme"] for step in hear.run()["steps"]] == ["masked", "scaled"]
    alone = 'workload.step=[{kind="allreduce",size="4 KiB"}]'
    assert "allreduce.scale_block" in hear.refusal(alone)
