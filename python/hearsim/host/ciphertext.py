"""Labelled ciphertexts, and the key-free operation on them.

Labels catch mistakes. They are not authenticated: only `verify` and sealed rounds stop a forger.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from hearsim import _native
from hearsim.errors import InputError
from hearsim.host.arguments import Buffer, Bytes, readable, writable
from hearsim.host.plan import Plan

_MAGIC = b"HEAR\x01"
# Magic, round, plan, key, call, offset, count, then the start and stop of `ranks` and of `agreed`.
_HEADER = struct.Struct("<5sB2x16s16s3Q4I")


@dataclass(frozen=True, eq=False)
class Ciphertext:
    """Elements `offset` to `offset + count` of one round, combined over `ranks`."""

    plan: Plan
    key_id: bytes = field(repr=False)  # public; it tells keys apart
    call: int
    round: int
    offset: int
    count: int
    ranks: range
    agreed: range = field(repr=False)  # the contributors of the round before, or else all ranks
    data: Bytes = field(repr=False)  # what goes on the wire

    def __post_init__(self) -> None:
        ranks = self.ranks
        if not (
            isinstance(ranks, range)
            and ranks.step == 1
            and 0 <= ranks.start < ranks.stop <= self.plan.ranks
        ):
            raise InputError(f"ranks: they must be a run within range({self.plan.ranks})")
        size = self.plan.wire_bytes(self.round, self.count) * (len(ranks) if self.sealed else 1)
        if self.data.size != size and not self.merged:
            raise InputError(f"data: it has {self.data.size} bytes, but must have {size}")

    @property
    def sealed(self) -> bool:
        """Whether `data` is one sealed message for each of `ranks`, in order, or a merged one."""
        return self.plan.rounds[self.round].sealed

    @property
    def merged(self) -> bool:
        """Whether `data` is one sealed message for all of `ranks`, from `Call.merge`."""
        return self.sealed and self.data.size == merged_bytes(self.plan, self.round, self.count)

    def with_data(self, data: Buffer, ranks: range | None = None) -> "Ciphertext":
        """Label what your own reduction made of this ciphertext and those of `ranks`.

        `ranks` defaults to all, or to those of the round before. `data` is not copied.
        """
        ranks = self.agreed if ranks is None else ranks
        return replace(self, data=readable("data", data), ranks=ranks)

    def to_bytes(self) -> bytes:
        """The labels and the data, for `from_bytes`."""
        place = (self.call, self.offset, self.count)
        runs = (self.ranks.start, self.ranks.stop, self.agreed.start, self.agreed.stop)
        header = _HEADER.pack(_MAGIC, self.round, self.plan._id, self.key_id, *place, *runs)
        return b"".join((header, self.data.data))

    @classmethod
    def from_bytes(cls, plan: Plan, buffer: Buffer) -> "Ciphertext":
        """The inverse of `to_bytes`. The result shares the memory of `buffer`."""
        memory = readable("buffer", buffer)
        header, data = memory[: _HEADER.size].tobytes(), memory[_HEADER.size :]
        if len(header) < _HEADER.size or not header.startswith(_MAGIC):
            raise InputError("buffer: it does not come from Ciphertext.to_bytes")
        _, round, plan_id, key_id, call, offset, count, *runs = _HEADER.unpack(header)
        if plan_id != plan._id:
            raise InputError("plan: the ciphertext has another; give all ranks the same arguments")
        ranks, agreed = range(*runs[:2]), range(*runs[2:])
        return cls(plan, key_id, call, round, offset, count, ranks, agreed, data)

    def _labels(self) -> dict[str, object]:
        return {
            "plan": self.plan,
            "key": self.key_id,
            "call": self.call,
            "round": self.round,
            "range": (self.offset, self.count),
            "earlier round's contributors": self.agreed,
        }


def merged_bytes(plan: Plan, round: int, count: int) -> int:
    return _native.merger_bytes + plan.wire_bytes(round, count)


def in_rank_order(ciphertexts: Iterable[Ciphertext]) -> list[Ciphertext]:
    """Refuses ciphertexts that do not belong together, or whose ranks are not one run."""
    parts = list(ciphertexts)
    if not parts or not all(isinstance(part, Ciphertext) for part in parts):
        raise InputError("ciphertexts: give one or more Ciphertext objects")
    parts.sort(key=lambda part: part.ranks.start)
    for left, right in pairwise(parts):
        _require_neighbours(left, right)
    return parts


def combine(ciphertexts: Iterable[Ciphertext], *, out: Buffer | None = None) -> Ciphertext:
    """Do the network's part, without a key. The ciphertexts' ranks must join into one run.

    `out` may be the data of one of them. HFP floats are added pairwise. A sealed round is joined
    in rank order; `Call.merge` reduces it.
    """
    parts = in_rank_order(ciphertexts)
    if len(parts) > 1 and any(part.merged for part in parts):
        raise InputError("ciphertexts: a merged one cannot be joined to others; use Call.merge")
    first, ranks = parts[0], range(parts[0].ranks.start, parts[-1].ranks.stop)

    total = writable(out, sum(p.data.size for p in parts) if first.sealed else first.data.size)
    shared = [part for part in parts if np.may_share_memory(part.data, total)]
    base = shared[0] if shared else first
    if shared and (first.sealed or len(shared) > 1 or base.data.ctypes.data != total.ctypes.data):
        raise InputError("out: it overlaps an input; use a separate buffer")

    if first.sealed:
        np.concatenate([part.data for part in parts], out=total)
    elif len(parts) > 2 and first.plan.planes(first.round)[0].lane_op == "hfp_add":
        operands = [part.data for part in parts]
        first.plan._native.combine_all(first.round, first.count, operands, total)
    else:
        if not shared:
            total[:] = base.data
        for part in parts:
            if part is not base:
                first.plan._native.combine(first.round, first.count, total, part.data)
    return replace(first, ranks=ranks, data=total)


def _require_neighbours(left: Ciphertext, right: Ciphertext) -> None:
    theirs = right._labels()
    for label, value in left._labels().items():
        if value != theirs[label]:
            raise InputError(f"ciphertexts: they differ in their {label}")
    if left.ranks.stop > right.ranks.start:
        raise InputError(f"ciphertexts: rank {right.ranks.start} is in two of them")
    if left.ranks.stop < right.ranks.start:
        raise InputError(f"ciphertexts: rank {left.ranks.stop} is missing; ranks must be a run")
