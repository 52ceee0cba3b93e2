"""Sends and receives of tensors whose size the receiver must check first.

A message is a header on the slot of its tag, and then a body on a second slot. Messages to one
peer under one tag go one at a time, and Gloo ends a send only once its receive is posted. So a
header is taken before the next one leaves, even if receives from any rank compete for them.
"""

from datetime import timedelta

import numpy as np

from hearsim import _native
from hearsim.host.arguments import Bytes
from hearsim.torch.agreement import CLAIM_BYTES, Claim, require_expected
from hearsim.torch.messages import Channel, Incoming
from hearsim.torch.transport import USABLE_SLOTS, Transport

COLLECTIVE_SLOT = 0
_TAG_CLASSES = (USABLE_SLOTS - 1) // 2
_UNTIL_GIVEN_UP = timedelta(days=3650)
"""A program may post a receive long before it waits for it, and only that wait has a timeout."""


def tag_class(tag: int) -> int:
    """Tags of one class share their slots, and their messages keep their order."""
    return tag % _TAG_CLASSES


class PointToPoint:
    """The caller runs the sends to one peer, and the receives from one, in order within a class."""

    def __init__(
        self, transport: Transport, key: _native.GroupKey, settings: _native.Settings
    ) -> None:
        self._transport, self._key, self._settings = transport, key, settings
        self._channels: dict[int, Channel] = {}

    def send(self, data: Bytes, description: str, peer: int, tag: int) -> None:
        headers, bodies = self._channels_for(tag)
        claim = Claim.of(headers.rank, f"{description} with tag {tag}")
        headers.exchange([(peer, claim.pack())], [], _UNTIL_GIVEN_UP)
        bodies.exchange([(peer, data if data.size else np.zeros(1, np.uint8))], [])

    def receive(self, room: Bytes, description: str, peer: int | None, tag: int) -> int:
        """From any rank if `peer` is None. Returns the sender."""
        headers, bodies = self._channels_for(tag)
        sealed = np.empty(_native.sealed_size(CLAIM_BYTES), np.uint8)
        work = self._transport.receive(sealed, peer, headers.slot)
        work.wait(_UNTIL_GIVEN_UP)
        sender: int = work._source_rank() if peer is None else peer
        header = np.empty(CLAIM_BYTES, np.uint8)
        headers.open(Incoming(work, headers.next_envelope(sender, headers.rank), sealed, header))
        require_expected(
            Claim.unpack(header), Claim.of(headers.rank, f"{description} with tag {tag}")
        )
        bodies.exchange([], [(sender, room if room.size else np.empty(1, np.uint8))])
        return sender

    def _channels_for(self, tag: int) -> tuple[Channel, Channel]:
        first_slot = COLLECTIVE_SLOT + 1 + 2 * tag_class(tag)
        return self._channel(first_slot), self._channel(first_slot + 1)

    def _channel(self, slot: int) -> Channel:
        new = Channel(self._transport, self._key, self._settings, slot)
        return self._channels.setdefault(slot, new)
