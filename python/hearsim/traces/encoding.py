"""A job as the core reads it. `program/trace.cpp` describes the keys."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from hearsim.traces.job import Group
from hearsim.traces.program import COLLECTIVES
from hearsim.traces.replay import Replay


class CallType(NamedTuple):
    name: str
    kind: str
    dtype: str | None
    op: str | None


@dataclass(frozen=True)
class Encoded:
    types: list[CallType]  # the scenario supplies a dtype or an op that is None
    keys: dict[str, Any]  # every key under `workload.trace` except `type`
    repeats: dict[tuple[str, str], int]  # by name and kind, the most that one rank makes
    collectives: int  # this count and the two below are sums over all ranks
    collective_bytes: int
    message_bytes: int


def _words(numbers: Iterable[int]) -> str:
    return " ".join(map(str, numbers))


def _ranks_and_communicators(replay: Replay) -> dict[str, list[str]]:
    programs = {program: number for number, program in enumerate(replay.job.programs)}
    groups: dict[Group, int] = {}
    ranks = []
    for number, rank in replay.job.ranks.items():
        numbers = [programs[rank.program]]
        for group, partner in rank.links:
            communicator = groups.setdefault(group, len(groups))
            numbers += communicator, group.ranks.index(number), max(partner, 0)
        ranks.append(_words(numbers))
    return {"rank": ranks, "communicator": [_words(group.ranks) for group in groups]}


@lru_cache(maxsize=4)
def encode(replay: Replay) -> Encoded:
    calls = replay.matched.calls
    copies = Counter(rank.program for rank in replay.job.ranks.values())
    repeats, made = Counter[tuple[str, str]](), Counter[int]()
    programs = []
    for program in replay.job.programs:
        column = replay.matched.call_columns[program]
        own = Counter[tuple[str, str]]()
        numbers, counts = np.unique(column, return_counts=True)
        for number, count in zip(numbers.tolist(), counts.tolist(), strict=True):
            own[calls[number].name, calls[number].kind] += count
            made[number] += count * copies[program]
        repeats |= own
        others = ("channel", "value", "blocks", "waits", "after")
        programs.append(
            {"call": _words(column.tolist())}
            | {name: _words(getattr(program, name)) for name in others}
        )
    types: dict[CallType, int] = {}
    table: list[int] = []
    for call in calls:
        call_type = CallType(call.name, call.kind, call.dtype, call.op)
        table += types.setdefault(call_type, len(types)), call.size_bytes, call.root
    collectives = [number for number in made if calls[number].kind in COLLECTIVES]
    return Encoded(
        list(types),
        {"calls": _words(table), "program": programs, **_ranks_and_communicators(replay)},
        dict(repeats),
        sum(made[number] for number in collectives),
        sum(made[number] * calls[number].size_bytes for number in collectives),
        sum(made[n] * calls[n].size_bytes for n in made if calls[n].kind == "send"),
    )
