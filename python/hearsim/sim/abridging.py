"""Abridging: deriving the result of a long run from a few short runs.

Each distinct collective is simulated once (a probe), with the groups that share a link or a switch
with it. A long collective runs at two short lengths, and its time is extrapolated. A transformer
then runs on a few of its replicas, with each collective replaced by the costs that its probe found.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hearsim.engines import Engine, Job
from hearsim.engines.process import Record
from hearsim.scenario import Scenario
from hearsim.sim.records import Totals, add_up, joined_checks
from hearsim.sim.timeline import Timeline, take_timeline

# `auto` abridges a run with more events. Training steps have a lower limit, as sweeps have many.
_LONG_CALL_EVENTS = 2e7
_LONG_TRAINING_EVENTS = 4e6
_EVENTS_PER_PASS = 6  # of a rank that computes, or replays a collective


@dataclass(frozen=True)
class Probe:
    """A short run that executes one step once, to find its cost."""

    step: int
    passes: float
    ranks: int  # that are simulated; the other ranks would do the same on other links
    lengths: tuple[int, int] | None  # short and full length, if the time is extrapolated
    events: float


@dataclass(frozen=True)
class Abridgement:
    ranks: int
    probes: list[Probe]
    all_replicas: int  # 0 for a single call, which its one probe stands for
    replicas: int
    replay_events: float

    @property
    def events(self) -> float:
        return self.replay_events + sum(probe.events for probe in self.probes)

    @property
    def note(self) -> str:
        if not self.all_replicas:
            return "Abridged: the call was extrapolated from two shorter ones."
        some = f", on {self.replicas:,} of the {self.all_replicas:,} replicas"
        return (
            "Abridged: each collective was simulated once, and its cost reused in the step"
            f"{some if self.replicas < self.all_replicas else ''}."
        )


def obstacle_to_abridging(scenario: Scenario) -> str | None:
    fault = scenario.fault
    has_tampering = (fault.corrupt_packet, fault.replay_packet) != (None, None)
    if fault.loss or fault.stragglers or scenario.background.load or has_tampering:
        return "faults and background traffic make each pass through a collective differ"
    if scenario.network.fabric == "merlin":
        return "the parts that would stand for it are chosen by our own routes, and not Merlin's"
    if scenario.workload.step:
        return "it has steps of its own"
    if scenario.workload.trace:
        return "it replays a trace"
    if not scenario.workload.transformer and scenario.allreduce.payload != "none":
        return 'a single call must carry its payload to the end; set allreduce.payload to "none"'
    return None


def _replicas_to_run(scenario: Scenario, all_replicas: int) -> int:
    """How many replicas share a host, or an oversubscribed leaf, with the first replica.

    On a regular network, all the other replicas behave as these do.
    """
    network, host, transformer = scenario.network, scenario.host, scenario.workload.transformer
    is_regular = network.topology in ("star", "fat-tree") and host.placement == "block"
    if not transformer or not is_regular or scenario.jobs.count > 1:
        return all_replicas
    thin_uplinks = (
        network.oversubscription > 1 or network.tier2.bandwidth or network.tier3.bandwidth
    )
    ranks = host.ranks * ((network.leaf_hosts or network.radix // 2) if thin_uplinks else 1)
    return min(
        math.lcm(ranks, transformer.tensor_parallel) // transformer.tensor_parallel, all_replicas
    )


def has_ring(call: dict[str, Any]) -> bool:
    return any(round_["algorithm"] == "ring" for round_ in call["rounds"])


def _probe(plan: dict[str, Any], index: int) -> Probe:
    step = plan["steps"][index]
    own = [call["shortening"] for call in plan["calls"] if call["step"] == index]
    shortenings = {shortening and tuple(shortening) for shortening in own}
    lengths = shortenings.pop() if len(shortenings) == 1 else None
    share = 3 * lengths[0] / lengths[1] if lengths else 1
    ranks = step.get("ranks_if_alone", plan["ranks"])
    events = step["events_per_pass"] * share * ranks / plan["ranks"]
    return Probe(index, step["passes"], ranks, lengths, events)


def choose_abridgement(scenario: Scenario, plan: dict[str, Any]) -> Abridgement | None:
    """`plan` is the core's description of the whole run."""
    is_training = scenario.workload.transformer is not None
    is_long = plan["events"] > (_LONG_TRAINING_EVENTS if is_training else _LONG_CALL_EVENTS)
    is_wanted = scenario.abridge == "always" or (scenario.abridge == "auto" and is_long)
    if not is_wanted or obstacle_to_abridging(scenario):
        return None
    if not is_training:
        # Other algorithms have few steps, so packet groups make them quick, and keep them exact.
        probe = _probe(plan, 0)
        if not probe.lengths or not (has_ring(plan["calls"][0]) or scenario.abridge == "always"):
            return None
        return Abridgement(plan["ranks"], [probe], 0, 0, 0)

    replicas = _replicas_to_run(scenario, plan["replicas"])
    steps, probes, events = plan["steps"], [], 0.0
    for index, step in enumerate(steps):
        if step["kind"] in ("send", "receive"):
            events += step["passes"] * step["events_per_pass"]
            continue
        events += step["passes"] * plan["ranks"] * _EVENTS_PER_PASS
        if step["passes"] and step["kind"] not in ("compute", "wait"):
            probes.append(_probe(plan, index))
    events *= replicas / plan["replicas"]
    return Abridgement(plan["ranks"], probes, plan["replicas"], replicas, events)


def _extrapolated(short: Totals, twice: Totals, lengths: tuple[int, int]) -> Totals:
    extra_lengths = lengths[1] / lengths[0] - 2

    def extrapolate(first: Sequence[float], second: Sequence[float]) -> list[float]:
        return [
            round(b + max(b - a, 0) * extra_lengths) for a, b in zip(first, second, strict=True)
        ]

    finish_ps = extrapolate(short["job_finish_ps"], twice["job_finish_ps"])
    spent_ps = extrapolate(short["spent_ps"], twice["spent_ps"])
    # The two runs may have different critical paths, and the parts then exceed the total time.
    shrink = min(max(finish_ps) / max(sum(spent_ps), 1), 1)
    counts = extrapolate(list(short["counters"].values()), list(twice["counters"].values()))
    return {
        **twice,
        "job_finish_ps": finish_ps,
        "spent_ps": [math.floor(part * shrink) for part in spent_ps],
        "busy_ps": extrapolate(short["busy_ps"], twice["busy_ps"]),
        "link_busy_ps": extrapolate(short["link_busy_ps"], twice["link_busy_ps"]),
        "counters": dict(zip(twice["counters"], counts, strict=True)),
        "check": joined_checks([short["check"], twice["check"]]),
    }


def _known_cost(probe: Probe, totals: Totals) -> dict[str, Any]:
    return {
        "step": probe.step,
        "time": round(max(totals["job_finish_ps"])),
        "split": totals["spent_ps"],
        "busy": [busy // totals["ranks"] for busy in totals["busy_ps"]],
    }


RunPart = Callable[[dict[str, Any], float], list[Record]]
"""Takes the keys under `run.abridged`, and the events that the part is expected to take."""


def _measure(probe: Probe, run_part: RunPart) -> Totals:
    def at_length(length: int | None, share: float) -> Totals:
        keys: dict[str, Any] = {
            "only_step": probe.step,
            "length": length,
            "replicas": None,
            "known": [],
        }
        return add_up(run_part(keys, share * probe.events), probe.ranks)

    if not probe.lengths:
        return at_length(None, 1)
    short = probe.lengths[0]
    return _extrapolated(at_length(short, 1 / 3), at_length(2 * short, 2 / 3), probe.lengths)


def run_abridged(abridgement: Abridgement, engine: Engine, job: Job) -> tuple[Totals, Timeline]:
    events_done, all_events = 0.0, max(abridgement.events, 1)

    def run_part(keys: dict[str, Any], events: float) -> list[Record]:
        nonlocal events_done
        before, events_done = events_done, events_done + events
        spec = job.spec | {"run.abridged": keys}
        if keys["only_step"] is not None:
            spec["run.traced_ranks"] = 0

        def on_progress(fraction: float) -> None:
            job.on_progress(min((before + fraction * events) / all_events, 0.99))

        return engine.run(replace(job, spec=spec, on_progress=on_progress))

    measured = [(probe, _measure(probe, run_part)) for probe in abridgement.probes]
    if not abridgement.all_replicas:
        return measured[0][1], take_timeline([])

    known = [_known_cost(probe, totals) for probe, totals in measured]
    keys = {"only_step": None, "length": None, "replicas": abridgement.replicas, "known": known}
    records = run_part(keys, abridgement.replay_events)
    whole = add_up(records, abridgement.ranks * abridgement.replicas // abridgement.all_replicas)
    parts = [(1.0, whole), *((probe.passes, totals) for probe, totals in measured)]
    whole["counters"] = {
        name: sum(
            passes * part["counters"][name] * abridgement.ranks / part["ranks"]
            for passes, part in parts
        )
        for name in whole["counters"]
    }
    whole["check"] = joined_checks([part["check"] for _, part in parts])
    return whole, take_timeline(records)
