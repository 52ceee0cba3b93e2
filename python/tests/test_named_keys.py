"""Setting one key of a named step or group."""

import csv
import re
from copy import deepcopy
from pathlib import Path

import pytest

from hearsim import InputError, load_scenario
from hearsim.report.metrics import TIME
from hearsim.report.plots import draw

SIZE, ELEMENTS = "workload.step.layer 1.5.size", "workload.step.layer 1.5.elements"
JOB = {
    "workload": {
        "group": [{"name": "pairs", "ranks": [[0, 1]]}],
        "step": [
            {"name": "think", "kind": "compute", "time": "1 us"},
            {"name": "loop", "step": [{"name": "layer 1.5", "kind": "allreduce", "elements": 8}]},
        ],
    }
}


def workloads(tables, *overrides):
    return [run.scenario.workload for run in load_scenario(JOB | tables, overrides).runs]


def amounts(tables, *overrides):
    nested = (workload.step[1].step[0] for workload in workloads(tables, *overrides))
    return [(step.size, step.elements) for step in nested]


def test_a_case_changes_only_its_own_run():
    before = deepcopy(JOB)
    assert amounts({"case": [{SIZE: "1 KiB"}, {}]}) == [(1024, None), (None, 8)]
    assert before == JOB


def test_the_later_of_size_and_elements_wins():
    tables = {"case": [{ELEMENTS: 5}], "sweep": {SIZE: ["4 B", "8 B"]}}
    assert amounts(tables) == [(4, None), (8, None)]
    assert amounts(tables, f"{ELEMENTS}=3") == [(None, 3)]
    assert amounts(tables, 'workload.step."layer 1.5".size=12B') == [(12, None)]


def test_other_keys_of_steps_and_groups():
    changes = ["step.think.name=rest", "step.think.time=2us", "step.loop.repeat=3"]
    (workload,) = workloads({}, *(f"workload.{each}" for each in [*changes, "group.pairs.size=2"]))
    think, loop = workload.step
    assert (think.name, think.time, loop.repeat) == ("rest", 2_000_000, 3)
    assert (workload.group[0].size, workload.group[0].ranks) == (2, None)
    (workload,) = workloads({}, "workload.group.pairs.ranks=[[2, 3]]")
    assert workload.group[0].ranks == [[2, 3]]


def test_overriding_the_whole_list_drops_the_keys_inside_it():
    (workload,) = workloads({"sweep": {SIZE: ["4 B", "8 B"]}}, 'workload.step=[{kind="wait"}]')
    assert [step.kind for step in workload.step] == ["wait"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("step.thnk.time=1us", 'there is no step "thnk"; the nearest known one is "think"'),
        ("step.x.time=1us", 'use "think", "loop", "layer 1.5"'),
        ("group.pair.size=2", 'there is no group "pair"; the nearest known one is "pairs"'),
        ("step.think.tme=1us", "think.tme: unknown key; the nearest known one is time"),
        ("step.think=1us", "write workload.step.NAME.KEY"),
        ("step.think.time=5", 'workload.step "think".time: 5 has no unit'),
        ('step.loop.step=[{name="loop"}]', 'two steps are called "loop"'),
    ],
)
def test_a_typo_is_explained(setting, message):
    with pytest.raises(InputError, match=re.escape(message)):
        workloads({}, f"workload.{setting}", "workload.step.loop.repeat=2")


def test_the_manuals_sweep_reaches_names_csv_and_plots(hear):
    page = (Path(__file__).parents[2] / "docs/workloads.md").read_text("utf-8")
    hear.write("".join(re.findall("```toml\n(.*?)```", page, re.DOTALL)[:2]))
    runs = hear.runs("workload.group.pairs.size=4", "allreduce.payload=none", out="out")
    assert [run["name"] for run in runs] == ["gradients.size=64 KiB", "gradients.size=1 MiB"]
    rows = csv.DictReader((hear.folder / "out/result.csv").read_text().splitlines())
    assert [row["scenario.workload.step.gradients.size"] for row in rows] == ["64 KiB", "1 MiB"]
    small, large = (run["time_s"] for run in runs)
    assert small < large
    assert draw(runs, TIME).axes[0].lines[0].get_xydata().tolist() == [
        [2**16, small],
        [2**20, large],
    ]
