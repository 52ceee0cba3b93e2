"""Sealed messages of agreed sizes between the ranks of a group."""

import itertools
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple, TypeAlias

import numpy as np
import torch.distributed as dist

from hearsim import _native
from hearsim.host.arguments import Bytes
from hearsim.torch.transport import Transport

Envelope: TypeAlias = tuple[int, int, int, int]
"""Sender, receiver, the channel's label and a sequence number: authenticated, and not sent."""

Message: TypeAlias = tuple[int, Bytes]
"""A peer, and the bytes to send to it or the room for those from it."""

_EXTRA_IN_FLIGHT = 3
"""Added to HEAR_MPOOL_SIZE, since Gloo works on two blocks at once and needs a third ready."""


class Incoming(NamedTuple):
    work: dist.Work
    envelope: Envelope
    sealed: Bytes
    room: Bytes


class Channel:
    """The messages on one slot. One thread at a time may use each peer and direction.

    A long message goes in chunks, a few of which are in flight while the next is sealed.
    """

    def __init__(
        self,
        transport: Transport,
        key: _native.GroupKey,
        settings: _native.Settings,
        slot: int,
        label: int | None = None,
    ) -> None:
        """Slots can be used again, so no two channels of a pair of ranks may have one `label`."""
        self.rank, self.ranks = transport.rank, transport.ranks
        self.window = settings.blocks_in_flight + _EXTRA_IN_FLIGHT
        self._transport, self._key, self._slot = transport, key, slot
        self._label = slot if label is None else label
        self._chunk_bytes = settings.block_bytes
        self._sequences: Counter[tuple[int, int]] = Counter()

    def chunks(self, data: Bytes) -> Iterator[Bytes]:
        step = self._chunk_bytes
        return (data[first : first + step] for first in range(0, data.size, step))

    def _next_envelope(self, sender: int, receiver: int) -> Envelope:
        sequence = self._sequences[sender, receiver]
        self._sequences[sender, receiver] = sequence + 1
        return sender, receiver, self._label, sequence

    def seal(self, chunk: Bytes, receiver: int) -> Bytes:
        """`receiver` may be `_native.every_rank`, if all the others will open the chunk."""
        sealed = np.empty(_native.sealed_size(chunk.size), np.uint8)
        self._key.seal(self._next_envelope(self.rank, receiver), chunk, sealed)
        return sealed

    def post_send(self, sealed: Bytes, peer: int) -> dist.Work:
        return self._transport.send(sealed, peer, self._slot)

    def post_receive(self, room: Bytes, peer: int, sealed_by: int | None = None) -> Incoming:
        """`sealed_by` names the rank that sealed the chunk for every rank, if one did."""
        if sealed_by is None:
            envelope = self._next_envelope(peer, self.rank)
        else:
            envelope = self._next_envelope(sealed_by, _native.every_rank)
        sealed = np.empty(_native.sealed_size(room.size), np.uint8)
        return Incoming(self._transport.receive(sealed, peer, self._slot), envelope, sealed, room)

    def wait(self, work: dist.Work, timeout: timedelta | None = None) -> None:
        work.wait(timeout or self._transport.timeout)

    def open(self, arrived: Incoming) -> None:
        self._key.open(arrived.envelope, arrived.sealed, arrived.room)

    def exchange(
        self,
        sends: Sequence[Message],
        receives: Sequence[Message],
        timeout: timedelta | None = None,
    ) -> None:
        """Sends and receives all these at once. Those of one peer match in the order given."""
        in_flight: deque[tuple[list[Incoming], list[dist.Work]]] = deque()

        def finish_oldest() -> None:
            incoming, outgoing = in_flight.popleft()
            for each in incoming:
                self.wait(each.work, timeout)
                self.open(each)
            for work in outgoing:
                self.wait(work, timeout)

        rounds = itertools.zip_longest(self._in_step(sends), self._in_step(receives), fillvalue=())
        for chunks, rooms in rounds:
            incoming = [self.post_receive(room, peer) for peer, room in rooms]
            outgoing = [self.post_send(self.seal(chunk, peer), peer) for peer, chunk in chunks]
            in_flight.append((incoming, outgoing))
            if len(in_flight) == self.window:
                finish_oldest()
        while in_flight:
            finish_oldest()

    def _in_step(self, messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
        """The first chunk of every message, then the second, and so on."""
        step = self._chunk_bytes
        for first in range(0, max((data.size for _, data in messages), default=0), step):
            yield [
                (peer, data[first : first + step]) for peer, data in messages if data.size > first
            ]
