"""Everything that can be checked about a run before its engine starts."""

import json
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from hearsim import _native
from hearsim._base import memory, units
from hearsim.engines.parallelism import Parallelism
from hearsim.errors import InputError, located
from hearsim.scenario import ScaleUp, Scenario
from hearsim.scenario.experiment import Run
from hearsim.sim.abridging import Abridgement, choose_abridgement
from hearsim.sim.fabric import Fabric, with_fabric
from hearsim.sim.merlin import (
    add_routers,
    fitted_to_merlin,
    notes_on_gap_to_merlin,
    notes_on_router_keys,
)
from hearsim.sim.notes import notes_on
from hearsim.sim.program import Program, compile_program
from hearsim.sim.spec import Spec, make_spec
from hearsim.sim.traced import FEW_EVENTS, Traced, with_hosts_of_trace, with_trace

if TYPE_CHECKING:
    from hearsim.data import InputArray


MAX_RANKS = _native.max_run_ranks
MAX_EVENTS = 10**11
_LEAST_GAIN = 1.25  # coarser packet groups are used only if they divide the events by this
_PLAN_BYTES_PER_RANK = 600
_SST_BYTES_PER_PART = 2500  # a component or a link
_MERLIN_BYTES_PER_LINK = 70_000  # with the ports and interfaces at both ends


@dataclass(frozen=True)
class PreparedRun:
    run: Run
    scenario: Scenario  # with the values that depend on other keys or on the input filled in
    spec: Spec
    plan: dict[str, Any]  # what _native.describe says of the spec
    abridgement: Abridgement | None
    input: "InputArray | None"
    notes: list[str]
    host_link_bytes_per_s: float
    traced: Traced | None
    platform_cfg: dict[str, str] = field(default_factory=dict)  # of a platform file's <config>
    is_live: bool = False  # a real program runs

    @property
    def steps(self) -> list[str]:
        """The names of the steps, in the core's order. A single call has none."""
        has_steps = self.scenario.workload.is_given or self.is_live
        return [step["name"] for step in self.plan["steps"] if has_steps]

    @property
    def events(self) -> float:
        return self.abridgement.events if self.abridgement else float(self.plan["events"])

    @property
    def memory_bytes(self) -> int:
        """An estimate of the engine's peak."""
        core_bytes: int = self.plan["memory_bytes"]
        if self.scenario.engine != "sst" and not self.scenario.fault.loss:
            return core_bytes
        parts = self.scenario.network.hosts + self.plan["switches"] + self.plan["links"]
        sst_bytes = _SST_BYTES_PER_PART * parts if self.scenario.engine == "sst" else 0
        if self.scenario.network.fabric == "merlin":
            sst_bytes += _MERLIN_BYTES_PER_LINK * self.plan["links"]
        return int(core_bytes + self.plan["in_flight_bytes"] + sst_bytes)


def _open_input(scenario: Scenario) -> "InputArray | None":
    call, per_host = scenario.allreduce, scenario.host.ranks
    ranks = scenario.job_ranks
    if call.input is None:
        return None
    if scenario.workload.is_given:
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
                if scenario.network.fabric_file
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
        return dict(_native.describe(json.dumps(spec)))
    except _native.InputError as error:
        raise InputError(str(error)) from None
    except MemoryError:
        raise InputError(
            "the run's plan ran out of memory; use fewer hosts, groups or steps"
        ) from None


def _check_ranks(scenario: Scenario) -> None:
    """Runs before the core builds the network, because even planning takes memory per rank."""
    ranks = scenario.network.hosts * scenario.host.ranks
    if ranks > MAX_RANKS:
        raise InputError(f"network.hosts: a run has at most {MAX_RANKS:,} ranks, not {ranks:,}")
    needed, available = ranks * _PLAN_BYTES_PER_RANK, memory.available_bytes()
    if available is not None and needed > available:
        raise InputError(
            f"network.hosts: {ranks:,} ranks need over {units.show_size(needed)} of memory "
            f"and {units.show_size(available)} is available; use fewer"
        )


def _check_events(events: float) -> None:
    if events > MAX_EVENTS:
        raise InputError(
            f"the run would take about {events:.0e} events, "
            f"and the limit is {MAX_EVENTS:.0e}; raise network.segment or network.packet"
        )


def check_memory(prepared: PreparedRun, parallelism: Parallelism) -> None:
    scenario, needed_bytes = prepared.scenario, prepared.memory_bytes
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


def _check_machine(scenario: Scenario) -> None:
    rails, host = scenario.network.rails, scenario.host
    if rails not in (0, 1, host.nics):
        raise InputError(
            f"network.rails: each NIC of a host has a rail, so set host.nics to {rails}, "
            "or network.rails to true"
        )
    if host.scale_up.bandwidth is None and host.scale_up.model_dump() != ScaleUp().model_dump():
        raise InputError("host.scale_up.bandwidth: it is missing; the other keys need it")


def _planned(
    given: Scenario, edges: Fabric | None, *, is_live: bool
) -> tuple[Scenario, Program, Spec, dict[str, Any]]:
    """A trace's packets are grouped more coarsely if that saves much of a long run."""
    events = math.inf
    for scenario, traced in with_trace(given):
        program = Program(is_live=True) if is_live else compile_program(scenario.workload, traced)
        spec = make_spec(scenario, program, edges.links if edges else None)
        plan = _describe(spec)
        if plan["events"] * _LEAST_GAIN <= events:
            planned, events = (scenario, program, spec, plan), plan["events"]
        if events <= FEW_EVENTS:
            break
    return planned


def prepare(run: Run) -> PreparedRun:
    """Raises InputError if the run cannot start on any machine."""
    return prepare_on_fabric(run, *with_fabric(with_hosts_of_trace(run.scenario)))


def prepare_on_fabric(
    run: Run, scenario: Scenario, edges: Fabric | None, *, is_live: bool = False
) -> PreparedRun:
    """`scenario` and `edges` are what `with_fabric` returns.

    For a real program (`is_live`), the notes that depend on its calls are added after its run.
    """
    _check_ranks(scenario)
    _check_machine(scenario)
    scenario = fitted_to_merlin(scenario)
    array = _open_input(scenario)
    scenario, program, spec, plan = _planned(_completed(scenario, array), edges, is_live=is_live)
    spec["run.host_algorithms"] = plan["host_algorithms"]  # so that the engine need not try them
    add_routers(scenario, spec, plan)
    abridgement = choose_abridgement(scenario, plan)

    stated = run.scenario.allreduce
    notes = [] if is_live else notes_on(scenario, program, plan, abridgement)
    notes += notes_on_router_keys(run.scenario, is_live=is_live)
    if not is_live:
        notes += notes_on_gap_to_merlin(scenario, plan)
    if run.written_for:
        notes[:0] = run.written_for.notes(scenario)
    if array and "dtype" in stated.model_fields_set and stated.dtype != array.dtype:
        notes.append(f"allreduce.input holds {array.dtype}, which replaces dtype {stated.dtype}")
    if edges:
        notes.append(edges.note)
    if array and array.note:
        notes.append(array.note)
    link_rate = edges.host_link_bytes_per_s if edges else scenario.network.bandwidth
    prepared = PreparedRun(
        run,
        scenario,
        spec,
        plan,
        abridgement,
        array,
        notes,
        link_rate,
        program.traced,
        edges.platform_cfg if edges else {},
        is_live,
    )
    _check_events(prepared.events)
    return prepared
