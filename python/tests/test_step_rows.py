"""How tables and plots group a workload's steps."""

import pytest

import hearsim
from hearsim.report import tables
from hearsim.report.plots import draw_steps

THINK = {"kind": "compute", "time": "1 ms"}
SUM = {"kind": "allreduce", "size": "1 KiB"}


def simulated(*steps):
    scenario = {"network.hosts": 2, "allreduce.scheme": "plain", "workload.step": list(steps)}
    return hearsim.simulate(hearsim.load_scenario(scenario))["runs"]


def rows(runs):
    table = list(zip(*(column.cells for column in tables.steps(runs)[1:]), strict=True))
    legend = [text.get_text() for text in draw_steps(runs).legends[0].texts]
    assert legend == [row[0] for row in table]
    return table


def test_unnamed_steps_that_are_alike_share_a_row():
    loop = {"repeat": 2, "step": [THINK, SUM] * 6}
    runs = simulated(THINK | {"name": "compute 7"}, loop, SUM | {"algorithm": "ring"})
    named, compute, inc, ring = rows(runs)
    assert named == ("compute 7", "compute", "1", "1 ms")
    assert compute == ("compute", "compute", "12", "12 ms")
    assert inc[:3] == ("allreduce (plain inc)", "plain inc", "12")
    assert ring[:3] == ("allreduce (plain ring)", "plain ring", "1")
    assert len(runs[0]["steps"]) == 14


def test_a_step_named_after_its_kind_stays_apart():
    labels = [row[0] for row in rows(simulated(THINK | {"name": "compute"}, THINK))]
    assert labels == ["compute", "unnamed compute"]


def test_short_steps_keep_their_kind():
    thinks = [THINK | {"name": f"think {i}"} for i in range(12)]
    sums = [SUM | {"name": f"sum {i}"} for i in range(3)]
    runs = simulated(*thinks, *sums, {"kind": "all-gather", "size": "8 B"})
    labels = [row[0] for row in rows(runs)]
    assert labels[7:] == ["all-gather", "other compute steps", "other allreduce steps"]
    drawn = sum(bar.get_width() for bar in draw_steps(runs).axes[0].patches)
    assert drawn == pytest.approx(sum(step["time_s"] for step in runs[0]["steps"]))
