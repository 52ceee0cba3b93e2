"""Fitting a scenario to the trace that it replays."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hearsim import _native
from hearsim._base import units
from hearsim._base.schemes import SCHEMES
from hearsim.errors import InputError, located
from hearsim.scenario import Scenario

if TYPE_CHECKING:
    from hearsim.traces.encoding import CallType, Encoded

_REDUCTIONS = ("allreduce", "reduce", "reduce-scatter")
# Beyond these, a key that the scenario leaves unset gets a value that runs faster. They count the
# calls and bytes of all ranks together.
_MOST_FULL_BYTES = 64 * 2**20
_MOST_CHECKED_CALLS = 20_000
_MOST_SINGLE_PACKETS = 200_000
_LEAST_SEGMENT_BYTES = 64 * 2**10
_MOST_SEGMENT_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Traced:
    spec: dict[str, Any]  # what goes under `workload.trace`
    repeats: dict[tuple[str, str], int]  # of each row of the result, by name and kind
    busy_ranks: int  # of all jobs
    notes: list[str]

    @property
    def reductions(self) -> list[tuple[str, str]]:
        """Their types and operations."""
        types = self.spec["type"]
        return [(each["dtype"], each["op"]) for each in types if each["kind"] in _REDUCTIONS]


def _with_keys(scenario: Scenario, table: str, **values: object) -> Scenario:
    return scenario.model_copy(update={table: getattr(scenario, table).model_copy(update=values)})


def _with_hosts_for(scenario: Scenario, ranks: int | None) -> Scenario:
    if ranks is None or "hosts" in scenario.network.model_fields_set:
        return scenario
    hosts, rest = divmod(ranks, scenario.host.ranks)
    if rest:
        raise InputError(
            f"its {ranks:,} ranks do not fill hosts of {scenario.host.ranks:,}; "
            "change host.ranks, or set network.hosts to scale the trace"
        )
    return _with_keys(scenario, "network", hosts=hosts * scenario.jobs.count)


def _completed_type(scenario: Scenario, call_type: "CallType") -> dict[str, Any]:
    call = scenario.allreduce
    dtype, op = call_type.dtype or call.dtype, call_type.op or call.op
    is_uncovered = call_type.kind in _REDUCTIONS and not SCHEMES[call.scheme].fits(dtype, op)
    return call_type._asdict() | {
        "dtype": dtype,
        "op": op,
        "scheme": "auto" if is_uncovered else None,
    }


def _with_fast_defaults(scenario: Scenario, encoded: "Encoded") -> tuple[Scenario, list[str]]:
    times = scenario.workload.repeat * scenario.jobs.count
    network, chosen = scenario.network, []
    is_short = encoded.collectives * times <= _MOST_CHECKED_CALLS
    is_small = encoded.collective_bytes * times <= _MOST_FULL_BYTES
    if "payload" not in scenario.allreduce.model_fields_set and not (is_short and is_small):
        payload = "sampled" if is_short else "none"
        scenario = _with_keys(scenario, "allreduce", payload=payload)
        chosen.append(f'allreduce.payload to "{payload}"')
    all_bytes = (encoded.collective_bytes + encoded.message_bytes) * times
    needs_single_packets = scenario.fault.loss or scenario.background.load
    is_long = all_bytes > _MOST_SINGLE_PACKETS * network.packet
    if "segment" not in network.model_fields_set and is_long and not needs_single_packets:
        wanted = 1 << (all_bytes // _MOST_SINGLE_PACKETS).bit_length()
        segment = min(max(wanted, _LEAST_SEGMENT_BYTES), _MOST_SEGMENT_BYTES)
        scenario = _with_keys(scenario, "network", segment=segment)
        chosen.append(f'network.segment to "{units.write_size(segment)}"')
    note = f"So that a trace this large runs quickly, unset keys were set: {', '.join(chosen)}."
    return scenario, [note] if chosen else []


def with_trace(scenario: Scenario) -> tuple[Scenario, Traced | None]:
    workload = scenario.workload
    if workload.trace is None:
        return scenario, None
    if workload.step or workload.group or workload.transformer:
        raise InputError("workload.trace: it replaces steps, groups and a transformer; remove them")
    from hearsim.traces.encoding import encode  # NumPy is slow to import
    from hearsim.traces.replay import open_trace, replay_on

    with located(f"workload.trace: {workload.trace}"):
        trace = open_trace(workload.trace)
        scenario = _with_hosts_for(scenario, trace.likely_size)
        if not 0 < scenario.job_ranks <= _native.max_run_ranks:
            raise InputError(
                f"a job needs 1 to {_native.max_run_ranks:,} ranks, not {scenario.job_ranks:,}; "
                "change network.hosts or jobs.count"
            )
        replay = replay_on(trace, scenario.job_ranks, scenario.network.edges is not None)
    encoded = encode(replay)
    types = [_completed_type(scenario, each) for each in encoded.types]
    scenario, notes = _with_fast_defaults(scenario, encoded)
    uncovered = dict.fromkeys(
        f"{each['op']} of {each['dtype']}" for each in types if each["scheme"]
    )
    if uncovered:
        scheme = scenario.allreduce.scheme
        notes.append(
            f"The scheme was auto for what {scheme} does not cover: {', '.join(uncovered)}."
        )
    return scenario, Traced(
        {"type": types, **encoded.keys},
        {row: count * workload.repeat for row, count in encoded.repeats.items()},
        replay.busy_ranks * scenario.jobs.count,
        [*replay.notes, *notes],
    )
