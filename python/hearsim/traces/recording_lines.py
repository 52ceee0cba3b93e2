"""Turning the lines of one rank's recording into its operations. docs/recording.md lists them."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from hearsim import _native
from hearsim.errors import InputError
from hearsim.traces.program import RankTrace

MAX_LISTED_MEMBERS = 2**22
"""The most members of all of a file's communicators. Equally spaced ranks do not count."""

_MATCHED = re.compile(rb"^matched (\d{1,18}) (\d{1,9}) (\d{1,10}) \d+\r?$", re.MULTILINE)
_RUN = re.compile(rb"(\d{1,9})(?:-(\d{1,9})(?:/([1-9]\d{0,8}))?)?")
_PS_PER_NS = 1000
_MAX_TAG = 2**31 - 1  # MPI's; the blocks of collectives take the tags above it
_SPIN_NS = 2000  # a loop that spends less than this between two polls does nothing else
_AS_MESSAGES = ("gather", "scatter", "all-gather", "all-to-all", "broadcast", "neighbours")

_OMISSIONS = {
    b"unprotected": "One-sided, partitioned and collective I/O calls count as computation; the "
    "data that they move is left out.",
    b"other-job": "Calls on communicators that reach another job are left out.",
    b"intercommunicator": "Reductions on intercommunicators are left out.",
    b"concurrent": "Several threads of a rank were inside MPI at once. Their calls run as one "
    "program, and what one computed while another was inside MPI is left out.",
}

Words = Sequence[bytes]


class RecordedRank(RankTrace):
    """A rank's trace, with what `recorded_job` needs to join the ranks of a recording."""

    def __init__(self, job: str, rank: int, world_size: int) -> None:
        super().__init__(rank, world_size)
        self.job = job
        self.clock: list[tuple[int, int]] = []  # a time in ps, and the count of operations by then
        self.is_cut_short = False


class _Communicator(NamedTuple):
    number: int  # in the trace
    size: int
    own: int  # the recorded rank's index among the members
    first_peer: int  # the member that the program calls rank 0


def _number(word: bytes) -> int:
    if not word.isdigit() or len(word) > 18:
        raise ValueError
    return int(word)


def _one_of(word: bytes, known: Sequence[str]) -> str:
    return known[known.index(word.decode())]


class LineReader:
    """Each handler takes the words of one kind of line. Bad ones raise ValueError or KeyError."""

    def __init__(self, trace: RecordedRank, data: bytes) -> None:
        self.trace = trace
        self.notes: dict[str, None] = {}
        self.polling_ps = 0  # what counts as computation
        # A receive is placed where it was posted, and a later line says what it matched.
        self._matches = {int(m[1]): (int(m[2]), int(m[3])) for m in _MATCHED.finditer(data)}
        self._has_threads = b"\nomitted concurrent " in data
        self._communicators: list[_Communicator] = []
        self._listed_members = 0
        self._compute_ps = 0
        self._started = 0
        self._pending: dict[int, list[int]] = {}  # the trace's operations, by the file's
        self._probed: set[tuple[int, int, int]] = set()
        self.handlers: dict[bytes, Callable[[Words], None]] = {
            b"communicator": self._communicator,
            b"compute": self._compute,
            b"clock": self._clock,
            b"polls": self._polls,
            b"wait": self._wait,
            b"send": self._send,
            b"ssend": self._synchronous_send,
            b"bsend": self._buffered_send,
            b"receive": self._receive,
            b"matched": self._matched,
            b"cancelled": self._cancelled,
            b"probe": self._probe,
            b"barrier": partial(self._barrier, "barrier"),
            b"constructor": self._constructor,
            b"allreduce": self._allreduce,
            b"scan": partial(self._scan, "scan"),
            b"exscan": partial(self._scan, "exscan"),
            b"reduce": self._reduce,
            b"reduce-scatter": self._reduce_scatter,
            b"broadcast": self._broadcast,
            b"all-gather": self._all_gather,
            b"all-to-all": self._all_to_all,
            b"blocks": self._blocks,
            b"omitted": self._omitted,
        }

    def end_computation(self) -> None:
        if self._compute_ps:
            self.trace.compute(self._compute_ps)
            self._compute_ps = 0

    def _note(self, sentence: str) -> None:
        self.notes[sentence] = None

    def _on(self, word: bytes) -> _Communicator:
        if (number := _number(word)) >= len(self._communicators):
            raise ValueError
        return self._communicators[number]

    def _start(self, operations: list[int]) -> None:
        self._started += 1
        if operations:
            self._pending[self._started] = operations

    def _members(self, word: bytes) -> Sequence[int]:
        runs = []
        for run in word.split(b","):
            if not (parts := _RUN.fullmatch(run)):
                raise ValueError
            runs.append(range(int(parts[1]), int(parts[2] or parts[1]) + 1, int(parts[3] or 1)))
        if len(runs) == 1:
            return runs[0]
        self._listed_members += sum(map(len, runs))
        if self._listed_members > MAX_LISTED_MEMBERS:
            raise InputError(f"its communicators list over {MAX_LISTED_MEMBERS:,} members")
        return [rank for run in runs for rank in run]

    def _communicator(self, words: Words) -> None:
        name, first_peer, listed = words
        members = self._members(listed)
        number = self.trace.communicator(name.decode(), members)
        own = members.index(self.trace.rank)
        self._communicators.append(_Communicator(number, len(members), own, _number(first_peer)))

    def _compute(self, words: Words) -> None:
        (time_ns,) = words
        self._compute_ps += _number(time_ns) * _PS_PER_NS

    def _clock(self, words: Words) -> None:
        (time_ns,) = words
        self.trace.recorded_ps = _number(time_ns) * _PS_PER_NS
        self.trace.clock.append((self.trace.recorded_ps, len(self.trace)))

    def _polls(self, words: Words) -> None:
        *numbers, ending = words
        count, between_ns, library_ns = map(_number, numbers)
        if _one_of(ending, ("awaited", "passing")) == "awaited" and between_ns < count * _SPIN_NS:
            return  # a busy wait, which lasts as long as the simulated network makes it
        time_ps = (between_ns + library_ns) * _PS_PER_NS
        self._compute_ps += time_ps
        self.polling_ps += time_ps
        self._note(
            "Tests and probes that found nothing between pieces of work count as computation, "
            "and what they found later is awaited where they found it."
        )

    def _wait(self, words: Words) -> None:
        numbers = list(map(_number, words))
        if not numbers or not 0 < min(numbers) <= max(numbers) <= self._started:
            raise ValueError
        operations = [each for number in numbers for each in self._pending.pop(number, ())]
        if not operations:
            return
        self.end_computation()
        if (last := len(self.trace) - 1) in operations:
            self.trace.blocks[last] = True
            operations.remove(last)
        if operations:
            self.trace.wait(operations)

    def _partner(self, on: _Communicator, peer: int, tag: int) -> int | None:
        """The partner's index among the members, or None if the rank sends to itself."""
        if on.first_peer + peer >= on.size or tag > _MAX_TAG:
            raise ValueError
        if on.first_peer + peer == on.own:
            self._note("Messages from a rank to itself are left out.")
            return None
        self.end_computation()
        return on.first_peer + peer

    def _sending(self, words: Words) -> list[int]:
        communicator, *numbers = words
        on, (peer, tag, size_bytes) = self._on(communicator), map(_number, numbers)
        if (partner := self._partner(on, peer, tag)) is None:
            return []
        return [self.trace.send(on.number, partner, tag, size_bytes, blocks=False)]

    def _send(self, words: Words) -> None:
        self._start(self._sending(words))

    def _synchronous_send(self, words: Words) -> None:
        self._note("Synchronous sends run as standard ones.")
        self._send(words)

    def _buffered_send(self, words: Words) -> None:
        """A buffered send completes at once, so a wait for it does not wait for the message."""
        self._sending(words)
        self._start([])

    def _receive(self, words: Words) -> None:
        (communicator,) = words
        on, operations = self._on(communicator), []
        if match := self._matches.get(self._started + 1):
            peer, tag = match
            if (on.number, peer, tag) in self._probed:
                self._probed.remove((on.number, peer, tag))
            elif (partner := self._partner(on, peer, tag)) is not None:
                operations.append(self.trace.receive(on.number, partner, tag, blocks=False))
        self._start(operations)

    def _matched(self, words: Words) -> None:
        receive, _, _, _ = map(_number, words)
        if receive not in self._matches or receive > self._started:
            raise ValueError

    def _cancelled(self, words: Words) -> None:
        (receive,) = map(_number, words)
        if receive in self._matches or receive > self._started:
            raise ValueError

    def _probe(self, words: Words) -> None:
        """The probe receives the message, in place of the next receive that matches it."""
        communicator, *numbers = words
        on, (peer, tag, _) = self._on(communicator), map(_number, numbers)
        if (on.number, peer, tag) in self._probed:
            return
        if (partner := self._partner(on, peer, tag)) is not None:
            self._probed.add((on.number, peer, tag))
            self.trace.receive(on.number, partner, tag, name="probe")
            self._note("A probe waits for all of its message, and the receive after it for none.")

    def _collective(
        self,
        kind: str,
        on: _Communicator,
        size_bytes: int,
        *,
        name: str | None = None,
        dtype: str | None = None,
        op: str | None = None,
        root: int = 0,
    ) -> None:
        """A collective without data, or with one member, reaches no other rank and is left out."""
        if size_bytes == 0 or on.size == 1:
            self._start([])
            return
        self.end_computation()
        operation = self.trace.collective(
            kind, on.number, size_bytes, dtype=dtype, op=op, root=root, name=name, blocks=False
        )
        # In the simulator, even a rank that only sends in a collective waits for the other ranks.
        # With the calls of its other threads, that could cause a deadlock that the job never had.
        only_sends = kind == ("broadcast" if on.own == root else "reduce")
        self._start([] if only_sends and self._has_threads else [operation])

    def _barrier(self, name: str, words: Words) -> None:
        (communicator,) = words
        self._collective("allreduce", self._on(communicator), 4, name=name, dtype="int32", op="sum")

    def _constructor(self, words: Words) -> None:
        self._note("Making a communicator runs as a barrier on its parent.")
        self._barrier("new communicator", words)

    def _reduction(self, kind: str, words: Words, name: str | None = None, root: int = 0) -> None:
        communicator, count, dtype_word, op_word = words
        dtype = _one_of(dtype_word, list(_native.dtypes))
        op = _one_of(op_word, (*_native.ops, "other"))
        if op == "other":
            op = "max"
            self._note(
                "Reductions of a type or an operation that the simulator lacks, such as "
                "MPI_MAXLOC or the program's own, run as a maximum of as many bytes."
            )
        size_bytes = _number(count) * _native.dtypes[dtype]
        on = self._on(communicator)
        self._collective(kind, on, size_bytes, name=name, dtype=dtype, op=op, root=root)

    def _allreduce(self, words: Words) -> None:
        self._reduction("allreduce", words)

    def _scan(self, name: str, words: Words) -> None:
        self._note("Scans run as allreduces.")
        self._reduction("allreduce", words, name)

    def _reduce(self, words: Words) -> None:
        *others, root = words
        self._reduction("reduce", others, root=_number(root))

    def _reduce_scatter(self, words: Words) -> None:
        *others, own_count = words
        self._reduction("reduce-scatter", others)
        if _number(own_count) * self._on(words[0]).size != _number(words[1]):
            self._note("A reduce-scatter with uneven blocks runs with their mean size.")

    def _broadcast(self, words: Words) -> None:
        communicator, size_bytes, root = words
        on = self._on(communicator)
        self._collective("broadcast", on, _number(size_bytes), root=_number(root))

    def _all_gather(self, words: Words) -> None:
        communicator, block_bytes = words
        self._collective("all-gather", self._on(communicator), _number(block_bytes))

    def _all_to_all(self, words: Words) -> None:
        communicator, block_bytes = words
        on = self._on(communicator)
        self._collective("all-to-all", on, _number(block_bytes) * on.size)

    def _blocks(self, words: Words) -> None:
        communicator, call, *listed = words
        on, name, operations = self._on(communicator), _one_of(call, _AS_MESSAGES), []
        for first in range(0, len(listed), 4):
            direction, *numbers = listed[first : first + 4]
            peer, tag, size_bytes = map(_number, numbers)
            if (partner := self._partner(on, peer, tag)) is None:
                continue
            address = on.number, partner, _MAX_TAG + 1 + tag
            if _one_of(direction, ("to", "from")) == "to":
                operations.append(self.trace.send(*address, size_bytes, name=name, blocks=False))
            else:
                operations.append(self.trace.receive(*address, name=name, blocks=False))
        self._start(operations)
        self._note(
            "Gathers, scatters, neighbourhood collectives and those with uneven blocks or on "
            "intercommunicators run as one message for each block, with its true size."
        )

    def _omitted(self, words: Words) -> None:
        what, count = words
        _number(count)
        if what == b"later":
            self.trace.is_cut_short = True
        else:
            self._note(_OMISSIONS[what])
