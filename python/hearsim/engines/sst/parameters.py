"""A spec as the parameters of the SST components: the same keys, with units."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, get_args

from pydantic import PlainSerializer
from pydantic.fields import FieldInfo

from hearsim._base import units
from hearsim.scenario import Scenario, SchemeRates
from hearsim.scenario.fields import Section
from hearsim.scenario.keys import flatten, known_keys
from hearsim.scenario.workload import Group, Step

Parameters = dict[str, Any]

LISTS: dict[str, type[Section]] = {"workload.step": Step, "workload.group": Group}
# The types of the keys that a scenario lacks, or that it holds in another form than a spec.
_OWN_TYPES = {
    "network.rails": "flag",
    "network.edges": "json",
    "workload.trace": "json",
    "workload.group.%d.ranks": "json",
    "run.output": "text",
    "run.traced_ranks": "integer",
    "run.auto_may_seal": "flag",
    "run.wired_for_one_root": "flag",
}
_TYPE_BY_WRITER: dict[object, str] = {
    units.write_size: "size",
    units.write_time: "time",
    units.write_frequency: "frequency",
    units.write_flop_rate: "flops",
}
_PLAIN_TYPES = {bool: "flag", int: "integer", float: "real"}
_READ_BY_SCRIPT = ("network.hosts", "network.topology")


@dataclass(frozen=True)
class Declaration:
    type: str  # as the element library's Parameter::Type
    write: Callable[[Any], object]
    field: FieldInfo | None


def _field_of(name: str) -> FieldInfo | None:
    table, _, last = name.rpartition(".")
    if section := LISTS.get(table.removesuffix(".%d")):
        return section.model_fields[last]
    if name.startswith("host.rates."):
        return SchemeRates.model_fields[last]
    return known_keys().get(name)


def traits_of(field: FieldInfo) -> list[Any]:
    """The field's type and what annotates it, even if it is optional."""
    arms = get_args(field.annotation) or (field.annotation,)
    return [*field.metadata, *(trait for arm in arms for trait in get_args(arm) or (arm,))]


@cache
def declaration_of(name: str) -> Declaration:
    """`%d` stands for a table's number in a list."""
    field = _field_of(name)
    if name in _OWN_TYPES or field is None:
        type_ = _OWN_TYPES.get(name, "json")
        return Declaration(type_, json.dumps if type_ == "json" else lambda value: value, field)
    traits = traits_of(field)
    for trait in traits:
        if isinstance(trait, PlainSerializer):
            writer: Any = trait.func
            return Declaration(_TYPE_BY_WRITER.get(writer, "rate"), writer, field)
    type_ = next((word for plain, word in _PLAIN_TYPES.items() if plain in traits), "text")
    return Declaration(type_, lambda value: value, field)


def _flat(spec: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in spec.items():
        if key in LISTS:
            for number, table in enumerate(value):
                yield from flatten(table, f"{key}.{number}.").items()
        else:
            yield key, value


def parameters_of(spec: Mapping[str, Any]) -> Parameters:
    """Keys that are unset are left out."""
    parameters = {}
    for key, value in _flat(spec):
        if value is not None:
            write = declaration_of(re.sub(r"\.\d+\.", ".%d.", key)).write
            parameters[key] = value if value == "ideal" else write(value)
    return parameters


def without_defaults(parameters: Parameters) -> Parameters:
    """Every component reads every parameter, so a large run starts sooner with few."""
    defaults = flatten(Scenario().as_written())
    return {
        key: value
        for key, value in parameters.items()
        if key in _READ_BY_SCRIPT or value != defaults.get(key)
    }
