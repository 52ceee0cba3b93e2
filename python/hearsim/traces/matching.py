"""Checking that every call of a whole job has matching calls, and making their sizes agree."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearsim.errors import InputError
from hearsim.traces.job import Group, Job
from hearsim.traces.program import COLLECTIVES, NO_PARTNER, Call, RankTrace

Column = NDArray[np.int64]

_MAY_BE_UNEVEN = ("all-to-all", "all-gather")
_LOCAL, _COLLECTIVE, _SEND, _RECEIVE = range(4)
_TRAFFIC = {"send": _SEND, "receive": _RECEIVE} | dict.fromkeys(COLLECTIVES, _COLLECTIVE)
_NONE: Column = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Matched:
    calls: list[Call]
    call_columns: dict[RankTrace, Column]  # each operation's place in `calls`
    notes: list[str]


class _Endpoint(NamedTuple):
    """A program's collectives, sends or receives on one of its channels."""

    program: RankTrace
    channel: int | None  # None if the program has no such channel
    traffic: int


def _describe(call: Call) -> str:
    words = [call.name, f"of {call.size_bytes:,} B", call.dtype, call.op]
    return " ".join(filter(None, [*words, f"with root {call.root}" * bool(call.root)]))


class _Matcher:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.calls: list[Call] = []
        self.columns: dict[RankTrace, Column] = {}
        self.took_means = False
        self._numbers: dict[Call, int] = {}
        self._operations: dict[_Endpoint, Column] = {}
        self._sized_receives: set[_Endpoint] = set()
        for program in job.programs:
            self._index(program)

    def _number(self, call: Call) -> int:
        if call not in self._numbers:
            self._numbers[call] = len(self.calls)
            self.calls.append(call)
        return self._numbers[call]

    def _index(self, program: RankTrace) -> None:
        """Sort each endpoint's operations by tag and then by program order, as they match."""
        own = np.array(program.call, np.int64)
        self.columns[program] = np.array(list(map(self._number, program.calls)), np.int64)[own]
        traffic = np.array([_TRAFFIC.get(call.kind, _LOCAL) for call in program.calls], np.int64)[
            own
        ]
        places = np.flatnonzero(traffic)
        ends = (np.array(program.channel, np.int64) * 4 + traffic)[places]
        order = np.lexsort((np.array(program.value, np.int64)[places], ends))
        codes, firsts = np.unique(ends[order], return_index=True)
        for code, part in zip(codes.tolist(), np.split(places[order], firsts)[1:], strict=True):
            self._operations[_Endpoint(program, *divmod(code, 4))] = part

    def _of(self, end: _Endpoint) -> Column:
        return self._operations.get(end, _NONE)

    def _calls_of(self, end: _Endpoint) -> Column:
        return self.columns[end.program][self._of(end)]

    def match(self) -> None:
        channels = {
            number: {link: channel for channel, link in enumerate(rank.links)}
            for number, rank in self.job.ranks.items()
        }

        def end(rank: int, group: Group, partner: int, traffic: int) -> _Endpoint:
            channel = channels[rank].get((group, partner))  # type: ignore[call-overload]
            return _Endpoint(self.job.ranks[rank].program, channel, traffic)

        groups: dict[Group, list[_Endpoint]] = {}
        messages: dict[tuple[_Endpoint, _Endpoint], tuple[int, int]] = {}  # a sender and a receiver
        for number, rank in self.job.ranks.items():
            for group, partner in rank.links:
                if partner != NO_PARTNER:
                    own = number, group, partner
                    other = group.ranks[partner], group, group.ranks.index(number)
                    for sender, receiver in ((own, other), (other, own)):
                        ends = end(*sender, _SEND), end(*receiver, _RECEIVE)
                        messages.setdefault(ends, (sender[0], receiver[0]))
                elif group not in groups:
                    groups[group] = [end(r, group, NO_PARTNER, _COLLECTIVE) for r in group.ranks]
        for group, members in groups.items():
            self._require_same_collectives(group, members)
        for connected in _connected_sets(list(groups.values())):
            self._unify_calls(connected)
        for (sends, receives), ranks in messages.items():
            self._match_messages(sends, receives, *ranks)

    def _require_same_collectives(self, group: Group, members: Sequence[_Endpoint]) -> None:
        def compared_part(number: int) -> Call:
            call = self.calls[number]
            size_bytes = 0 if call.kind in _MAY_BE_UNEVEN else call.size_bytes
            return call._replace(name="", size_bytes=size_bytes)

        def call_of(rank: int, end: _Endpoint, place: int) -> str:
            if place >= len(self._of(end)):
                return f"rank {rank} makes none"
            call = _describe(self.calls[self._calls_of(end)[place]])
            return f"rank {rank} makes {call} in its operation {self._of(end)[place] + 1:,}"

        first = self._calls_of(members[0])
        for end, rank in dict(zip(members[::-1], group.ranks[::-1], strict=True)).items():
            own = self._calls_of(end)
            common = min(len(first), len(own))
            unequal = np.flatnonzero(first[:common] != own[:common]).tolist()
            place = next(
                (i for i in unequal if compared_part(first[i]) != compared_part(own[i])), common
            )
            if place < max(len(first), len(own)):
                raise InputError(
                    f"the ranks differ in collective {place + 1:,} on {group}: "
                    f"{call_of(group.ranks[0], members[0], place)}, "
                    f"and {call_of(rank, end, place)}"
                )
        for number in np.unique(first).tolist():
            if (call := self.calls[number]).root >= len(group.ranks):
                raise InputError(f"{group} has no member {call.root}, the root of a {call.kind}")

    def _unify_calls(self, ends: Sequence[_Endpoint]) -> None:
        """Give matching calls the same name, and the mean of their sizes."""
        table = np.array([self._calls_of(end) for end in ends])
        for place in np.flatnonzero((table != table[0]).any(axis=0)).tolist():
            sizes = [self.calls[number].size_bytes for number in table[:, place].tolist()]
            self.took_means |= len(set(sizes)) > 1
            mean = self.calls[table[0, place]]._replace(size_bytes=-(-sum(sizes) // len(sizes)))
            table[0, place] = self._number(mean)
        for end in ends:
            self.columns[end.program][self._of(end)] = table[0]

    def _match_messages(
        self, sends: _Endpoint, receives: _Endpoint, sender: int, receiver: int
    ) -> None:
        sent, received = (
            np.frombuffer(end.program.value, np.int64)[self._of(end)] for end in (sends, receives)
        )
        if not np.array_equal(sent, received):
            common = min(len(sent), len(received))
            place = int(np.append(sent[:common] != received[:common], True).argmax())
            if place == len(received) or (place < len(sent) and sent[place] < received[place]):
                raise InputError(
                    f"rank {sender} sends a message with tag {sent[place]} in its operation "
                    f"{self._of(sends)[place] + 1:,}, which rank {receiver} never receives"
                )
            raise InputError(
                f"rank {receiver} waits for a message with tag {received[place]} in its operation "
                f"{self._of(receives)[place] + 1:,}, which rank {sender} never sends"
            )
        before = self._calls_of(receives)
        known = len(self.calls)
        pairs, places = np.unique(before * known + self._calls_of(sends), return_inverse=True)
        sized = [
            self._number(self.calls[own]._replace(size_bytes=self.calls[send].size_bytes))
            for own, send in (divmod(pair, known) for pair in pairs.tolist())
        ]
        after = np.array(sized, np.int64)[places]
        if receives in self._sized_receives and not np.array_equal(before, after):
            raise InputError(
                f"rank {receiver} would get messages of other sizes from rank {sender} than the "
                "rank whose program it runs"
            )
        self._sized_receives.add(receives)
        self.columns[receives.program][self._of(receives)] = after


def _connected_sets(groups: Sequence[Sequence[_Endpoint]]) -> Iterator[list[_Endpoint]]:
    """The connected sets of endpoints that take part in the same collectives.

    Ranks that run the same program share endpoints, which connects their groups.
    """
    groups_of = defaultdict(list)
    for number, members in enumerate(groups):
        for end in dict.fromkeys(members):
            groups_of[end].append(number)
    visited = set()
    while groups_of:
        ends = [next(reversed(groups_of))]
        waiting = groups_of.pop(ends[0])
        while waiting:
            if (number := waiting.pop()) in visited:
                continue
            visited.add(number)
            for end in groups[number]:
                if end in groups_of:
                    ends.append(end)
                    waiting += groups_of.pop(end)
        yield ends


def match_calls(job: Job) -> Matched:
    """Raises InputError, naming the rank and the operation, for a call without its counterpart."""
    matcher = _Matcher(job)
    matcher.match()
    note = (
        "Where ranks brought different amounts to an all-to-all or all-gather, each had the mean."
    )
    return Matched(matcher.calls, matcher.columns, [note] if matcher.took_means else [])
