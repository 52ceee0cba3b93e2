"""Everything that can be checked about a run before its engine starts."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hearsim import _native
from hearsim._base import memory, units
from hearsim._base.schemes import SCHEMES
from hearsim.engines.parallelism import Parallelism
from hearsim.errors import InputError, located
from hearsim.scenario import Scenario
from hearsim.scenario.edge_list import EdgeList, read_edge_list
from hearsim.scenario.experiment import Run
from hearsim.sim.host_kernels import stand_in_notes
from hearsim.sim.program import compile_program
from hearsim.sim.spec import Spec, make_spec

if TYPE_CHECKING:
    from hearsim.data import InputArray


MAX_RANKS = _native.max_run_ranks
MAX_EVENTS = 10**11
_PLAN_BYTES_PER_RANK = 600


@dataclass(frozen=True)
class PreparedRun:
    run: Run
    scenario: Scenario  # with the values that depend on other keys or on the input filled in
    spec: Spec
    plan: dict[str, Any]  # what _native.describe says of the spec
    steps: list[str]  # the names of a workload's, by the core's numbers
    input: "InputArray | None"
    notes: list[str]
    host_link_bytes_per_s: float


def _with_edges(scenario: Scenario) -> tuple[Scenario, EdgeList | None]:
    network = scenario.network
    if network.edges is None:
        return scenario, None
    with located(f"network.edges: {network.edges}"):
        edges = read_edge_list(network.edges, network)
        implied = {"topology": "custom", "hosts": edges.hosts}
        for name in implied.keys() & network.model_fields_set:
            if getattr(network, name) != implied[name]:
                raise InputError(f"it makes network.{name} {implied[name]}; remove that key")
    return scenario.model_copy(update={"network": network.model_copy(update=implied)}), edges


def _open_input(scenario: Scenario) -> "InputArray | None":
    call, per_host = scenario.allreduce, scenario.host.ranks
    ranks = scenario.job_ranks
    if call.input is None:
        return None
    if scenario.workload.step:
        raise InputError("allreduce.input: a workload's data is generated; remove one of the two")
    if call.decades:
        raise InputError("allreduce.decades: allreduce.input is not generated; remove one of them")
    from hearsim.data import open_input  # NumPy is slow to import

    with located(f"allreduce.input: {call.input}"):
        array = open_input(call.input, call.dtype)
        if array.ranks != ranks:
            hosts = -(-array.ranks // per_host) * scenario.jobs.count
            resize = (
                "change the fabric or host.ranks"
                if scenario.network.edges
                else f"set network.hosts={hosts}"
            )
            remedy = "transpose it" if array.count == ranks else resize
            has = "network.hosts is" if ranks == scenario.network.hosts else "a job's ranks are"
            raise InputError(
                f"it has {array.ranks} rows but {has} {ranks}, "
                f"and each rank takes one row; {remedy}"
            )
    return array


def _completed(scenario: Scenario, array: "InputArray | None") -> Scenario:
    call = scenario.allreduce
    dtype = array.dtype if array else call.dtype
    element_bytes = _native.dtypes[dtype]
    size = array.count * element_bytes if array else call.size
    if "size" in call.model_fields_set and size != call.size:
        raise InputError(
            f"allreduce.size: allreduce.input holds {units.write_size(size)} per rank, "
            f"not {units.write_size(call.size)}; remove one of the two keys"
        )
    if size % element_bytes:
        raise InputError(
            f"allreduce.size: {size} B is not a whole number of {dtype} elements; "
            f"use a multiple of {element_bytes} B"
        )
    call = call.model_copy(update={"dtype": dtype, "size": size})
    return scenario.model_copy(update={"allreduce": call})


def _describe(spec: Spec) -> dict[str, Any]:
    try:
        return dict(_native.describe(spec))
    except _native.InputError as error:
        raise InputError(str(error)) from None
    except MemoryError:
        raise InputError(
            "the run's plan ran out of memory; use fewer hosts, groups or steps"
        ) from None


def _check_ranks(scenario: Scenario) -> None:
    """Before the core lays out the network, which takes memory itself."""
    ranks = scenario.network.hosts * scenario.host.ranks
    if ranks > MAX_RANKS:
        raise InputError(f"network.hosts: a run has at most {MAX_RANKS:,} ranks, not {ranks:,}")
    needed, available = ranks * _PLAN_BYTES_PER_RANK, memory.available_bytes()
    if available is not None and needed > available:
        raise InputError(
            f"network.hosts: {ranks:,} ranks need over {units.show_size(needed)} of memory "
            f"and {units.show_size(available)} is available; use fewer"
        )


def _check_events(plan: dict[str, Any]) -> None:
    if plan["events"] > MAX_EVENTS:
        raise InputError(
            f"the run would take about {plan['events']:.0e} events, "
            f"and the limit is {MAX_EVENTS:.0e}; raise network.segment or network.packet"
        )


def check_memory(prepared: PreparedRun, parallelism: Parallelism) -> None:
    scenario, needed_bytes = prepared.scenario, prepared.plan["memory_bytes"]
    if parallelism.launcher:  # its ranks may each have a machine like this one
        needed_bytes //= parallelism.ranks
    available = memory.available_bytes()
    if available is None or needed_bytes <= available:
        return
    remedy = "lower network.hosts, host.window or network.segment"
    if scenario.allreduce.payload == "full":
        remedy = f'set allreduce.payload to "sampled" or "none", or {remedy}'
    raise InputError(
        f"the run needs about {units.show_size(needed_bytes)} of memory "
        f"and {units.show_size(available)} is available; {remedy}"
    )


def _checks_like_magnitudes(scenario: Scenario) -> bool:
    call = scenario.allreduce
    return call.payload != "none" and call.input is None and not call.decades


def _notes(scenario: Scenario, plan: dict[str, Any]) -> list[str]:
    notes = [*plan["notes"], *(note for call in plan["calls"] for note in call["notes"])]
    for call in plan["calls"]:
        last = call["rounds"][-1]
        if scenario.allreduce.algorithm == "inc" and call["reduces"] and last["sealed"]:
            notes.append(
                f"Switches cannot reduce sealed data, so the hosts ran {last['algorithm']}."
            )
        if SCHEMES[call["scheme"]].block_relative and _checks_like_magnitudes(scenario):
            notes.append(
                f"The error of {call['scheme']} is relative to a block, which these uniform "
                "values hide; set allreduce.decades or allreduce.input."
            )
    if scenario.workload.step and scenario.allreduce.size != Scenario().allreduce.size:
        notes.append("Each step of a workload has its own size, so allreduce.size was not used.")
    if scenario.fault.loss and scenario.network.segment > scenario.network.packet:
        notes.append("Packets are lost one at a time, so network.segment was not used.")
    if scenario.allreduce.local and scenario.host.ranks > 1:
        notes.append("The ranks of a host saw each other's plaintext.")
    return list(dict.fromkeys(notes))


def prepare(run: Run) -> PreparedRun:
    """Raises InputError if the run cannot start on any machine."""
    scenario, edges = _with_edges(run.scenario)
    _check_ranks(scenario)
    array = _open_input(scenario)
    scenario = _completed(scenario, array)
    program = compile_program(scenario)
    spec = make_spec(scenario, program, edges.text if edges else None)
    plan = _describe(spec)
    _check_events(plan)

    notes, stated = _notes(scenario, plan), run.scenario.allreduce
    notes += stand_in_notes(scenario, program, (call["rates"] for call in plan["calls"]))
    if array and "dtype" in stated.model_fields_set and stated.dtype != array.dtype:
        notes.append(f"allreduce.input holds {array.dtype}, which replaces dtype {stated.dtype}")
    if edges:
        notes.append(edges.note)
    if array and array.note:
        notes.append(array.note)
    link_rate = edges.host_link_bytes_per_s if edges else scenario.network.bandwidth
    return PreparedRun(run, scenario, spec, plan, list(program.steps), array, notes, link_rate)
