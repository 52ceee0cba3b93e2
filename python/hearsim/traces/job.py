"""The ranks of one job: which recorded program each runs, and with whom."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby, islice
from typing import NamedTuple

from hearsim._base.labels import printable
from hearsim.errors import InputError, located
from hearsim.traces.program import NO_PARTNER, WORLD, Members, RankTrace, as_members

_RUNS_SHOWN = 4


class Group(NamedTuple):
    """A communicator whose members are known."""

    name: str
    ranks: Members

    def __str__(self) -> str:
        return f'communicator "{printable(self.name)}" ({show_ranks(self.ranks)})'


class Link(NamedTuple):
    """What one of a program's channels stands for on one rank."""

    group: Group
    partner: int  # a member, or NO_PARTNER for collectives


class Rank(NamedTuple):
    program: RankTrace
    links: tuple[Link, ...]  # by channel


@dataclass(frozen=True)
class Job:
    size: int
    ranks: dict[int, Rank]  # in rising order; all of them, once the missing ones are filled in
    notes: tuple[str, ...] = ()

    @property
    def programs(self) -> list[RankTrace]:
        return list(dict.fromkeys(rank.program for rank in self.ranks.values()))


def show_ranks(ranks: Iterable[int]) -> str:
    """As in "ranks 0-3, 8"."""
    runs = (
        [rank for _, rank in run]
        for _, run in groupby(enumerate(ranks), key=lambda pair: pair[1] - pair[0])
    )
    first = list(islice(runs, _RUNS_SHOWN + 1))
    words = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in first]
    noun = "rank" if list(map(len, first)) == [1] else "ranks"
    return f"{noun} {', '.join(words[:_RUNS_SHOWN])}{', ...' if len(words) > _RUNS_SHOWN else ''}"


def stated_size(traces: Mapping[int, RankTrace]) -> int | None:
    """The number of ranks, if any file says it."""
    sizes = {trace.world_size: trace.file_name for trace in traces.values() if trace.world_size}
    if len(sizes) > 1:
        both = " and ".join(f"{size:,} ranks ({name})" for size, name in islice(sizes.items(), 2))
        raise InputError(f"the files are of runs with {both}; name those of one run")
    return next(iter(sizes), None)


def least_size(traces: Mapping[int, RankTrace]) -> int:
    """The fewest ranks that hold every rank that the files name."""
    highest = max(traces)
    for trace in traces.values():
        communicators = list(trace.communicators)
        for communicator, partner in trace.channels:
            if communicators[communicator].ranks is None:
                highest = max(highest, partner)
        for _, ranks in communicators:
            if ranks:
                highest = max(highest, ranks[-1] if isinstance(ranks, range) else max(ranks))
    return highest + 1


def _unlisted_groups(traces: Mapping[int, RankTrace], size: int) -> dict[str, Group]:
    """The communicators that the files name without their members."""
    users = defaultdict(list)
    for rank, trace in traces.items():
        for name, ranks in trace.communicators:
            if ranks is None:
                users[name].append(rank)
    groups = {}
    for name, ranks_using in users.items():
        if name == WORLD.name or len(ranks_using) == len(traces):
            groups[name] = Group(name, range(size))
        elif len(traces) == size:
            groups[name] = Group(name, as_members(ranks_using))
        else:
            raise InputError(
                f'the files do not list the members of communicator "{printable(name)}"; '
                f"give the files of all {size:,} ranks"
            )
    return groups


def _linked(rank: int, trace: RankTrace, unlisted: Mapping[str, Group]) -> Rank:
    groups = [
        unlisted[name] if ranks is None else Group(name, ranks)
        for name, ranks in trace.communicators
    ]
    for number in {channel.communicator for channel in trace.channels}:
        if rank not in groups[number].ranks:
            raise InputError(f"rank {rank} uses {groups[number]}, and is no member of it")
    links = tuple(Link(groups[number], partner) for number, partner in trace.channels)
    for group, partner in links:
        if partner != NO_PARTNER and partner >= len(group.ranks):
            raise InputError(f"rank {rank} exchanges messages with member {partner} of {group}")
    return Rank(trace, links)


def job_of_traces(traces: Mapping[int, RankTrace], size: int) -> Job:
    """The ranks that have a file, in a job of `size` ranks."""
    if (least := least_size(traces)) > size:
        raise InputError(f"it names rank {least - 1:,}, and the job has {size:,} ranks")
    unlisted = _unlisted_groups(traces, size)
    ranks = {}
    for rank, trace in traces.items():
        with located(trace.file_name):
            ranks[rank] = _linked(rank, trace, unlisted)
    if not unlisted.keys() - {WORLD.name}:
        return Job(size, ranks)
    taken = "the ranks that use it" if len(traces) == size else "all ranks"
    return Job(
        size, ranks, (f"Where the trace lists no members, a group was taken to be {taken}.",)
    )
