"""Scenario files of the first release, and the scenarios inside its results."""

import json
import tomllib

import pytest

import hearsim
from first_release import FOLDER, changed_values, leaves, stored, surface
from hearsim._base import units

RELEASED = stored("surface.json")
BUNDLED = stored("scenario_runs.json")
# The default rates of encryption follow the kernels, which have become faster.
RATES = dict(leaves(RELEASED["defaults"]["host"]["rates"], "host.rates"))
NEEDS = {"custom": {"network.edges": str(FOLDER / "inputs/racks.txt"), "network.hosts": 4}}


def test_every_key_is_still_known():
    assert set(RELEASED["scenario_keys"]) <= set(surface.scenario_keys())


@pytest.mark.parametrize("key", RELEASED["key_choices"])
def test_every_choice_of_a_key_loads(key):
    for choice in RELEASED["key_choices"][key]:
        (run,) = hearsim.load_scenario({}, {key: choice} | NEEDS.get(choice, {})).runs
        assert dict(leaves(run.scenario.model_dump(mode="json")))[key] == choice


def test_no_default_has_changed_but_the_rates_of_encryption():
    today = hearsim.Scenario().model_dump(mode="json")
    assert changed_values(RELEASED["defaults"], today).keys() <= RATES.keys()


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_scenario_plans_the_same_runs(name):
    simulation = hearsim.Simulation(hearsim.load_scenario(FOLDER / f"scenarios/{name}.toml"))
    assert [run.name for run in simulation.experiment.runs] == BUNDLED[name]["names"]


@pytest.mark.parametrize("name", [name for name in BUNDLED if "runs" in BUNDLED[name]])
def test_a_shrunk_scenario_gives_the_same_values_traffic_and_time(name):
    path, released = FOLDER / f"scenarios/{name}.toml", BUNDLED[name]
    host, overrides = tomllib.loads(path.read_text("utf-8")).get("host", {}), released["overrides"]
    if "rates" not in host:
        overrides = overrides | RATES
    if "reduce" in host:  # which the first release wrongly multiplied by the cores
        rate = units.parse_rate(host["reduce"]) * host.get("cores", 1)
        overrides = overrides | {"host.reduce": units.write_rate(rate)}
    runs = hearsim.simulate(hearsim.load_scenario(path, overrides))["runs"]
    for run, expected in zip(runs, released["runs"], strict=True):
        assert (run["name"], run["scheme"]) == (expected["name"], expected["scheme"])
        assert run["check"]["digest"] == expected["digest"]
        assert run["wire_bytes"] == pytest.approx(expected["wire_bytes"], rel=1e-4)
        # The modelled time of `aligned` has fallen by up to 6%.
        tolerance = 0.06 if run["scheme"] == "aligned" else 0.01
        assert run["time_s"] == pytest.approx(expected["time_s"], rel=tolerance)


@pytest.mark.parametrize("name", ["simulate", "simulate-data", "simulate-recording"])
def test_the_scenario_inside_a_result_gives_that_result_again(name, tmp_path):
    for file in ("gradients.npy", "racks.txt"):
        (tmp_path / file).symlink_to(FOLDER / "inputs" / file)
    for released in stored(f"results/{name}.json")["runs"]:
        (tmp_path / "scenario.json").write_text(json.dumps(released["scenario"]))
        (run,) = hearsim.simulate(hearsim.load_scenario(tmp_path / "scenario.json"))["runs"]
        assert (run["scheme"], run["check"]) == (released["scheme"], released["check"])
        assert run["time_s"] == pytest.approx(released["time_s"], rel=0.01)
