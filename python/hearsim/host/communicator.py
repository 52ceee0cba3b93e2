"""One rank's key, and the two ways to make one."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hearsim import _native
from hearsim.errors import InputError
from hearsim.host.arguments import (
    Array,
    Buffer,
    Bytes,
    Values,
    integer,
    rank_number,
    readable,
    through_dlpack,
    writable,
)
from hearsim.host.call import Call, Keyed
from hearsim.host.plan import Plan
from hearsim.host.streams import OpeningStream, SealingStream


class Communicator(Keyed):
    """One of `ranks` ranks in separate processes. Gather every rank's `nonce`, then `connect`."""

    def __init__(self, rank: int, ranks: int) -> None:
        self._native = _native.Member.make(rank_number("rank", rank), rank_number("ranks", ranks))

    @property
    def rank(self) -> int:
        return self._native.rank

    @property
    def ranks(self) -> int:
        return self._native.ranks

    @property
    def nonce(self) -> bytes:
        """Random and public. It makes the key new, even if the secret is old."""
        return self._native.nonce()

    def connect(self, secret: Buffer, nonces: Iterable[bytes]) -> None:
        """Derive the key, once, from 16 or more secret random bytes and nonces in rank order."""
        joined = b"".join(readable("nonces", nonce).tobytes() for nonce in nonces)
        self._native.connect(readable("secret", secret), readable("nonces", joined))

    def start(self, plan: Plan) -> Call:
        """Start the next call. All ranks must start theirs in one order."""
        if not isinstance(plan, Plan):
            raise InputError(f"plan: it must be a Plan, not {type(plan).__name__}")
        return Call(self._native, plan)

    def seal(
        self, message: Buffer, receiver: int, *, tag: int = 0, out: Buffer | None = None
    ) -> Bytes:
        """Seal the next message to `receiver` under `tag`."""
        source = readable("message", message)
        sealed = writable(out, _native.sealed_size(source.size))
        self._native.seal(rank_number("receiver", receiver), integer("tag", tag), source, sealed)
        return sealed

    def open(
        self, sealed: Buffer, sender: int, *, tag: int = 0, out: Buffer | None = None
    ) -> Bytes:
        """Open the next message from `sender` under `tag`.

        A message that fails authentication still uses up its sequence number.
        """
        source = readable("sealed", sealed)
        message = writable(out, _native.room_to_open(source.size))
        self._native.open(rank_number("sender", sender), integer("tag", tag), source, message)
        return message

    def begin_sealing(self, receiver: int, *, tag: int = 0) -> SealingStream:
        """Like `seal`, a segment at a time, for a message longer than SEGMENT_BYTES."""
        header = writable(None, _native.header_bytes)
        peer = rank_number("receiver", receiver)
        stream = self._native.stream_to(peer, integer("tag", tag), header)
        return SealingStream(stream, header.tobytes())

    def begin_opening(self, header: Buffer, sender: int, *, tag: int = 0) -> OpeningStream:
        """Like `open`, a segment at a time, for a message longer than SEGMENT_BYTES."""
        peer, source = rank_number("sender", sender), readable("header", header)
        return OpeningStream(self._native.stream_from(peer, integer("tag", tag), source))

    def __repr__(self) -> str:
        return f"<Communicator rank {self.rank} of {self.ranks}>"


def local_communicators(ranks: int) -> list[Communicator]:
    """Every rank of a new random key, for ranks in one process."""
    communicators = []
    for member in _native.Member.local(rank_number("ranks", ranks)):
        communicator = Communicator.__new__(Communicator)
        communicator._native = member
        communicators.append(communicator)
    return communicators


def allreduce(arrays: Sequence[Values] | Values, **options: Any) -> Array:
    """Reduce one array per rank in this process, under a new key. `options` are `Plan`'s."""
    rows = through_dlpack("arrays", arrays)
    inputs = [np.asanyarray(through_dlpack("arrays", row)) for row in rows]
    if not inputs:
        raise InputError("arrays: give one for each rank")
    plan = Plan(inputs[0].dtype, inputs[0].shape, len(inputs), **options)
    calls = [communicator.start(plan) for communicator in local_communicators(plan.ranks)]
    while True:
        sent = [call.encrypt(array) for call, array in zip(calls, inputs, strict=True)]
        total = calls[0].merge(sent)
        if (result := calls[0].decrypt(total)) is not None:
            return result
        for call in calls[1:]:
            call.decrypt(total)
