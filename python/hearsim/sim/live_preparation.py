"""What can be checked about a run with a real program before it starts."""

from collections.abc import Iterator
from dataclasses import replace

from hearsim import _native
from hearsim._base.schemes import SCHEMES
from hearsim.engines.smpi.options import SimgridOptions, simgrid_options
from hearsim.engines.smpi.program import CheckedProgram, most_ranks
from hearsim.errors import InputError
from hearsim.scenario import Scenario
from hearsim.scenario.experiment import Run
from hearsim.scenario.keys import value_of
from hearsim.scenario.workload import Workload
from hearsim.sim.fabric import with_fabric
from hearsim.sim.preparation import PreparedRun, prepare_on_fabric

_DEFAULTS = Scenario()
_TRIAL_BYTES = 16  # a whole number of elements of any type
_ONLY_PACKETS = "SimGrid moves a program's messages as flows, which this would not touch"
_UNSUPPORTED = {
    "background.load": _ONLY_PACKETS,
    "fault.loss": _ONLY_PACKETS,
    "fault.corrupt_packet": "a program's packets are not known beforehand",
    "fault.replay_packet": "a program's packets are not known beforehand",
    "jobs.count": "one copy of a program runs",
}
_CALL_KEYS = ("size", "dtype", "op", "input", "decades", "payload")


def _check_keys(scenario: Scenario) -> None:
    if scenario.network.fabric != _DEFAULTS.network.fabric:
        raise InputError("network.fabric: programs run on SimGrid, without Merlin; leave it out")
    if scenario.engine != "simgrid":
        raise InputError('engine: programs run on SimGrid; set it to "simgrid"')
    for key, reason in _UNSUPPORTED.items():
        if value_of(scenario, key) != value_of(_DEFAULTS, key):
            raise InputError(f"{key}: {reason}; leave it out")


def _check_ranks(scenario: Scenario, program: CheckedProgram) -> None:
    if scenario.job_ranks > (most := most_ranks(len(program.private_libraries))):
        raise InputError(
            f"network.hosts: this program runs on at most {most:,} ranks here, not "
            f"{scenario.job_ranks:,}, since each loads a copy of it; use fewer, or raise the "
            "kernel's vm.max_map_count"
        )


def _on_unused_keys(scenario: Scenario) -> Iterator[str]:
    unused = [
        f"allreduce.{name}"
        for name in _CALL_KEYS
        if getattr(scenario.allreduce, name) != getattr(_DEFAULTS.allreduce, name)
    ]
    if scenario.workload.is_given:
        unused.append("the workload")
    if unused:
        yield f"The program's own calls and data replaced {', '.join(unused)}."


def _with_one_short_call(scenario: Scenario) -> Scenario:
    """The scenario with a trial call, whose planning checks the machine and the scheme."""
    call, workload = scenario.allreduce, scenario.workload
    dtype, op = next(
        (dtype, op)
        for op in (call.op, *_native.ops)
        for dtype in (call.dtype, "float32", "int32")
        if SCHEMES[call.scheme].fits(dtype, op)
    )
    own = {"size": _TRIAL_BYTES, "dtype": dtype, "op": op, "input": None, "decades": 0}
    return scenario.model_copy(
        update={
            "allreduce": call.model_copy(update=own | {"payload": "full"}),
            "workload": Workload(seal=workload.seal, algorithm=workload.algorithm),
            "abridge": "never",
        }
    )


def given_cfg(prepared: PreparedRun, program: CheckedProgram) -> dict[str, str]:
    """SimGrid's options. The command's override the scenario's, and those the platform file's."""
    options = (option.partition(":") for option in (*prepared.scenario.program.cfg, *program.cfg))
    return prepared.platform_cfg | {name: value for name, _, value in options}


def options_for(prepared: PreparedRun, program: CheckedProgram) -> SimgridOptions:
    return simgrid_options(
        prepared.scenario, given_cfg(prepared, program), program.private_libraries
    )


def prepare_for_program(run: Run, program: CheckedProgram) -> PreparedRun:
    """The returned run has the plan of a trial call, and only notes that hold for any program."""
    _check_keys(run.scenario)
    trial, edges = with_fabric(_with_one_short_call(run.scenario))
    _check_ranks(trial, program)
    prepared = prepare_on_fabric(replace(run, written_for=None), trial, edges, is_live=True)
    options_for(prepared, program)  # to refuse a bad option before any run starts
    scenario = prepared.scenario.model_copy(update={"allreduce": run.scenario.allreduce})
    notes = [
        *(run.written_for.notes(scenario) if run.written_for else ()),
        *_on_unused_keys(run.scenario),
        *prepared.notes,
    ]
    spec = prepared.spec | {"run.host_algorithms": None}
    return replace(prepared, run=run, scenario=scenario, spec=spec, notes=notes)
