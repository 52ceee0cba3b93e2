"""Measured allreduce times, from whichever file."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from hearsim import _native
from hearsim.errors import InputError, nearest

MAX_RANKS = 2**16
MAX_BYTES = 2**36
_LEAST_TIME_US, _MOST_TIME_US = 1e-3, 1e10

_OTHER_NAMES = {
    "inc": ("sharp", "nvls", "collnet", "collnetchain", "collnetdirect"),
    "hosts": ("", "auto", "default"),
}
_ALGORITHMS = {name.replace("-", ""): name for name in _native.algorithms} | {
    other: name for name, others in _OTHER_NAMES.items() for other in others
}


@dataclass(frozen=True, order=True)
class Call:
    """An allreduce of `bytes` on each rank."""

    nodes: int
    ranks_per_node: int
    algorithm: str
    bytes: int

    def __post_init__(self) -> None:
        if self.ranks > MAX_RANKS:
            raise InputError(f"{self.ranks:,} ranks exceed the limit of {MAX_RANKS:,}")
        if self.bytes > MAX_BYTES:
            raise InputError(f"{self.bytes:,} bytes exceed the limit of {MAX_BYTES >> 30} GiB")

    @property
    def ranks(self) -> int:
        return self.nodes * self.ranks_per_node


@dataclass(frozen=True)
class Job:
    """What the user says of the run behind a file, for a file that does not say it itself."""

    nodes: int | None = None
    ranks_per_node: int | None = None
    algorithm: str | None = None


@dataclass
class Measurements:
    times_s: list[tuple[Call, float]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_of_gpus: bool = False


def algorithm_named(text: str) -> str:
    word = re.sub(r"[\s_-]", "", text.lower())
    if word in _ALGORITHMS:
        return _ALGORITHMS[word]
    close = nearest(text.lower(), _native.algorithms)
    hint = f'is it "{close}"?' if close else f"use one of {', '.join(_native.algorithms)}"
    raise InputError(f'the simulator has no algorithm "{text[:40]}"; {hint}')


def _number(text: str, what: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f'{what} is "{text[:40]}", which is not a number')
    return value


def whole_number(text: str, what: str, least: int = 1) -> int:
    value = _number(text, what)
    if value < least or not value.is_integer():
        raise InputError(f'{what} is "{text[:40]}"; it must be a whole number from {least} on')
    return int(value)


def seconds(microseconds: str) -> float:
    value = _number(microseconds, "the time")
    if not _LEAST_TIME_US <= value <= _MOST_TIME_US:
        raise InputError(f"a time of {value:g} µs is not that of an allreduce")
    return value * 1e-6


def medians(times_s: Iterable[tuple[Call, float]]) -> dict[Call, float]:
    """One time for each call that moves something between ranks, in order."""
    repeats = defaultdict(list)
    for call, time_s in times_s:
        if call.bytes and call.ranks > 1:
            repeats[call].append(time_s)
    return {call: statistics.median(repeats[call]) for call in sorted(repeats)}
