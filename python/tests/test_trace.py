"""The timeline follows the rules of Chrome's trace event format."""

import json
from collections import defaultdict
from itertools import pairwise

import pytest

from hearsim.report import trace
from hearsim.sim.timeline import take_timeline

OVERLAPPING = """
[[workload.step]]
name = "sum"
kind = "allreduce"
size = "64 KiB"
overlap = true
repeat = 3
[[workload.step]]
name = "think"
kind = "compute"
time = "2 us"
"""


@pytest.mark.parametrize("workload", ["", OVERLAPPING], ids=["call", "workload"])
def test_spans_are_named_disjoint_and_end_with_the_run(hear, workload):
    hear.append(workload)
    run = hear.run("network.hosts=16", out="out")
    assert run | {"wall_s": 0} == hear.run("network.hosts=16") | {"wall_s": 0}
    events = json.loads((hear.folder / "out/trace.json").read_text())["traceEvents"]
    names, threads = {}, defaultdict(list)
    for event in events:
        assert type(event["pid"]) is type(event["tid"]) is int
        if event["ph"] == "X":
            assert event["ts"] >= 0 < event["dur"]
            threads[event["tid"]].append((event["ts"], event["ts"] + event["dur"]))
        elif (event["ph"], event["name"]) == ("M", "thread_name"):
            names[event["tid"]] = event["args"]["name"]
    assert names.keys() == threads.keys()
    assert {int(name.split()[1]) for name in names.values()} == set(range(0, 16, 2))
    for spans in threads.values():
        assert all(one[1] <= following[0] + 1e-9 for one, following in pairwise(spans))
    last_us = max(spans[-1][1] for spans in threads.values())
    assert last_us == pytest.approx(run["time_s"] * 1e6, rel=0.1)
    steps = {event["name"] for event in events if event["ph"] == "X"}
    assert steps == ({"sum", "think"} if workload else {"allreduce"})


def test_the_timelines_size_is_bounded():
    spans = " ".join(f"0 1 0 {begin} {begin + 1}" for begin in range(25_000))
    timeline = take_timeline([{"job": 0, "spans": spans}])
    written = trace.trace([("run", [], timeline)] * 12, 12)
    assert len(written["traceEvents"]) <= 200_000
    assert written["traceEvents"][0]["args"]["name"] == "run (cut short)"
    assert written["otherData"]["runs_left_out"] == 3
