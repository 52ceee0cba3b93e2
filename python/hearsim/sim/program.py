"""Turning a workload's nested steps into the flat program that the core walks."""

from dataclasses import dataclass, field
from typing import Any

from hearsim import _native
from hearsim.errors import InputError, located, nearest
from hearsim.scenario import Scenario
from hearsim.scenario.workload import Group, Step

MAX_TURNS = 2_000_000

_DATA = {"group", "size", "elements", "dtype", "overlap"}
_KEYS_BY_KIND = {
    None: {"step"},
    "compute": {"group", "time"},
    "wait": {"group"},
    "allreduce": _DATA | {"op", "scheme", "algorithm"},
    "send": _DATA | {"offset", "wrap"},
    "receive": {"source", "overlap"},
}
_NEEDED = {None: "step", "compute": "time", "send": "offset", "receive": "source"}


@dataclass
class Program:
    """Each step once, and their order. Both are empty for a single allreduce."""

    steps: dict[str, Step] = field(default_factory=dict)
    order: list[int] = field(default_factory=list)


def _check_keys(step: Step) -> None:
    given = set(step.model_dump(exclude_defaults=True)) - {"name", "kind", "repeat"}
    allowed = _KEYS_BY_KIND.get(step.kind, _DATA)
    if step.kind is None and not step.step:
        raise InputError(f"it needs a kind ({', '.join(_native.step_kinds)}) or steps of its own")
    if extra := given - allowed:
        raise InputError(
            f"{min(extra)} means nothing to {step.kind or 'a list of steps'}; remove it"
        )
    if (needed := _NEEDED.get(step.kind)) and needed not in given:
        raise InputError(f"{step.kind} needs {needed}")
    if "size" in allowed and len(given & {"size", "elements"}) != 1:
        raise InputError(f"{step.kind} needs either size or elements")


def _repeated(order: list[int], times: int) -> list[int]:
    if len(order) * times > MAX_TURNS:
        raise InputError(f"workload: it unrolls to over {MAX_TURNS:,} steps; lower a repeat")
    return order * times


def _unroll(steps: list[Step], named: dict[str, Step], place: str = "") -> list[int]:
    order: list[int] = []
    for number, step in enumerate(steps, start=1):
        name = step.name or f"{step.kind or 'step'} {place}{number}"
        with located(f'workload: step "{name}"'):
            _check_keys(step)
            if name in named:
                raise InputError("another step has this name; rename one")
        if step.step:
            once = _unroll(step.step, named, f"{place}{number}.")
        else:
            once, named[name] = [len(named)], step
        order += _repeated(once, step.repeat)
        _repeated(order, 1)
    return order


def compile_program(scenario: Scenario) -> Program:
    steps: dict[str, Step] = {}
    return Program(
        steps, _repeated(_unroll(scenario.workload.step, steps), scenario.workload.repeat)
    )


def _members(group: Group, ranks: int) -> list[list[int]]:
    if group.ranks and group.size is None and group.stride == 1 and all(group.ranks):
        return group.ranks
    if group.ranks is not None or group.size is None:
        raise InputError(f'group "{group.name}" needs either a size, or lists of ranks')
    span = group.size * group.stride
    if ranks % span:
        raise InputError(
            f'groups "{group.name}" of size {group.size} and stride {group.stride} '
            f"do not match a job of {ranks} ranks"
        )
    firsts = (block + i for block in range(0, ranks, span) for i in range(group.stride))
    return [list(range(first, first + span, group.stride)) for first in firsts]


def _index_of(name: str, known: dict[str, int], what: str) -> int:
    if name not in known:
        close = nearest(name, known)
        raise InputError(f'there is no {what} "{name}"' + (f'; is it "{close}"?' if close else ""))
    return known[name]


def _count(step: Step, dtype: str) -> int:
    """Elements for an allreduce, and bytes for anything else."""
    width: int = _native.dtypes[dtype]
    size = step.size or (step.elements or 0) * width
    if step.kind != "allreduce":
        return size
    if size % width:
        raise InputError(f"{size} B is not a whole number of {dtype} elements")
    return size // width


def program_spec(scenario: Scenario, program: Program) -> dict[str, Any]:
    if not program.steps:
        return {}
    workload = scenario.workload
    ranks = scenario.job_ranks
    groups = {group.name: index for index, group in enumerate(workload.group)}
    if len(groups) < len(workload.group):
        raise InputError("workload.group: two groups have the same name; rename one")
    places = {name: index for index, name in enumerate(program.steps)}
    schemes = {scenario.allreduce.scheme, *(step.scheme for step in program.steps.values())}
    seal = bool(schemes - {"plain", None}) if workload.seal is None else workload.seal
    spec: dict[str, Any] = {
        "workload.program": " ".join(map(str, program.order)),
        "workload.seal": seal,
    }
    for index, (name, step) in enumerate(program.steps.items()):
        with located(f'workload: step "{name}"'):
            group = None if step.group is None else _index_of(step.group, groups, "group")
            if group is not None and f"groups.{group}" not in spec:
                lists = _members(workload.group[group], ranks)
                spec[f"groups.{group}"] = ";".join(" ".join(map(str, one)) for one in lists)
            values = {
                **step.model_dump(include={"kind", "overlap", "offset", "wrap"}),
                **step.model_dump(include={"dtype", "op", "scheme", "algorithm"}),
                "name": " ".join(name.split()),
                "groups": group,
                "time_ps": step.time,
                "count": _count(step, step.dtype or scenario.allreduce.dtype),
                "source": None if step.source is None else _index_of(step.source, places, "step"),
            }
        spec |= {f"step.{index}.{key}": value for key, value in values.items()}
    return spec
