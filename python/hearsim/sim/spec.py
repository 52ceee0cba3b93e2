"""A scenario as the native code reads it: the same dotted keys, with values in base units."""

from typing import Any

from hearsim.scenario import Scenario
from hearsim.scenario.fields import IDEAL, Section
from hearsim.sim.host_kernels import charges
from hearsim.sim.program import Program

Spec = dict[str, Any]
"""What goes to an engine as JSON. It has every key, and None for those that are unset."""


def _in_base_units(section: Section, prefix: str = "", without: tuple[str, ...] = ()) -> Spec:
    spec: Spec = {}
    for name, value in section:
        key = prefix + name
        if key in without:
            continue
        if isinstance(value, Section):
            spec |= _in_base_units(value, f"{key}.", without)
        else:
            spec[key] = "ideal" if value == IDEAL else value
    return spec


def _host_rates(scenario: Scenario, program: Program) -> Spec:
    """The rates of each scheme, and of each kernel that the run may use."""
    spec: Spec = {}
    for scheme, rates in scenario.host.rates.items():
        table = f"host.rates.{scheme}."
        spec |= _in_base_units(rates, table, tuple(table + kernel for kernel in rates.kernels))
    for name, charge in charges(scenario, program).items():
        spec |= _in_base_units(charge.rates, f"host.rates.{name}.")
        spec[f"host.rates.{name}.startup"] = charge.startup_ps
    return spec


def _workload(scenario: Scenario, program: Program) -> Spec:
    workload = scenario.workload
    schemes = {scenario.allreduce.scheme, *(step.scheme for step in program.steps.values())}
    return {
        "workload.seal": bool(schemes - {"plain", None})
        if workload.seal is None
        else workload.seal,
        "workload.group": [_in_base_units(group) for group in workload.group],
        "workload.step": [
            _in_base_units(step, without=("step", "repeat")) | {"name": name}
            for name, step in program.steps.items()
        ],
        "workload.order": program.order,
        "workload.trace": program.traced.spec if program.traced else None,
    }


def make_spec(scenario: Scenario, program: Program, edges: list[list[float]] | None = None) -> Spec:
    """`edges` are the links of the scenario's edge list."""
    rails, has_scale_up = scenario.network.rails, scenario.host.scale_up.bandwidth is not None
    not_for_core = (
        "engine",
        "abridge",
        "program",
        "switch.preset",
        "host.rates",
        "host.speed",
        "network.platform",
        "network.fabric",
        "network.merlin",
    )
    spec = _in_base_units(
        scenario, without=not_for_core if has_scale_up else (*not_for_core, "host.scale_up")
    )
    return {
        **spec,
        **({} if has_scale_up else {"host.scale_up": None}),
        **_host_rates(scenario, program),
        **_workload(scenario, program),
        "network.rails": rails is True or rails > 1,
        "network.edges": edges,
        "allreduce.input": None,  # a file of raw values, once that is written
        "run.output": None,
        "run.traced_ranks": 0,
        "run.auto_may_seal": True,
        "run.wired_for_one_root": False,
        "run.host_algorithms": None,
        "run.abridged": None,
    }
