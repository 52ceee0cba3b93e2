"""Dotted keys that reach into one named step or group, such as `workload.step.NAME.size`."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from hearsim.errors import InputError, nearest
from hearsim.scenario.fields import Section
from hearsim.scenario.workload import Group, Step

LISTS: Mapping[str, type[Section]] = {"workload.step": Step, "workload.group": Group}

_DISPLACES = {
    "workload.step": {"size": ["elements"], "elements": ["size"]},
    "workload.group": {"size": ["ranks"], "stride": ["ranks"], "ranks": ["size", "stride"]},
}
_NAMES_LISTED = 8


def named_tables(tables: object) -> Iterator[dict[str, Any]]:
    """The steps or groups of a list that have names, nested steps included."""
    for table in tables if isinstance(tables, list | tuple) else ():
        if isinstance(table, dict):
            if isinstance(table.get("name"), str):
                yield table
            yield from named_tables(table.get("step"))


def unknown_field(section: type[Section], field: str) -> str:
    """What to say of a key that a step or group does not have."""
    known = section.model_fields
    close = "kind" if (section, field) == (Step, "type") else nearest(field, known)
    return "unknown key; " + (
        f"the nearest known one is {close}" if close else f"use {', '.join(known)}"
    )


@dataclass(frozen=True)
class NamedKey:
    list_key: str  # one of LISTS
    name: str  # it may hold spaces and dots
    field: str

    @classmethod
    def parse(cls, key: str) -> "NamedKey | None":
        """None for any other kind of key."""
        for list_key in LISTS:
            if key.startswith(f"{list_key}."):
                name, _, field = key.removeprefix(f"{list_key}.").rpartition(".")
                return cls(list_key, name, field)
        return None

    def __str__(self) -> str:
        return f"{self.list_key}.{self.name}.{self.field}"

    @property
    def noun(self) -> str:
        return self.list_key.rpartition(".")[2]

    def check(self) -> None:
        """Whether the name exists is known only once a run's settings are together."""
        if not self.name:
            raise InputError(
                f"{self.list_key}.{self.field}: start each such table with [[{self.list_key}]], in "
                f"double brackets; to set a key of one {self.noun}, write {self.list_key}.NAME.KEY"
            )
        if self.field not in LISTS[self.list_key].model_fields:
            raise InputError(f"{self}: {unknown_field(LISTS[self.list_key], self.field)}")

    def displaced(self) -> list["NamedKey"]:
        """The keys that say the same thing in another way."""
        others = _DISPLACES[self.list_key].get(self.field, [])
        return [replace(self, field=other) for other in others]

    def table_in(self, tables: object) -> dict[str, Any]:
        named = list(named_tables(tables))
        found = [table for table in named if table["name"] == self.name]
        if len(found) > 1:
            raise InputError(f'{self}: two {self.noun}s are called "{self.name}"; rename one')
        if found:
            return found[0]
        names = [table["name"] for table in named]
        if close := nearest(self.name, names):
            remedy = f'the nearest known one is "{close}"'
        elif names:
            remedy = "use " + ", ".join(f'"{name}"' for name in names[:_NAMES_LISTED])
            remedy += ", …" if names[_NAMES_LISTED:] else ""
        else:
            remedy = f"give a [[{self.list_key}]] that name"
        raise InputError(f'{self}: there is no {self.noun} "{self.name}"; {remedy}')

    def value_in(self, workload: Mapping[str, Any]) -> object:
        """From a `[workload]` table. None if the key is unset, or its table was renamed."""
        tables = named_tables(workload[self.noun])
        return next((table.get(self.field) for table in tables if table["name"] == self.name), None)


def with_named_keys_applied(flat: Mapping[str, Any]) -> dict[str, Any]:
    """The same settings, with each named key written into a copy of its list."""
    edits = {named: value for key, value in flat.items() if (named := NamedKey.parse(key))}
    settings = {key: value for key, value in flat.items() if not NamedKey.parse(key)}
    for list_key in {named.list_key for named in edits} & settings.keys():
        settings[list_key] = deepcopy(settings[list_key])
    # Nested steps are replaced first and names last, so that every key finds its table.
    for named in sorted(edits, key=lambda named: (named.field != "step", named.field == "name")):
        table = named.table_in(settings.get(named.list_key))
        for other in named.displaced():
            if other not in edits:
                table.pop(other.field, None)
        table[named.field] = deepcopy(edits[named])
    return settings
