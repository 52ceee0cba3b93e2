"""The machine that a calibration starts from, and the scenario of each measured call on it."""

import itertools
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from hearsim._base import units
from hearsim.calibration import parameters
from hearsim.calibration.measurements import Call
from hearsim.calibration.parameters import Effect, Parameter, Values
from hearsim.errors import InputError, located
from hearsim.scenario import Scenario
from hearsim.scenario.files import find_scenario, read_tables
from hearsim.scenario.keys import build_scenario, checked_keys, flatten, value_of
from hearsim.scenario.presets import PRESETS

Settings = dict[str, Any]
"""By dotted key, as a scenario file holds them."""

_ELEMENT_BYTES = 4
_FABRIC_FILES = {"network.edges", "network.platform"}
_MACHINE_TABLES = ("network", "switch", "host", "library")
_CALL_KEYS = ("host_algorithm", "short", "partners", "local", "hierarchy")
# No core moves a vector through an allreduce this fast.
_FASTEST_CPU_BYTES_PER_S = 40e9
# From one size to the next, the protocol has changed if the time falls below _FALL times its value,
# or grows _RISE times as fast as the size.
_FALL, _RISE = 0.7, 1.3
_MEMORY_BYTES_PER_S = 100e9  # of a typical node
_USUAL_SHORTEST_STREAM = 16 * 2**10

_ON_ANY_MACHINE: Settings = {"network.segment": "64 MiB", "network.segment_parts": 16}
_ON_CPU_HOSTS: Settings = {"library.overlap": False, "host.message_overhead": "100 ns"}
_ON_GPU_SERVERS: Settings = {
    "library.channels": True,
    "allreduce.hierarchy": "always",
    "switch.order": "arrival",
}


@dataclass(frozen=True)
class Machine:
    given: Settings  # the keys that are not fitted
    parameters: tuple[Parameter, ...]
    effects: tuple[Effect, ...]
    layouts: Mapping[str, tuple[str | int, ...]]
    known: Values  # the base's own values of parameters, from which the fit starts
    is_of_gpus: bool


def _describes_machine(key: str) -> bool:
    table, _, rest = key.partition(".")
    return table in _MACHINE_TABLES or (table == "allreduce" and rest in _CALL_KEYS)


def read_base(base: str | os.PathLike[str] | None) -> Settings:
    """The keys of the base scenario that describe its machine."""
    if base is None:
        return {}
    with located(f"--base {base}"):
        path = find_scenario(os.fspath(base))
        flat = flatten(read_tables(path))
        settings = checked_keys({key: flat[key] for key in flat if _describes_machine(key)})
        for key in _FABRIC_FILES:
            if isinstance(name := settings.get(key), str):
                settings[key] = str((path.parent / name).absolute())
        build_scenario(settings)
    return settings


def checked_held_settings(held: Mapping[str, Any]) -> Settings:
    with located("--set"):
        settings = checked_keys(held)
        if foreign := [key for key in settings if not _describes_machine(key)]:
            raise InputError(f"{foreign[0]}: it does not describe a machine; leave it out")
        for key in _FABRIC_FILES & settings.keys():
            settings[key] = os.path.abspath(settings[key])  # noqa: PTH100
        build_scenario(settings)
    return settings


def are_of_gpus(times_s: Mapping[Call, float]) -> bool:
    """Only GPU servers reduce in a switch inside one node, or exceed the fastest CPU's rate."""
    return any(
        (call.nodes == 1 and call.algorithm == "inc")
        or (call.ranks_per_node > 1 and call.bytes / time_s > _FASTEST_CPU_BYTES_PER_S)
        for call, time_s in times_s.items()
    )


def _switch_thresholds(times_s: Mapping[Call, float]) -> Settings:
    """Finds the sizes between which switches do not reduce, from the steps in the times.

    The time leaps above `switch.longest`, where the hosts take over, and falls again at
    `switch.streaming.shortest`, where streaming aggregation begins.
    """
    in_switches = [call for call in times_s if call.algorithm == "inc" and call.nodes > 1]
    settings: Settings = {}
    if any(call.bytes >= _USUAL_SHORTEST_STREAM for call in in_switches):
        settings["switch.streaming.shortest"] = units.write_size(_USUAL_SHORTEST_STREAM)
    leap = None
    for before, after in itertools.pairwise(in_switches):
        ratio = times_s[after] / times_s[before]
        if before.ranks != after.ranks:
            leap = None
        elif ratio > _RISE * after.bytes / before.bytes:
            leap = before
        elif ratio < _FALL and leap:
            return {
                "switch.longest": units.write_size(_whole_elements(leap.bytes)),
                "switch.streaming.shortest": units.write_size(after.bytes),
            }
    return settings


def _assumed(times_s: Mapping[Call, float], stated: Settings, *, is_of_gpus: bool) -> Settings:
    settings = _ON_ANY_MACHINE | _switch_thresholds(times_s)
    if not is_of_gpus:
        return settings | _ON_CPU_HOSTS
    settings |= _ON_GPU_SERVERS | {"host.scale_up.reduces": True}
    if _FABRIC_FILES.isdisjoint(stated):
        settings["host.nics"] = max(call.ranks_per_node for call in times_s)
        settings["network.rails"] = stated.get("network.topology", "fat-tree") == "fat-tree"
    return settings


def _open_layouts(calls: Collection[Call], stated: Settings) -> dict[str, tuple[str | int, ...]]:
    """The layout keys that the user has not set, and that some measured call depends on."""
    shape_keys = ("topology", "radix", "edges", "platform", "levels", "oversubscription")
    matters = {
        "network.leaf_hosts": any(call.nodes > 2 for call in calls)
        and not any(f"network.{name}" in stated for name in shape_keys),
        "allreduce.short": any(call.algorithm == "hosts" for call in calls),
        "allreduce.partners": any(call.ranks > 2 for call in calls),
        "allreduce.hierarchy": any(1 < call.nodes < call.ranks for call in calls),
    }
    layouts = parameters.LAYOUTS_OF_CPU_HOSTS.items()
    return {key: values for key, values in layouts if matters[key] and key not in stated}


def _for_crowded_nodes(parameter: Parameter, ranks_per_node: int) -> Parameter:
    """Many ranks that copy at once get only their share of the memory."""
    if parameter.key != "host.local_bandwidth":
        return parameter
    return replace(parameter, guess=min(parameter.guess, _MEMORY_BYTES_PER_S / ranks_per_node))


def starting_machine(
    times_s: Mapping[Call, float], base: Settings, held: Settings, *, is_of_gpus: bool
) -> Machine:
    preset = PRESETS.get(str((base | held).get("switch.preset")).strip().lower(), {})
    stated = preset | base | held
    is_of_gpus = is_of_gpus or "host.scale_up.bandwidth" in stated
    assumed = _assumed(times_s, stated, is_of_gpus=is_of_gpus)
    scenario = build_scenario(base | held)

    uses_switches = any(call.algorithm == "inc" and call.nodes > 1 for call in times_s)
    streams = "switch.streaming.shortest" in assumed | stated

    def is_open(parameter: Parameter) -> bool:
        is_of_links = parameter.key.startswith(("network.tier", "network.bandwidth"))
        is_absent = parameter.key in stated and stated[parameter.key] == "none"
        is_in_fabric_file = (is_of_links and not _FABRIC_FILES.isdisjoint(stated)) or (
            parameter.key == "network.latency" and "network.platform" in stated
        )
        is_idle = (parameter.key.startswith("switch.") and not uses_switches) or (
            parameter.key.startswith("switch.streaming") and not streams
        )
        return not (parameter.key in held or is_absent or is_in_fabric_file or is_idle)

    always = parameters.OF_GPU_SERVERS if is_of_gpus else parameters.OF_CPU_HOSTS
    effects = parameters.EFFECTS_ON_GPU_SERVERS if is_of_gpus else parameters.EFFECTS_ON_CPU_HOSTS
    most_ranks = max(call.ranks_per_node for call in times_s)
    always = tuple(_for_crowded_nodes(each, most_ranks) for each in always if is_open(each))
    effects = tuple(
        Effect(effect.cost) if effect.threshold and effect.threshold.key in held else effect
        for effect in effects
        if is_open(effect.cost)
    )
    every = [*always, *(each for effect in effects for each in effect.parameters)]
    known = {each.key: value_of(scenario, each.key) for each in every if each.key in stated}
    # An ALU that the base sets apart from the others keeps its own values.
    fitted_keys = {
        key for each in every for key in each.keys if stated.get(key) == stated.get(each.key)
    }
    return Machine(
        given={key: value for key, value in assumed.items() if key not in stated}
        | {key: value for key, value in base.items() if key not in fitted_keys}
        | held,
        parameters=always,
        effects=effects,
        layouts={} if is_of_gpus else _open_layouts(times_s, stated),
        known={k: v for k, v in known.items() if isinstance(v, int | float) and 0 < v < 1e300},
        is_of_gpus=is_of_gpus,
    )


def _whole_elements(size: int) -> int:
    return -(-size // _ELEMENT_BYTES) * _ELEMENT_BYTES


def call_settings(call: Call, *, is_of_gpus: bool) -> Settings:
    return {
        "network.hosts": call.nodes,
        "host.ranks": call.ranks_per_node,
        "allreduce.algorithm": call.algorithm,
        "allreduce.size": units.write_size(_whole_elements(call.bytes)),
        "allreduce.dtype": "float32" if is_of_gpus else "int32",
        "allreduce.scheme": "plain",
        "allreduce.payload": "none",
    }


def scenario_of(call: Call, settings: Settings, *, is_of_gpus: bool) -> Scenario:
    return build_scenario(settings | call_settings(call, is_of_gpus=is_of_gpus))
