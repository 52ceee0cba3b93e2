"""One run's entry in a result, from its plan and the totals of its engine's records."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hearsim._base.units import PS_PER_S
from hearsim.sim.preparation import PreparedRun
from hearsim.sim.records import Totals, measurements
from hearsim.sim.results import RunResult, StepResult

NO_CALL: dict[str, Any] = {
    "height": 0,
    "window_packets": 0,
    "slots": 0,
    "rounds": [],
    "hierarchical": False,
    "slices": 1,
}


def _listed(names: Iterable[str | None]) -> str | None:
    return ", ".join(dict.fromkeys(filter(None, names))) or None


def rows_by_name(
    repeats_by_row: Mapping[tuple[str, str], int], steps: Sequence[StepResult]
) -> list[StepResult]:
    """The core has a step for each size and group, which are added up by name and kind."""
    alike = defaultdict(list)
    for step in steps:
        alike[step["name"], step["kind"]].append(step)
    return [
        {
            "name": name,
            "kind": kind,
            "repeats": repeats,
            "time_s": sum(step["time_s"] for step in alike[name, kind]),
            "scheme": _listed(step["scheme"] for step in alike[name, kind]),
            "algorithm": _listed(step["algorithm"] for step in alike[name, kind]),
            "hierarchical": any(step["hierarchical"] for step in alike[name, kind]),
        }
        for (name, kind), repeats in repeats_by_row.items()
    ]


def _steps(prepared: PreparedRun, totals: Totals) -> list[StepResult]:
    """Where a step's groups run it in different ways, the first group's is given."""
    calls = {call["step"]: call for call in reversed(prepared.plan["calls"])}
    steps: list[StepResult] = []
    for index, time_ps in enumerate(totals["step_ps"]):
        step, call = prepared.plan["steps"][index], calls.get(index)
        if not step["passes"]:
            continue
        is_collective = call and step["kind"] not in ("send", "receive")
        steps.append(
            {
                "name": step["name"],
                "kind": step["kind"],
                "repeats": round(step["passes"]),
                "time_s": time_ps / totals["ranks"] / PS_PER_S,
                "scheme": call["scheme"] if call else None,
                "algorithm": call["rounds"][-1]["algorithm"] if call and is_collective else None,
                "hierarchical": bool(call and call["hierarchical"]),
            }
        )
    return rows_by_name(prepared.traced.repeats, steps) if prepared.traced else steps


def _leading_calls(plan: dict[str, Any]) -> list[dict[str, Any]]:
    """The calls that give a run its `scheme`: its reductions across the network, if it has any."""

    def precedence(call: dict[str, Any]) -> tuple[bool, bool]:
        is_like_message = plan["steps"][call["step"]]["kind"] == "reduce-scatter" and (
            call["scheme"] in ("plain", "sealed")
        )
        return call["stays_in_trusted_host"], not call["reduces"] or is_like_message

    least = min(map(precedence, plan["calls"]), default=None)
    return [call for call in plan["calls"] if precedence(call) == least]


def _leak(calls: Sequence[dict[str, Any]]) -> str:
    leaks = list(dict.fromkeys(call["leak"] for call in calls if call["leak"] != "nothing"))
    if "everything" in leaks and any(call["leak"] != "everything" for call in calls):
        leaks[leaks.index("everything")] = "all data of the plain steps"
    return "; ".join(leaks) or "nothing"


def run_result(prepared: PreparedRun, totals: Totals, wall_s: float) -> RunResult:
    plan, scenario = prepared.plan, prepared.scenario
    measured = measurements(totals)
    calls = _leading_calls(plan)
    scheme = ", ".join(dict.fromkeys(call["scheme"] for call in calls)) or "plain"
    first = calls[0] if calls else NO_CALL
    bandwidth = bus_bandwidth = None
    if measured["time_s"] and not prepared.steps:
        bandwidth = scenario.allreduce.size / measured["time_s"]
        bus_bandwidth = bandwidth * 2 * (1 - 1 / first["group_ranks"])
    return {
        "name": prepared.run.name or scheme,
        "case": prepared.run.case,
        "swept": dict(prepared.run.swept),
        "scheme": scheme,
        "leak": _leak([call for call in plan["calls"] if not call["stays_in_trusted_host"]]),
        **measured,  # type: ignore[typeddict-item]  # it has no `program`
        "speedup": None,  # `Baselines` fills these in
        "baseline": None,
        "bandwidth_bytes_per_s": bandwidth,
        "bus_bandwidth_bytes_per_s": bus_bandwidth,
        "peak_switch_memory_bytes": plan["reserved_switch_memory_bytes"],
        "line_rate_switch_memory_bytes": plan["line_rate_switch_memory_bytes"],
        "abridged": prepared.abridgement is not None,
        "steps": _steps(prepared, totals),
        "ideal": list(plan["ideal"]),
        "notes": prepared.notes,
        "model": {
            **{name: plan[name] for name in ("ranks", "switches", "links")},
            "host_link_bytes_per_s": prepared.host_link_bytes_per_s,
            **{name: first[name] for name in NO_CALL},
        },
        "scenario": scenario.as_written(),
        "wall_s": round(wall_s, 3),
    }
