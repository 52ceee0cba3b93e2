"""Checking a workload's nested steps, and unrolling them into the list that the core walks."""

from collections.abc import Collection
from dataclasses import dataclass, field

from hearsim import _native
from hearsim.errors import InputError, located, nearest
from hearsim.scenario.workload import Group, Step, Workload
from hearsim.sim.traced import Traced

MAX_STEPS = 2_000_000

_DATA = {"group", "size", "elements", "dtype", "overlap"}
_REDUCTION = _DATA | {"op", "scheme", "algorithm"}
_KEYS_BY_KIND = {
    None: {"step"},
    "compute": {"group", "time"},
    "wait": {"group"},
    "allreduce": _REDUCTION,
    "reduce": _REDUCTION | {"root"},
    "reduce-scatter": _REDUCTION,
    "broadcast": _DATA | {"algorithm", "root"},
    "all-gather": _DATA | {"algorithm"},
    "all-to-all": _DATA | {"algorithm"},
    "send": _DATA | {"offset", "wrap"},
    "receive": {"source", "overlap"},
}
_NEEDED = {None: "step", "compute": "time", "send": "offset", "receive": "source"}


@dataclass
class Program:
    """Each step once, and their order in one iteration. Both are empty without steps."""

    steps: dict[str, Step] = field(default_factory=dict)
    order: list[int] = field(default_factory=list)
    traced: Traced | None = None  # in place of steps
    is_live: bool = False  # a real program makes the steps, which may be any reductions


def _check_keys(step: Step) -> None:
    given = set(step.model_dump(exclude_defaults=True)) - {"name", "kind", "repeat"}
    allowed = _KEYS_BY_KIND[step.kind]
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


def _check_length(steps: int) -> None:
    if steps > MAX_STEPS:
        raise InputError(f"workload: it unrolls to over {MAX_STEPS:,} steps; lower a repeat")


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
        _check_length(len(order) + len(once) * step.repeat)
        order += once * step.repeat
    return order


def _require_known(name: str, known: Collection[str], what: str) -> None:
    if name not in known:
        close = nearest(name, known)
        raise InputError(f'there is no {what} "{name}"' + (f'; is it "{close}"?' if close else ""))


def _check_group(group: Group) -> None:
    is_listed = group.ranks is not None
    if is_listed and not (
        group.ranks and all(group.ranks) and (group.size, group.stride) == (None, 1)
    ):
        raise InputError(f'group "{group.name}" needs either a size and stride, or lists of ranks')


def compile_program(workload: Workload, traced: Traced | None = None) -> Program:
    groups = {group.name: group for group in workload.group}
    if len(groups) < len(workload.group):
        raise InputError("workload.group: two groups have the same name; rename one")
    steps: dict[str, Step] = {}
    order = _unroll(workload.step, steps)
    _check_length(len(order) * workload.repeat)
    for name, step in steps.items():
        with located(f'workload: step "{name}"'):
            if step.group is not None:
                _require_known(step.group, groups, "group")
                _check_group(groups[step.group])
            if step.source is not None:
                _require_known(step.source, steps, "step")
    return Program(steps, order, traced)
