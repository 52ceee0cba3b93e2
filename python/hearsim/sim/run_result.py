"""One run's entry in a result, from its plan and its engine's records."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from hearsim._base.units import PS_PER_S
from hearsim.engines.process import Record
from hearsim.sim.preparation import PreparedRun
from hearsim.sim.records import merge_records, step_times_ps
from hearsim.sim.results import RunResult, StepResult

_NO_CALL: dict[str, Any] = {"height": 0, "window_packets": 0, "slots": 0, "rounds": []}


def _steps(prepared: PreparedRun, records: Sequence[Record]) -> list[StepResult]:
    calls = {call["step"]: call for call in prepared.plan["calls"]}
    repeats = Counter(prepared.spec.get("workload.program", "").split())
    return [
        {
            "name": name,
            "kind": prepared.spec[f"step.{index}.kind"],
            "repeats": repeats[str(index)],
            "time_s": time_ps / prepared.plan["ranks"] / PS_PER_S,
            "scheme": call["scheme"] if (call := calls.get(index)) else None,
            "algorithm": call["rounds"][-1]["algorithm"] if call and call["reduces"] else None,
        }
        for index, (name, time_ps) in enumerate(
            zip(prepared.steps, step_times_ps(records), strict=True)
        )
    ]


def _leak(calls: Sequence[dict[str, Any]]) -> str:
    leaks = list(dict.fromkeys(call["leak"] for call in calls if call["leak"] != "nothing"))
    if "everything" in leaks and any(call["leak"] != "everything" for call in calls):
        leaks[leaks.index("everything")] = "all data of the plain steps"
    return "; ".join(leaks) or "nothing"


def run_result(prepared: PreparedRun, records: Sequence[Record], wall_s: float) -> RunResult:
    plan, scenario = prepared.plan, prepared.scenario
    measured = merge_records(records, plan["ranks"])
    calls = [call for call in plan["calls"] if call["reduces"]] or plan["calls"]
    scheme = ", ".join(dict.fromkeys(call["scheme"] for call in calls)) or "plain"
    first = calls[0] if calls else _NO_CALL
    bandwidth = bus_bandwidth = None
    if measured["time_s"] and not prepared.steps:
        bandwidth = scenario.allreduce.size / measured["time_s"]
        bus_bandwidth = bandwidth * 2 * (1 - 1 / first["group_ranks"])
    return {
        "name": prepared.run.name or scheme,
        "case": prepared.run.case,
        "swept": dict(prepared.run.swept),
        "scheme": scheme,
        "leak": _leak(plan["calls"]),
        **measured,
        "speedup": None,  # `Baselines` fills these in
        "baseline": None,
        "bandwidth_bytes_per_s": bandwidth,
        "bus_bandwidth_bytes_per_s": bus_bandwidth,
        "steps": _steps(prepared, records),
        "ideal": list(plan["ideal"]),
        "notes": prepared.notes,
        "model": {
            **{name: plan[name] for name in ("ranks", "switches", "links")},
            "host_link_bytes_per_s": prepared.host_link_bytes_per_s,
            **{name: first[name] for name in _NO_CALL},
        },
        "scenario": scenario.as_written(),
        "wall_s": round(wall_s, 3),
    }
