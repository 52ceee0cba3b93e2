"""Expanding a scenario file's cases, sweep and overrides into runs."""

import itertools
import math
import os
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hearsim._base.text_files import read_text
from hearsim.errors import InputError, located, nearest
from hearsim.scenario.files import find_scenario, parse_tables
from hearsim.scenario.keys import EXPERIMENT_KEYS, build_scenario, checked_keys, flatten
from hearsim.scenario.model import Scenario
from hearsim.scenario.named_keys import LISTS, NamedKey
from hearsim.scenario.written_for import WrittenFor

MAX_RUNS = 10_000

_INPUT, _SIZE = "allreduce.input", "allreduce.size"
_EDGES, _PLATFORM = "network.edges", "network.platform"
_PATHS = (_INPUT, _EDGES, _PLATFORM, "workload.trace")
_BATCH, _MICRO_BATCHES = "workload.transformer.batch", "workload.transformer.micro_batches"
_DISPLACES = {
    _INPUT: _SIZE,
    _SIZE: _INPUT,
    _MICRO_BATCHES: _BATCH,
    _EDGES: _PLATFORM,
    _PLATFORM: _EDGES,
}
_KERNEL_RATE = re.compile(r"^(host\.rates\.[^.]+)\.[^.]+(\.[^.]+)$")

Settings = dict[str, Any]
"""Values by dotted key."""


@dataclass(frozen=True)
class Run:
    case: str
    swept: Mapping[str, Any]
    scenario: Scenario
    written_for: WrittenFor | None = None

    @property
    def name(self) -> str:
        return run_name(self.case, self.swept)


@dataclass(frozen=True)
class Experiment:
    """All the runs that one scenario file asks for.

    `baseline` is the case that the others are compared with; None stands for the first.
    """

    source: str
    runs: tuple[Run, ...]
    baseline: str | None = None

    def where(self, run: Run) -> str:
        """How a message refers to one of the runs."""
        return _where(self.source, run.name)

    def baseline_indices(self) -> list[int | None]:
        """For each run, the run that it is compared with."""
        if len(self.runs) < 2:
            return [None] * len(self.runs)
        if len({run.case for run in self.runs}) == 1:
            return [0] * len(self.runs)
        case = self.runs[0].case if self.baseline is None else self.baseline
        points = [repr(run.swept) for run in self.runs]
        index_at = {points[i]: i for i, run in enumerate(self.runs) if run.case == case}
        return [index_at.get(point) for point in points]


def _short(key: str) -> str:
    named = NamedKey.parse(key)
    return f"{named.name}.{named.field}" if named else key.rpartition(".")[2]


def run_name(case: str, swept: Mapping[str, Any]) -> str:
    """The case and the swept values, under the end of each key where that is unique."""
    endings = [_short(key) for key in swept]
    labels = endings if len(set(endings)) == len(swept) else list(swept)
    values = [f"{label}={value}" for label, value in zip(labels, swept.values(), strict=True)]
    return ", ".join([case, *values] if case else values)


def _where(source: str, name: str) -> str:
    return f"{source} ({name})" if name else source


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _parse_assignment(text: str) -> tuple[str, object]:
    key, _, value = (part.strip() for part in text.partition("="))
    if not key or not value:
        raise InputError(f'"{text}" is not KEY=VALUE; write it like network.hosts=64')
    if (named := NamedKey.parse(key)) and named.name:
        key = str(replace(named, name=_unquoted(named.name)))
    if key in LISTS or (named and named.name and named.field in ("step", "ranks")):
        try:
            return key, tomllib.loads(f"tables = {value}")["tables"]
        except tomllib.TOMLDecodeError:
            like = "[[0, 1], [2, 3]]" if key.endswith(".ranks") else '[{ name = "a", ... }]'
            raise InputError(f"{key}: write a TOML list, like {like}") from None
    return key, _unquoted(value)


def _with_full_paths(settings: Settings, folder: Path) -> Settings:
    """Relative paths are taken from `folder`."""
    return settings | {
        # Path's own expanduser raises on "~name".
        key: (folder / os.path.expanduser(path)).absolute()  # noqa: PTH111
        for key in _PATHS
        if isinstance(path := settings.get(key), str | Path)
    }


def _read_cases(tables: object, folder: Path) -> dict[str, Settings]:
    if not isinstance(tables, list) or not all(isinstance(table, Mapping) for table in tables):
        raise InputError("case: start each case with [[case]], in double brackets")
    cases: dict[str, Settings] = {}
    for number, table in enumerate(tables, start=1):
        settings = dict(table)
        name = str(settings.pop("name", f"case {number}"))
        if name in cases:
            raise InputError(f'case.name: two cases are called "{name}"; rename one')
        with located(f'case "{name}"'):
            cases[name] = _with_full_paths(checked_keys(settings), folder)
    return cases or {"": {}}


def _read_sweep(table: object) -> dict[str, list[Any]]:
    if not isinstance(table, Mapping):
        raise InputError("sweep: write one [sweep] table, in single brackets")
    with located("sweep"):
        sweep = checked_keys(table)
        for key, values in sweep.items():
            if not isinstance(values, list) or not values:
                raise InputError(f"{key}: expected a list of one or more values, in brackets")
    return sweep


def _scheme_rate_over(key: str) -> str | None:
    """For a kernel's rate, the key that sets it for all the kernels of the scheme."""
    match = _KERNEL_RATE.match(key)
    return match[1] + match[2] if match else None


def _displaced_by(keys: Iterable[str]) -> set[str]:
    """The keys that say the same as these in another way, as `size` does for `input`."""
    displaced = set()
    for key in keys:
        if named := NamedKey.parse(key):
            displaced |= set(map(str, named.displaced()))
        elif key in _DISPLACES:
            displaced.add(_DISPLACES[key])
    return displaced


def _outside_lists(settings: Settings, overrides: Settings) -> Settings:
    """Without the keys of single steps or groups whose whole list is overridden."""
    return {
        key: value
        for key, value in settings.items()
        if not ((named := NamedKey.parse(key)) and named.list_key in overrides)
    }


def _layered(*layers: Settings) -> Settings:
    """Later layers win, and a scheme's rate also displaces its kernels'."""
    merged: Settings = {}
    for layer in layers:
        displaced = _displaced_by(layer)
        displaced |= {key for key in merged if _scheme_rate_over(key) in layer}
        merged = {key: value for key, value in merged.items() if key not in displaced} | layer
    return merged


def _check_table_names(tables: Settings) -> None:
    """Catch typos of `case`, `sweep` and `baseline`, which are not among the dotted keys."""
    for name in tables:
        if name in ("step", "steps", "group", "groups"):
            raise InputError(f"{name}: unknown key; write [[workload.{name.removesuffix('s')}]]")
        close = nearest(str(name).lower(), (*EXPERIMENT_KEYS, *Scenario.model_fields))
        if close in EXPERIMENT_KEYS and close != name:
            raise InputError(f"{name}: unknown key; the nearest known one is {close}")


def _checked_baseline(baseline: object, cases: Collection[str]) -> str | None:
    if baseline is None:
        return None
    if not any(cases):
        raise InputError("baseline: it names a case, and there is no [[case]]; remove it")
    if (name := str(baseline)) in cases:
        return name
    close = nearest(name, cases)
    listed = ", ".join(f'"{case}"' for case in cases)
    remedy = f'the nearest known one is "{close}"' if close else f"use one of {listed}"
    raise InputError(f'baseline: there is no case "{name}"; {remedy}')


def _check_grid(cases: Mapping[str, Settings], sweep: Mapping[str, list[Any]]) -> None:
    for name, settings in cases.items():
        if both := settings.keys() & sweep.keys():
            raise InputError(f'{min(both)}: set by both case "{name}" and the sweep; remove one')
    count = len(cases) * math.prod(map(len, sweep.values()))
    if count > MAX_RUNS:
        raise InputError(f"sweep: {count:,} runs exceed the limit of {MAX_RUNS:,}; split the file")


def _as_written(point: Settings, scenario: Scenario) -> Settings:
    """The swept values in the scenario's own spelling, such as "1 KiB" for "1024B"."""
    tables = scenario.as_written()
    written = flatten(tables)
    for key, value in point.items():
        if named := NamedKey.parse(key):
            own = named.value_in(tables["workload"])
            written[key] = value if own is None else own
    return {key: point[key] if key in _PATHS else written.get(key) for key in point}


def _expand(
    source: str, text: str, tables: Settings, folder: Path, overrides: Settings
) -> Experiment:
    with located(source):
        _check_table_names(tables)
        cases = _read_cases(tables.pop("case", []), folder)
        baseline = _checked_baseline(tables.pop("baseline", None), cases)
        fixed = {*overrides, *_displaced_by(overrides)}
        own_sweep = _read_sweep(tables.pop("sweep", {}))
        sweep = {k: v for k, v in own_sweep.items() if k not in fixed}
        sweep = _outside_lists(sweep, overrides)
        base = _with_full_paths(checked_keys(tables), folder)
        _check_grid(cases, sweep)

    written_for = WrittenFor.of(text, {k: v[0] for k, v in own_sweep.items()} | base)
    runs = []
    for case, *values in itertools.product(cases, *sweep.values()):
        point = dict(zip(sweep, values, strict=True))
        with located(_where(source, run_name(case, point))):
            settings = _layered(base, cases[case], _with_full_paths(point, folder))
            scenario = build_scenario(_layered(_outside_lists(settings, overrides), overrides))
        runs.append(Run(case, _as_written(point, scenario), scenario, written_for))
    return Experiment(source, tuple(runs), baseline)


def load_scenario(
    source: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Mapping[str, Any] | Iterable[str] = (),
) -> Experiment:
    """Read a scenario: a file, the name of a bundled one, or nested tables.

    `overrides` are values by dotted key, or `KEY=VALUE` strings. They win over everything in the
    scenario, and take their keys out of its sweep. Raises InputError.
    """
    if isinstance(source, Mapping):
        name, text, tables, folder = "scenario", "", dict(source), Path()
    else:
        name = os.fspath(source)
        with located(name):
            path = find_scenario(name)
            text = read_text(path)
            tables, folder = parse_tables(text), path.parent
    with located(f"{name}: --set"):
        if not isinstance(overrides, Mapping):
            overrides = dict(map(_parse_assignment, overrides))
        settings = dict(overrides)
        if "baseline" in settings:
            tables["baseline"] = settings.pop("baseline")
        _check_table_names(settings)
        settings = _with_full_paths(checked_keys(settings), Path())
    return _expand(name, text, tables, folder, settings)
