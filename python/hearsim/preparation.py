"""Everything that can be checked about a run before its engine starts."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hearsim import _native, memory, units
from hearsim.errors import InputError, located
from hearsim.experiment import Run
from hearsim.parallelism import Parallelism
from hearsim.scenario import Scenario, SchemeRates
from hearsim.spec import Spec, make_spec

if TYPE_CHECKING:
    from hearsim.arrays import InputArray


@dataclass(frozen=True)
class PreparedRun:
    run: Run
    scenario: Scenario  # with the values that depend on other keys or on the input filled in
    spec: Spec
    plan: dict[str, Any]  # what _native.describe says of the spec
    input: "InputArray | None"
    notes: list[str]


def _open_input(scenario: Scenario) -> "InputArray | None":
    call, hosts = scenario.allreduce, scenario.network.hosts
    if call.input is None:
        return None
    from hearsim.arrays import open_input  # NumPy is slow to import

    with located(f"allreduce.input: {call.input}"):
        array = open_input(call.input)
        if array.ranks != hosts:
            remedy = "transpose it" if array.count == hosts else f"set network.hosts={array.ranks}"
            raise InputError(
                f"it has {array.ranks} rows but network.hosts is {hosts}, "
                f"and each host takes one row; {remedy}"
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


def prepare(run: Run) -> PreparedRun:
    """Raises InputError if the run cannot start on any machine."""
    array = _open_input(run.scenario)
    scenario = _completed(run.scenario, array)

    # Host rates belong to the resolved scheme, which only the native code can name.
    free = SchemeRates()
    scheme = _describe(make_spec(scenario, free))["scheme"]
    spec = make_spec(scenario, free if scheme == "plain" else scenario.host.rates[scheme])
    plan = _describe(spec)

    notes, stated = list(plan["notes"]), run.scenario.allreduce
    if stated.algorithm == "inc" and (last := plan["rounds"][-1])["sealed"]:
        notes.append(f"Switches cannot reduce sealed data, so the hosts ran {last['algorithm']}.")
    if array and "dtype" in stated.model_fields_set and stated.dtype != array.dtype:
        notes.append(f"allreduce.input holds {array.dtype}, which replaces dtype {stated.dtype}")
    return PreparedRun(run, scenario, spec, plan, array, notes)
