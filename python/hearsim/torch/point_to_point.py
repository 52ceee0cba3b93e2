"""Sends and receives of tensors, whose size the receiver must check before Gloo gets it.

A message is a header and then a body. The headers for one peer go in order on one slot, and a
thread of the peer listens for them and matches them to its receives, as MPI does. The body has a
slot of its own, and moves once it is matched.
"""

import functools
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from datetime import timedelta
from typing import NamedTuple, Protocol

import numpy as np

from hearsim import _native
from hearsim.errors import RunError
from hearsim.host.arguments import Bytes
from hearsim.torch.agreement import CLAIM_BYTES, Claim, require_expected
from hearsim.torch.messages import Channel, Incoming
from hearsim.torch.tensors import Staged, describe
from hearsim.torch.threads import Outcome
from hearsim.torch.transport import USABLE_SLOTS, Transport

COLLECTIVE_SLOT, _HEADER_SLOT, _FIRST_BODY_SLOT = range(3)
_TAG_BYTES = 4
_UNTIL_GIVEN_UP = timedelta(days=3650)
"""A program may start a message long before it waits for it, and only that wait has a timeout."""


class Submit(Protocol):
    """Runs a task on a queue. Its result ends `outcome`, and an error ends the whole group."""

    def __call__(
        self,
        queue: Hashable,
        name: str,
        run: Callable[[], int | None],
        outcome: Outcome | None = None,
    ) -> None: ...


class _Header(NamedTuple):
    claim: Claim
    tag: int
    number: int  # of the messages that its sender has sent to this rank before


class _Receive(NamedTuple):
    staged: Staged
    peer: int | None  # None takes any rank's message
    tag: int
    name: str
    outcome: Outcome

    def takes(self, header: _Header) -> bool:
        return self.tag == header.tag and self.peer in (None, header.claim.rank)


def _at_least_a_byte(data: Bytes) -> Bytes:
    """So that even an empty send ends only once its receive has been matched."""
    return data if data.size else np.zeros(1, np.uint8)


class PointToPoint:
    def __init__(
        self,
        transport: Transport,
        key: _native.GroupKey,
        settings: _native.Settings,
        submit: Submit,
    ) -> None:
        self._rank, self._ranks, self._submit = transport.rank, transport.ranks, submit
        self._channel = functools.partial(Channel, transport, key, settings)
        self._headers = self._channel(_HEADER_SLOT)
        self._lock = threading.Lock()
        self._sent: defaultdict[int, int] = defaultdict(int)  # by peer
        self._posted: list[_Receive] = []
        self._unexpected: list[_Header] = []
        self._listening_to: set[int] = set()
        self._gone: set[int] = set()  # the peers whose connections have closed
        # Posting a receive writes to the peer. If that has left, its kernel answers with a reset,
        # and drops what it had still to deliver. So a header's receive is posted only while the
        # peer must stay: now, and before the header ahead of it is matched.
        self._peers = frozenset(range(self._ranks)) - {self._rank}
        self._next_headers = {peer: self._expect_header_from(peer) for peer in sorted(self._peers)}

    def close(self) -> None:
        """Lets go of Gloo's buffers, which keep its network thread running."""
        self._next_headers.clear()

    def send(self, staged: Staged, peer: int, tag: int, name: str, outcome: Outcome) -> None:
        claim = Claim.of(self._rank, describe(staged.tensor))
        header = np.concatenate([claim.pack(), np.array([tag], "<u4").view(np.uint8)])

        def send_header() -> None:
            self._headers.exchange([(peer, header)], [], _UNTIL_GIVEN_UP)

        def send_body(body: Channel) -> None:
            body.exchange([(peer, _at_least_a_byte(staged.read()))], [], _UNTIL_GIVEN_UP)

        with self._lock:
            body = self._channel_of_body(self._sent[peer])
            self._sent[peer] += 1
            self._submit(("headers to", peer), name, send_header)
            self._submit(("bodies to", peer, tag), name, lambda: send_body(body), outcome)

    def receive(
        self, staged: Staged, peer: int | None, tag: int, name: str, outcome: Outcome
    ) -> None:
        """From any rank if `peer` is None. `outcome` gets the sender."""
        receive = _Receive(staged, peer, tag, name, outcome)
        with self._lock:
            if header := next(filter(receive.takes, self._unexpected), None):
                self._unexpected.remove(header)
                self._receive_body(receive, header)
                return
            self._posted.append(receive)
            for source in self._sources_of(receive) - self._listening_to:
                self._listening_to.add(source)
                listen = functools.partial(self._listen_to, source)
                self._submit(("headers from", source), f"a message from rank {source}", listen)
            self._fail_if_no_sender_is_left(receive)

    def _sources_of(self, receive: _Receive) -> frozenset[int]:
        return self._peers if receive.peer is None else frozenset([receive.peer])

    def _channel_of_body(self, number: int) -> Channel:
        slot = _FIRST_BODY_SLOT + number % (USABLE_SLOTS - _FIRST_BODY_SLOT)
        return self._channel(slot, label=_FIRST_BODY_SLOT + number)

    def _listen_to(self, peer: int) -> None:
        """Until the connection closes, which is no fault unless a receive needs it."""
        for number, packed in enumerate(self._headers_from(peer)):
            tag = int(packed[CLAIM_BYTES:].view("<u4")[0])
            self._match(_Header(Claim.unpack(packed[:CLAIM_BYTES]), tag, number))
        with self._lock:
            self._gone.add(peer)
            for receive in self._posted:
                self._fail_if_no_sender_is_left(receive)

    def _expect_header_from(self, peer: int) -> Incoming:
        return self._headers.post_receive(np.empty(CLAIM_BYTES + _TAG_BYTES, np.uint8), peer)

    def _headers_from(self, peer: int) -> Iterator[Bytes]:
        while arrived := self._next_headers.pop(peer, None):
            try:
                self._headers.wait(arrived.work, _UNTIL_GIVEN_UP)
                self._next_headers[peer] = self._expect_header_from(peer)
            except RuntimeError:
                return
            self._headers.open(arrived)
            yield arrived.room

    def _match(self, header: _Header) -> None:
        with self._lock:
            for place, receive in enumerate(self._posted):
                if receive.takes(header):
                    self._receive_body(self._posted.pop(place), header)
                    return
            self._unexpected.append(header)

    def _fail_if_no_sender_is_left(self, receive: _Receive) -> None:
        def fail() -> None:
            raise RunError("no rank that could send it is still connected")

        if self._gone and self._sources_of(receive) <= self._gone:
            self._submit("failed receives", receive.name, fail, receive.outcome)

    def _receive_body(self, receive: _Receive, header: _Header) -> None:
        sender, staged = header.claim.rank, receive.staged

        def run() -> int:
            require_expected(header.claim, Claim.of(self._rank, describe(staged.tensor)))
            body = self._channel_of_body(header.number)
            body.exchange([], [(sender, _at_least_a_byte(staged.room()))], _UNTIL_GIVEN_UP)
            staged.write_back()
            return sender

        self._submit(("bodies from", sender, header.tag), receive.name, run, receive.outcome)
