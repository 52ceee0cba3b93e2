"""A result's notes: keys without effect, and choices that the simulator made for the user."""

from collections.abc import Iterator
from typing import Any

from hearsim._base.schemes import SCHEMES
from hearsim.scenario import Crypto, Scenario
from hearsim.scenario.keys import value_of
from hearsim.sim.abridging import Abridgement, has_ring, obstacle_to_abridging
from hearsim.sim.host_kernels import stand_in_notes
from hearsim.sim.program import Program

_DEFAULTS = Scenario()
# Costs that apply only beyond a threshold, and the keys of those thresholds.
_NEEDS = {
    "library.rendezvous": "library.eager",
    "library.block_overhead": "library.block",
    "host.uncached_bandwidth": "host.cache",
    "switch.streaming.efficiency": "switch.streaming.shortest",
    "switch.streaming.setup": "switch.streaming.shortest",
}


def _checks_only_uniform_values(scenario: Scenario, program: Program) -> bool:
    call = scenario.allreduce
    is_generated = call.input is None and not program.is_live
    return call.payload != "none" and is_generated and not call.decades


def _on_calls(scenario: Scenario, program: Program, plan: dict[str, Any]) -> Iterator[str]:
    for call in plan["calls"]:
        yield from call["notes"]
    for call in plan["calls"]:
        last, asked = call["rounds"][-1], plan["steps"][call["step"]]["algorithm"]
        if asked == "inc" and call["reduces"] and last["sealed"]:
            yield f"Switches cannot reduce sealed data, so the hosts ran {last['algorithm']}."
        if SCHEMES[call["scheme"]].block_relative and _checks_only_uniform_values(
            scenario, program
        ):
            yield (
                f"The scheme {call['scheme']} loses precision on small values beside large ones. "
                "To see how much, set allreduce.decades or allreduce.input."
            )


def _on_keys(scenario: Scenario, program: Program) -> Iterator[str]:
    workload, call, host = scenario.workload, scenario.allreduce, scenario.host
    if workload.is_given and call.size != _DEFAULTS.allreduce.size:
        yield "Each step of a workload has its own size, so allreduce.size was not used."
    kinds = {step.kind for step in program.steps.values() if not step.algorithm}
    if program.traced:
        kinds = {kind for _, kind in program.traced.repeats}
    if (
        call.algorithm == "inc"
        and not workload.algorithm
        and kinds & {"all-gather", "reduce-scatter"}
    ):
        yield (
            "All-gathers and reduce-scatters ran on the hosts; "
            'set workload.algorithm to "inc" to run them in the switches.'
        )
    asks_for_groups = scenario.network.segment > scenario.network.packet
    if asks_for_groups and scenario.fault.loss:
        yield "Packets are lost one at a time, so network.segment was not used."
    elif asks_for_groups and scenario.background.load:
        yield (
            "Packet groups wait less for background traffic than single packets do; "
            "set network.segment to 0 for a true time."
        )
    if host.crypto.engine == "cores" and host.crypto.model_dump() != Crypto().model_dump():
        yield 'host.crypto.rate and latency were not used; set its engine to "nic" or "gpu".'
    if host.nics > host.ranks and scenario.network.hosts > 1:
        yield f"A rank uses one NIC, so {host.nics - host.ranks} of each host's were idle."
    for key, needed in _NEEDS.items():
        if value_of(scenario, needed) is None and value_of(scenario, key) != value_of(
            _DEFAULTS, key
        ):
            yield f"{key} was not used; set {needed}."
    if scenario.abridge == "always" and (obstacle := obstacle_to_abridging(scenario)):
        yield f"The run was not abridged, since {obstacle}."


def _on_unchecked_probes(plan: dict[str, Any], abridgement: Abridgement) -> Iterator[str]:
    """A ring that is cut short, or a hierarchy whose stages are, finishes no element."""
    shortened = {probe.step for probe in abridgement.probes if probe.lengths}
    for call in plan["calls"]:
        if call["step"] in shortened and (has_ring(call) or call["hierarchical"]):
            name = plan["steps"][call["step"]]["name"]
            yield (
                f'The step "{name}" was cut short and not checked; '
                'set abridge to "never" to check it.'
            )


def notes_on(
    scenario: Scenario, program: Program, plan: dict[str, Any], abridgement: Abridgement | None
) -> list[str]:
    notes = list(program.traced.notes) if program.traced else []
    notes += [*_on_calls(scenario, program, plan), *_on_keys(scenario, program)]
    if scenario.allreduce.local and scenario.host.ranks > 1:
        notes.append("The ranks of a host saw each other's plaintext.")
    if abridgement:
        notes.append(abridgement.note)
        if scenario.allreduce.payload != "none":
            notes += _on_unchecked_probes(plan, abridgement)
    notes += stand_in_notes(scenario, program, (call["rates"] for call in plan["calls"]))
    return list(dict.fromkeys(notes))
