"""Fitting a scenario to the trace that it replays."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hearsim._base import units
from hearsim._base.schemes import SCHEMES
from hearsim.errors import InputError, located
from hearsim.scenario import Scenario
from hearsim.sim.fabric import with_fabric
from hearsim.traces.program import REDUCTIONS

if TYPE_CHECKING:
    from hearsim.traces.encoding import CallType, Encoded
    from hearsim.traces.replay import Trace

# Beyond these, a key that the scenario leaves unset gets a value that runs faster. They count the
# calls and bytes of all ranks together.
_MOST_FULL_BYTES = 64 * 2**20
_MOST_CHECKED_CALLS = 20_000
_MOST_SINGLE_PACKETS = 200_000
_LEAST_SEGMENT_BYTES = 64 * 2**10
_MOST_SEGMENT_BYTES = 64 * 2**20
FEW_EVENTS = 4e6
"""A trace with more events than this is planned again with coarser packet groups."""


@dataclass(frozen=True)
class Traced:
    """A trace, ready for the core."""

    spec: dict[str, Any]  # what goes under `workload.trace`
    repeats: dict[tuple[str, str], int]  # of each row of the result, by name and kind
    notes: list[str]

    @property
    def reductions(self) -> list[tuple[str, str]]:
        """The type and the operation of each reduction in the trace."""
        types = self.spec["type"]
        return [(each["dtype"], each["op"]) for each in types if each["kind"] in REDUCTIONS]


def _with_keys(scenario: Scenario, table: str, **values: object) -> Scenario:
    return scenario.model_copy(update={table: getattr(scenario, table).model_copy(update=values)})


def _open(path: Path) -> "Trace":
    from hearsim.traces.replay import open_trace  # NumPy is slow to import

    with located(f"workload.trace: {path}"):
        return open_trace(path)


def with_hosts_of_trace(scenario: Scenario) -> Scenario:
    """The scenario with as many hosts as its trace needs, unless it sets `network.hosts`."""
    workload = scenario.workload
    if workload.trace is None:
        return scenario
    if workload.step or workload.group or workload.transformer:
        raise InputError("workload.trace: it replaces steps, groups and a transformer; remove them")
    ranks = _open(workload.trace).likely_size
    if ranks is None or "hosts" in scenario.network.model_fields_set:
        return scenario
    if scenario.network.fabric_file and "ranks" not in scenario.host.model_fields_set:
        usual = with_fabric(scenario)[0].host.ranks
        scenario = _with_keys(scenario, "host", ranks=math.gcd(usual, ranks))
    hosts, rest = divmod(ranks, scenario.host.ranks)
    if rest:
        raise InputError(
            f"workload.trace: its {ranks:,} ranks do not fill hosts of {scenario.host.ranks:,}; "
            "change host.ranks, or set network.hosts to scale the trace"
        )
    return _with_keys(scenario, "network", hosts=hosts * scenario.jobs.count)


def _completed_type(scenario: Scenario, call_type: "CallType") -> dict[str, Any]:
    call = scenario.allreduce
    dtype, op = call_type.dtype or call.dtype, call_type.op or call.op
    is_uncovered = call_type.kind in REDUCTIONS and not SCHEMES[call.scheme].fits(dtype, op)
    return call_type._asdict() | {
        "dtype": dtype,
        "op": op,
        "scheme": "auto" if is_uncovered else None,
    }


def _quick_payload(scenario: Scenario, encoded: "Encoded") -> dict[str, str]:
    times = scenario.workload.repeat * scenario.jobs.count
    if "payload" in scenario.allreduce.model_fields_set:
        return {}
    if encoded.collectives * times > _MOST_CHECKED_CALLS:
        return {"payload": "none"}
    return {"payload": "sampled"} if encoded.collective_bytes * times > _MOST_FULL_BYTES else {}


def _groupings(scenario: Scenario, encoded: "Encoded") -> Iterator[dict[str, int]]:
    """Values for the unset keys of `network` that group packets, from fine to coarse."""
    network, times = scenario.network, scenario.workload.repeat * scenario.jobs.count
    all_bytes = (encoded.collective_bytes + encoded.message_bytes) * times
    needs_single_packets = scenario.fault.loss or scenario.background.load
    is_long = all_bytes > _MOST_SINGLE_PACKETS * network.packet
    if "segment" in network.model_fields_set or needs_single_packets or not is_long:
        yield {}
        return
    finest = max(1 << (all_bytes // _MOST_SINGLE_PACKETS).bit_length(), _LEAST_SEGMENT_BYTES)
    for factor in (1, 4, 16, 64):
        keys = {"segment": min(finest * factor, _MOST_SEGMENT_BYTES)}
        if factor > 1 and "segment_parts" not in network.model_fields_set:
            keys["segment_parts"] = max(network.segment_parts // factor, 1)
        yield keys


def _on_defaults(payload: dict[str, str], grouping: dict[str, int]) -> list[str]:
    chosen = [f'allreduce.payload = "{value}"' for value in payload.values()]
    if "segment" in grouping:
        chosen.append(f'network.segment = "{units.write_size(grouping["segment"])}"')
    if "segment_parts" in grouping:
        chosen.append(f"network.segment_parts = {grouping['segment_parts']}")
    return [f"To run quickly, this large trace took {', '.join(chosen)}."] if chosen else []


def on_uncovered(scenario: Scenario, reductions: Iterable[Mapping[str, Any]]) -> list[str]:
    """The note on reductions, each with a `dtype` and an `op`, that the scheme does not cover."""
    uncovered = dict.fromkeys(f"{each['op']} of {each['dtype']}" for each in reductions)
    note = f"The scheme was auto for what {scenario.allreduce.scheme} does not cover: "
    return [f"{note}{', '.join(uncovered)}."] if uncovered else []


def with_trace(scenario: Scenario) -> Iterator[tuple[Scenario, Traced | None]]:
    """One or more ways to run the scenario, each faster and coarser than the one before."""
    workload = scenario.workload
    if workload.trace is None:
        yield scenario, None
        return
    from hearsim.traces.encoding import encode
    from hearsim.traces.replay import replay_on

    if scenario.job_ranks == 0:
        raise InputError("jobs.count: each job needs a host; lower it, or raise network.hosts")
    trace = _open(workload.trace)
    with located(f"workload.trace: {workload.trace}"):
        replay = replay_on(trace, scenario.job_ranks)
    encoded = encode(replay)
    types = [_completed_type(scenario, each) for each in encoded.types]
    repeats = {row: count * workload.repeat for row, count in encoded.repeats.items()}
    payload = _quick_payload(scenario, encoded)
    on_schemes = on_uncovered(scenario, (each for each in types if each["scheme"]))
    for grouping in _groupings(scenario, encoded):
        notes = [*replay.notes, *on_schemes, *_on_defaults(payload, grouping)]
        yield (
            _with_keys(_with_keys(scenario, "allreduce", **payload), "network", **grouping),
            Traced({"type": types, **encoded.keys}, repeats, notes),
        )
