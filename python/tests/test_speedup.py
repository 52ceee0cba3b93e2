"""Each run's speed-up over its baseline."""

import csv

import pytest

import hearsim
from hearsim.report import tables

THINK = "workload.step.think"
JOB = {"network.hosts": 1, "workload.step": [{"name": "think", "kind": "compute", "time": "8 us"}]}
CASES = {"case": [{"name": "slow"}, {"name": "fast", f"{THINK}.time": "2 us"}]}
SWEEP = {"sweep": {"workload.repeat": [1, 2]}}


def simulated(tables, *overrides, **options):
    return hearsim.simulate(hearsim.load_scenario(JOB | tables, overrides), **options)


def compared(tables, *overrides, **options):
    runs = simulated(tables, *overrides, **options)["runs"]
    return [(run["baseline"], run["speedup"]) for run in runs]


def test_a_run_is_compared_with_the_first_case_at_the_same_swept_values():
    result = simulated(CASES | SWEEP)
    baselines = [run["baseline"] for run in result["runs"]]
    assert baselines == ["slow, repeat=1", "slow, repeat=2"] * 2
    (column,) = [each for each in tables.summary(result["runs"]) if "Speed" in each.title]
    assert column.title.split() == ["Speed-up", "over", "slow"]
    assert column.cells == ["base", "base", "4.00x", "4.00x"]
    assert 'Speed-up is over "slow" at the same swept values.' in tables.footnotes(result)


def test_the_file_or_an_override_names_the_baseline():
    assert compared(CASES | {"baseline": "fast"}) == [("fast", 0.25), ("fast", 1)]
    assert compared(CASES | {"baseline": "fast"}, "baseline=slow") == [("slow", 1), ("slow", 4)]


def test_without_cases_the_first_run_is_the_baseline_and_a_single_run_has_none():
    assert compared(SWEEP) == [("repeat=1", 1), ("repeat=1", 0.5)]
    assert compared({}) == [(None, None)]


def test_a_run_that_takes_no_time_has_no_speedup():
    assert compared({"sweep": {f"{THINK}.time": ["1 us", "0 us"]}})[1] == ("think.time=1 us", None)


def test_a_reused_run_waits_for_its_baseline(tmp_path):
    simulated({}, f"{THINK}.time=2us", out=tmp_path)
    simulation = hearsim.Simulation(hearsim.load_scenario(JOB | CASES), tmp_path)
    (fast,) = simulation.result["runs"]
    assert (fast["baseline"], fast["speedup"]) == (None, None)
    simulation.run()
    rows = csv.DictReader((tmp_path / "result.csv").read_text().splitlines())
    assert [(row["baseline"], row["speedup"]) for row in rows] == [("slow", "1.0"), ("slow", "4.0")]
    assert "4.00x" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (CASES | {"baseline": "fsat"}, 'no case "fsat"; the nearest known one is "fast"'),
        (CASES | {"baseline": True}, 'use one of "slow", "fast"'),
        ({"baseline": "fast"}, "there is no ..case"),
        (CASES | {"basline": "fast"}, "nearest known one is baseline"),
        ({"case": [{"baseline": "a"}]}, "baseline belongs above the first"),
    ],
)
def test_a_bad_baseline_is_refused(tables, message):
    with pytest.raises(hearsim.InputError, match=message):
        hearsim.load_scenario(tables)
