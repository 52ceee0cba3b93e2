"""Checks that ranks make the same call, before any of its data is sent.

Gloo itself answers a mismatch with garbage, or by ending the process.
"""

import hashlib
import struct
from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from hearsim.errors import RunError
from hearsim.host.arguments import Bytes
from hearsim.torch.messages import Channel

_LONGEST_TEXT = 108
_PACKED = struct.Struct(f"<16sI{_LONGEST_TEXT}s")
CLAIM_BYTES = _PACKED.size


class DisagreementError(RunError):
    """The ranks made different calls, and every one of them knows."""


class Claim(NamedTuple):
    """What one rank says of a call. The digest is compared, and the text is for error messages."""

    digest: bytes
    rank: int
    text: str

    @classmethod
    def of(cls, rank: int, description: str) -> "Claim":
        digest = hashlib.sha256(description.encode()).digest()[:16]
        is_long = len(description) > _LONGEST_TEXT
        return cls(
            digest, rank, description[: _LONGEST_TEXT - 3] + "..." if is_long else description
        )

    @classmethod
    def unpack(cls, packed: Bytes) -> "Claim":
        digest, rank, text = _PACKED.unpack(packed.data)
        return cls(digest, rank, text.rstrip(b"\0").decode())

    def pack(self) -> Bytes:
        return np.frombuffer(_PACKED.pack(self.digest, self.rank, self.text.encode()), np.uint8)


def require_same_call(channel: Channel, description: str, timeout: timedelta | None = None) -> None:
    """A barrier after which all ranks raise, or none does.

    In log P steps, every rank learns the least and the greatest of all claims.
    """
    rank, ranks = channel.rank, channel.ranks
    own = least = greatest = Claim.of(rank, description)
    theirs = np.empty((2, CLAIM_BYTES), np.uint8)
    for level in range((ranks - 1).bit_length()):
        distance = 1 << level
        ours = np.concatenate([least.pack(), greatest.pack()])
        sends = [((rank + distance) % ranks, ours)]
        channel.exchange(sends, [((rank - distance) % ranks, theirs.reshape(-1))], timeout)
        least = min(least, Claim.unpack(theirs[0]))
        greatest = max(greatest, Claim.unpack(theirs[1]))
    if least.digest != greatest.digest:
        other = greatest if least.digest == own.digest else least
        raise DisagreementError(
            f"ranks disagree: rank {rank} called {own.text}, and rank {other.rank} {other.text}; "
            "all ranks must make the same calls in the same order"
        )


def require_expected(sent: Claim, expected: Claim) -> None:
    if sent.digest != expected.digest:
        raise RunError(
            f"ranks disagree: rank {sent.rank} sends {sent.text}, and rank {expected.rank} "
            f"expects {expected.text}"
        )


def require_matching_blocks(
    channel: Channel, sent: Mapping[int, str], expected: Mapping[int, str]
) -> None:
    """In an all-to-all, only its two ends know a block. Both maps give a description by peer."""
    theirs = {peer: np.empty(CLAIM_BYTES, np.uint8) for peer in expected}
    ours = [(peer, Claim.of(channel.rank, text).pack()) for peer, text in sent.items()]
    channel.exchange(ours, list(theirs.items()))
    for peer, text in expected.items():
        require_expected(Claim.unpack(theirs[peer]), Claim.of(channel.rank, text))
