"""Dotted keys: the flat view of a scenario that overrides, sweeps and messages use."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, reduce
from types import UnionType
from typing import Any, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from hearsim.errors import InputError
from hearsim.scenario.fields import Section
from hearsim.scenario.host import KernelRates, SchemeRates
from hearsim.scenario.host_rates import DEFAULT_RATES, kernels_of
from hearsim.scenario.model import Scenario
from hearsim.scenario.named_keys import NamedKey, unknown_field, with_named_keys_applied
from hearsim.scenario.presets import PRESETS
from hearsim.scenario.workload import Group, Step

EXPERIMENT_KEYS = ("case", "sweep", "baseline")
"""The top-level keys of a file that belong to no single run."""


def _table_of(field: FieldInfo) -> type[Section] | None:
    """The section that a key holds, even an optional one."""
    is_optional = get_origin(field.annotation) is UnionType
    for kind in get_args(field.annotation) if is_optional else (field.annotation,):
        if isinstance(kind, type) and issubclass(kind, Section):
            return kind
    return None


def _fields_of(section: type[Section], prefix: str) -> Iterator[tuple[str, FieldInfo]]:
    for name, field in section.model_fields.items():
        key = prefix + name
        if key == "host.rates":
            for scheme in DEFAULT_RATES:
                yield from _fields_of(SchemeRates, f"{key}.{scheme}.")
                for kernel in kernels_of(scheme):
                    yield from _fields_of(KernelRates, f"{key}.{scheme}.{kernel}.")
        elif table := _table_of(field):
            yield from _fields_of(table, f"{key}.")
        else:
            yield key, field


@cache
def known_keys() -> Mapping[str, FieldInfo]:
    return dict(_fields_of(Scenario, ""))


def _nearest_key(key: str) -> str:
    def likeness(known: str) -> float:
        # The last part counts on its own, so that a key in the wrong table finds its place.
        pairs = [(key, known), (key.rpartition(".")[2], known.rpartition(".")[2])]
        return sum(difflib.SequenceMatcher(None, a.lower(), b).ratio() for a, b in pairs)

    return max(known_keys(), key=likeness)


def _keys_under(table: str) -> list[str]:
    return [known for known in known_keys() if known.startswith(f"{table}.")]


def check_key(key: str) -> None:
    if key in known_keys():
        return
    if named := NamedKey.parse(key):
        named.check()
        return
    last_part = key.rpartition(".")[2]
    if last_part in known_keys() or last_part == "baseline":
        raise InputError(f"{key}: unknown key; {last_part} belongs above the first [table]")
    if inside := _keys_under(key):
        raise InputError(f"{key}: this is a table; set one of its keys, such as {inside[0]}")
    raise InputError(f"{key}: unknown key; the nearest known one is {_nearest_key(key)}")


def flatten(tables: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as dotted keys. An empty table is kept as a value."""
    flat: dict[str, Any] = {}
    for name, value in tables.items():
        key = f"{prefix}{name}"
        leaves = flatten(value, f"{key}.") if value and isinstance(value, Mapping) else {key: value}
        if twice := flat.keys() & leaves.keys():
            raise InputError(f"{min(twice)}: set twice; remove one")
        flat |= leaves
    return flat


def checked_keys(tables: Mapping[str, Any]) -> dict[str, Any]:
    """Nested tables as dotted keys, all of them known."""
    flat = {k: value for k, value in flatten(tables).items() if value != {} or not _keys_under(k)}
    for key in flat:
        check_key(key)
    return flat


def _place(error: ErrorDetails, tables: Any) -> str:
    """The dotted key, with each table of a list under its name or else its number."""
    words: list[str] = []
    for part in error["loc"]:
        if isinstance(part, int):
            tables = tables[part]
            name = tables.get("name") if isinstance(tables, Mapping) else None
            words[-1] += f' "{name}"' if name else f" {part + 1}"
        else:
            tables = tables.get(part) if isinstance(tables, Mapping) else None
            words.append(part)
    return ".".join(words)


def _explain(error: ErrorDetails, tables: Mapping[str, Any]) -> str:
    key = _place(error, tables)
    if error["type"] == "extra_forbidden":
        section = Group if error["loc"][1] == "group" else Step
        return f"{key}: {unknown_field(section, str(error['loc'][-1]))}"
    if error["type"] == "model_type":
        return f"{key}: expected a table of keys, not {error['input']!r}"
    if error["loc"][:2] == ("network", "rails"):
        return f"network.rails: expected true, false or a number, not {error['input']!r}"
    if error["type"] == "missing":
        return f"{key}: it is missing"
    if isinstance(error["input"], list) and key == "network.edges":
        return f'{key}: expected the name of a file with one link a line, such as "h1 leaf1"'
    if isinstance(error["input"], list) and error["loc"][1:2] not in (("step",), ("group",)):
        return f'{key}: expected one value; to run several, put "{key}" = [...] under [sweep]'
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}"
    if error["type"].startswith("int_"):
        return f"{key}: expected a whole number, not {error['input']!r}"
    return f"{key}: {error['msg'].replace('Input should', 'must')}, not {error['input']!r}"


def build_scenario(flat: Mapping[str, Any]) -> Scenario:
    """Validate the values of known dotted keys."""
    flat = with_named_keys_applied(flat)
    tables: dict[str, Any] = {}
    preset = PRESETS.get(str(flat.get("switch.preset")).strip().lower(), {})
    # To give an ALU lanes is to have it, and to give it a rate is to replace the preset's lanes.
    other = {"rate": "lanes", "lanes": "rate"}
    replaced = {f"{key.rpartition('.')[0]}.{other.get(key.rpartition('.')[2])}" for key in flat}
    for key, value in ({k: v for k, v in preset.items() if k not in replaced} | dict(flat)).items():
        *path, name = key.split(".")
        reduce(lambda table, part: table.setdefault(part, {}), path, tables)[name] = value
    try:
        return Scenario.model_validate(tables)
    except ValidationError as error:
        # A key that was given and is wrong says more than one that is missing.
        first = min(error.errors(), key=lambda each: each["type"] == "missing")
        raise InputError(_explain(first, tables)) from None


def _named_value(named: NamedKey, tables: Sequence[Step | Group]) -> object:
    for table in tables:
        if table.name == named.name:
            return getattr(table, named.field)
        if (value := _named_value(named, getattr(table, "step", None) or ())) is not None:
            return value
    return None


def value_of(scenario: Scenario, key: str) -> object:
    """The value of a dotted key, in base units."""
    if named := NamedKey.parse(key):
        return _named_value(named, getattr(scenario.workload, named.noun))
    value: object = scenario
    for part in key.split("."):
        value = value[part] if isinstance(value, dict) else getattr(value, part)
    return value
