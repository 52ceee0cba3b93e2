"""One rank's recorded program, in a form that belongs to no file format.

A reader makes a `RankTrace`, declares its communicators and adds its operations in the order in
which the rank issued them:

    trace = RankTrace(rank=1, world_size=4)
    world = trace.communicator("world", range(4))
    halo = trace.receive(world, source=0, tag=7, blocks=False)
    trace.send(world, destination=2, tag=7, size_bytes=4096)
    trace.compute(5_000_000)
    trace.wait([halo])
    trace.collective("allreduce", world, 8, dtype="float64", op="max")

Each such method returns the operation's index. An operation starts when the program has reached it
and those in its `after` have finished. The program goes on at once unless the operation `blocks`.
So a stream is a chain of operations that do not block, each after the one before.

Collectives run in their order on each communicator. Messages match by communicator, source and
tag, in their order. A send finishes when its data has left. Partners and roots are members: places
in the communicator, as in MPI. Time that the rank spent waiting for others is no computation.
"""

from array import array
from collections.abc import Collection, Sequence
from typing import NamedTuple

from hearsim.errors import InputError

MAX_OPERATIONS = 8_000_000
"""The most operations in all the files of a trace together."""
MAX_RANKS = 2**20
_MAX_TIME_PS = 2**60
_MAX_BYTES = 2**50
_MAX_TAG = 2**32 - 1

REDUCTIONS = ("allreduce", "reduce", "reduce-scatter")
COLLECTIVES = (*REDUCTIONS, "broadcast", "all-gather", "all-to-all")
NO_PARTNER = -1

Members = range | tuple[int, ...]
"""The rank of each member. Ranks at rising, equal distances are always a range."""


class Communicator(NamedTuple):
    """Ranks mean the same communicator if both its name and its members are equal."""

    name: str
    ranks: Members | None  # None if the file does not say; then those that use this name


WORLD = Communicator("all ranks", None)
"""All ranks, however many, for a file that does not know their number."""


class Call(NamedTuple):
    """What operations have in common. A result has one row for each name and kind."""

    kind: str  # one of COLLECTIVES, or compute, wait, send or receive
    name: str
    size_bytes: int = 0
    dtype: str | None = None
    op: str | None = None
    root: int = 0


class Channel(NamedTuple):
    communicator: int  # its place in RankTrace.communicators
    partner: int  # NO_PARTNER for collectives


def as_members(ranks: Sequence[int]) -> Members:
    if not 0 < len(ranks) <= MAX_RANKS:
        raise InputError(f"a communicator must have 1 to {MAX_RANKS:,} members")
    stride = ranks[1] - ranks[0] if len(ranks) > 1 else 1
    regular = range(ranks[0], ranks[-1] + 1, max(stride, 1))
    if not (ranks == regular or tuple(ranks) == tuple(regular[: len(ranks) + 1])):
        if len(set(ranks)) < len(ranks):
            raise InputError("a communicator lists a rank twice")
        _require_within(min(ranks), MAX_RANKS - 1, "a member's rank")
        _require_within(max(ranks), MAX_RANKS - 1, "a member's rank")
        return tuple(ranks)
    _require_within(regular[0], MAX_RANKS - 1, "a member's rank")
    _require_within(regular[-1], MAX_RANKS - 1, "a member's rank")
    return regular


def _require_within(value: int, most: int, what: str) -> None:
    if not 0 <= value <= most:
        raise InputError(f"{what} is {value}, and must lie between 0 and {most:,}")


class RankTrace:
    """The operations are columns of numbers, about 40 bytes for each."""

    def __init__(self, rank: int | None = None, world_size: int | None = None) -> None:
        """Without a `rank`, the last number in the file's name is taken."""
        _require_within(rank or 0, MAX_RANKS - 1, "its rank")
        _require_within(world_size or 0, MAX_RANKS, "its number of ranks")
        self.rank = rank
        self.world_size = world_size
        self.file_name = ""  # `readers` sets it
        self.file_contents = ""  # a sentence in the format's own terms, shown for the first rank
        self.recorded_ps: int | None = None  # how long the program took when it was recorded
        self.notes: list[str] = []  # whole sentences on what was approximated or left out
        self.communicators: dict[Communicator, int] = {}
        self.calls: dict[Call, int] = {}
        self.channels: dict[Channel, int] = {}
        self.call = array("q")
        self.channel = array("q")  # or a computation's processor
        self.value = array("q")  # a computation's picoseconds, or a message's tag
        self.blocks = array("b")
        self.waits = array("q")  # how many entries of `after` are this operation's
        self.after = array("q")

    def __len__(self) -> int:
        return len(self.call)

    def communicator(self, name: str, ranks: Sequence[int] | None) -> int:
        """The number by which operations refer to it. Two with equal members need two names."""
        communicator = Communicator(name, None if ranks is None else as_members(ranks))
        return self.communicators.setdefault(communicator, len(self.communicators))

    def compute(
        self,
        time_ps: int,
        *,
        name: str = "compute",
        processor: int = 0,
        blocks: bool = True,
        after: Collection[int] = (),
    ) -> int:
        """Computations on one `processor`, from 1 to 8, run one at a time as they get ready."""
        _require_within(time_ps, _MAX_TIME_PS, "a computation's time in picoseconds")
        return self._add(Call("compute", name), processor, time_ps, blocks, after)

    def wait(self, after: Collection[int], *, name: str = "wait", blocks: bool = True) -> int:
        """A wait that does not block only joins operations, so that others can depend on all."""
        return self._add(Call("wait", name), 0, 0, blocks, after)

    def collective(
        self,
        kind: str,
        communicator: int,
        size_bytes: int,
        *,
        dtype: str | None = None,
        op: str | None = None,
        root: int = 0,
        name: str | None = None,
        blocks: bool = True,
        after: Collection[int] = (),
    ) -> int:
        """`size_bytes` is what one rank contributes, and in a broadcast what each gets.

        That is the whole vector of a reduce-scatter, the rank's own block of an all-gather, and
        its blocks for all members of an all-to-all. Where the sizes of the last two differ between
        members, the mean is taken. `dtype` and `op` are the scenario's names, and count only in
        reductions; unset, they are `allreduce.dtype` and `allreduce.op`.
        """
        _require_within(size_bytes, _MAX_BYTES, f"the size of a {kind} in bytes")
        _require_within(root, MAX_RANKS - 1, "a root")
        if kind not in REDUCTIONS:
            dtype = op = None
        call = Call(kind, name or kind, size_bytes, dtype, op, root)
        return self._add(call, self._channel(communicator, NO_PARTNER), 0, blocks, after)

    def barrier(
        self, communicator: int, *, blocks: bool = True, after: Collection[int] = ()
    ) -> int:
        """An allreduce of one integer."""
        call = Call("allreduce", "barrier", 4, "int32", "sum")
        return self._add(call, self._channel(communicator, NO_PARTNER), 0, blocks, after)

    def send(
        self,
        communicator: int,
        destination: int,
        tag: int,
        size_bytes: int,
        *,
        name: str = "send",
        blocks: bool = True,
        after: Collection[int] = (),
    ) -> int:
        _require_within(size_bytes, _MAX_BYTES, "the size of a message in bytes")
        call = Call("send", name, size_bytes)
        return self._add_message(call, communicator, destination, tag, blocks, after)

    def receive(
        self,
        communicator: int,
        source: int,
        tag: int,
        *,
        name: str = "receive",
        blocks: bool = True,
        after: Collection[int] = (),
    ) -> int:
        """Its size is that of the matching send. There are no wildcards: give what it matched."""
        return self._add_message(Call("receive", name), communicator, source, tag, blocks, after)

    def _channel(self, communicator: int, partner: int) -> int:
        return self.channels.setdefault(Channel(communicator, partner), len(self.channels))

    def _add_message(
        self,
        call: Call,
        communicator: int,
        partner: int,
        tag: int,
        blocks: bool,
        after: Collection[int],
    ) -> int:
        _require_within(partner, MAX_RANKS - 1, "a message's partner")
        _require_within(tag, _MAX_TAG, "a message's tag")
        return self._add(call, self._channel(communicator, partner), tag, blocks, after)

    def _add(
        self, call: Call, channel: int, value: int, blocks: bool, after: Collection[int]
    ) -> int:
        index = len(self.call)
        if index == MAX_OPERATIONS:
            raise InputError(f"it has over {MAX_OPERATIONS:,} operations; record a shorter run")
        if after and not 0 <= min(after) <= max(after) < index:
            raise InputError(f"its operation {index + 1:,} waits for one that is not before it")
        self.call.append(self.calls.setdefault(call, len(self.calls)))
        self.channel.append(channel)
        self.value.append(value)
        self.blocks.append(blocks)
        self.waits.append(len(after))
        self.after.extend(after)
        return index
