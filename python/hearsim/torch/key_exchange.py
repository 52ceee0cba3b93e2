"""Agrees on a group's key through the store.

Rank 0 draws a secret and passes it down a tree, as in the shim. A store can outlive a worker, and
then still holds the entries of earlier exchanges. Only a parent's greeting has a fixed name, and
the parent overwrites it. Every other entry is named after the new greetings of its edge.
"""

import hashlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import NoReturn

import torch.distributed as dist

from hearsim import _native
from hearsim._base.labels import printable
from hearsim.errors import AuthenticationError, InputError, RunError

_PROTOCOL = "hear-1"
"""Changes with the backend's messages, so that ranks of different builds never get one key."""

# An entry is one of these two, then its content or the reason for the failure.
_SUCCESS, _FAILURE = b"+", b"-"
_NOT_YET = b"?"  # lets a rank poll an entry, since a store need not have `check`
_LONGEST_REASON = 1000
_SALT_BYTES = 16  # they precede a greeting, so that even one that reports a failure is new
_LONGEST_PAUSE_S = 0.1
_TIME_TO_TELL_S = 10


def _name_after(*greetings: bytes) -> str:
    return hashlib.sha256(b"".join(greetings)).hexdigest()[:32]


@dataclass
class _Edge:
    peer: int
    end: _native.KeyEdge | None  # a rank that failed before the exchange has none
    own_greeting: bytes
    their_greeting: bytes = b""
    name: str = ""  # known once both ends have greeted


class KeyExchange:
    """Three messages cross each edge: the sealed secret down, the subtree's outcome up, and the
    whole group's outcome, the verdict, down.

    A rank that fails still sends and receives all three, so that no rank waits for the timeout.
    """

    def __init__(self, store: dist.Store, rank: int, ranks: int, timeout: timedelta) -> None:
        self._store = dist.PrefixStore("hear-keys", store)
        self._rank, self._ranks, self._timeout = rank, ranks, timeout
        self._deadline = time.monotonic() + timeout.total_seconds()
        self._failure: Exception | None = None
        self._outcome = _SUCCESS

    def agree(self, settings: _native.Settings, group: str, members: list[int]) -> _native.GroupKey:
        """A new key. If a rank differs in its key file, job or shared settings, all ranks raise."""
        occasion = f"{_PROTOCOL} group {group}"
        handover = self._run(
            lambda peer: _native.KeyEdge(settings, occasion, members, self._rank, peer),
            _native.Handover.draw(settings) if self._rank == 0 else None,
        )
        assert handover is not None
        return _native.group_key(handover, settings, self._rank, self._ranks)

    def decline(self, error: InputError) -> NoReturn:
        """Tells the other ranks why this one cannot join, and raises that."""
        self._fail(error)
        self._run(lambda _: None, None)
        raise error

    def _run(
        self, end_to: Callable[[int], _native.KeyEdge | None], handover: _native.Handover | None
    ) -> _native.Handover | None:
        def edge_to(peer: int) -> _Edge:
            end = end_to(peer)
            greeting = os.urandom(_SALT_BYTES) + self._outcome + (end.greeting() if end else b"")
            return _Edge(peer, end, greeting)

        children = list(map(edge_to, _native.children_in_key_tree(self._rank, self._ranks)))
        parent = edge_to(_native.parent_in_key_tree(self._rank)) if self._rank > 0 else None
        try:
            for child in children:
                self._store.set(f"greeting for {child.peer}", child.own_greeting)
            if parent:
                self._answer(parent)
                handover = self._take_over(parent)
            for child in children:
                self._hand_over(child, handover)
            self._agree_on_outcome(parent, children)
        except RuntimeError as error:
            self._failure = self._failure or RunError(f"the key exchange failed: {error}")
        if self._failure:
            raise self._failure
        return handover

    def _answer(self, parent: _Edge) -> None:
        """Answers each greeting that appears, until the parent responds to the answer."""
        pause_s = 0.001
        while True:
            greeting = self._get(f"greeting for {self._rank}", parent.peer)
            if greeting != parent.their_greeting:
                parent.their_greeting = greeting
                parent.name = _name_after(greeting, parent.own_greeting)
                self._store.set(f"handover {parent.name}", _NOT_YET)
                self._store.set(f"answer {_name_after(greeting)}", parent.own_greeting)
            time.sleep(pause_s)
            if self._get(f"handover {parent.name}", parent.peer) != _NOT_YET:
                return
            pause_s = min(pause_s * 1.5, _LONGEST_PAUSE_S)

    def _take_over(self, parent: _Edge) -> _native.Handover | None:
        sealed = self._content_of(self._get(f"handover {parent.name}", parent.peer))
        try:
            return end.open(sealed) if (end := self._met(parent)) else None
        except (AuthenticationError, InputError) as error:
            self._fail(error)
            return None

    def _hand_over(self, child: _Edge, handover: _native.Handover | None) -> None:
        """The secret goes to one answer only, so no two processes get it as the same rank."""
        child.their_greeting = self._get(f"answer {_name_after(child.own_greeting)}", child.peer)
        child.name = _name_after(child.own_greeting, child.their_greeting)
        end = self._met(child)
        sealed = end.seal(handover) if end and handover else b""
        self._store.set(f"handover {child.name}", self._outcome + sealed)

    def _met(self, edge: _Edge) -> _native.KeyEdge | None:
        """This rank's end, with the edge's key, unless some rank has failed."""
        greeting = self._content_of(edge.their_greeting[_SALT_BYTES:])
        if self._failure or not edge.end:
            return None
        try:
            edge.end.meet(greeting)
        except (AuthenticationError, InputError) as error:
            self._fail(error)
            return None
        return edge.end

    def _agree_on_outcome(self, parent: _Edge | None, children: list[_Edge]) -> None:
        for child in children:
            self._content_of(self._get(f"outcome {child.name}", child.peer))
        if parent:
            self._store.set(f"outcome {parent.name}", self._outcome)
            self._content_of(self._get(f"verdict {parent.name}", parent.peer))
        for child in children:
            self._store.set(f"verdict {child.name}", self._outcome)
        if self._failure:
            # Rank 0 often holds the store, and must keep it until all have read the reason.
            self._deadline = min(self._deadline, time.monotonic() + _TIME_TO_TELL_S)
            for child in children:
                self._get(f"told {child.name}", child.peer)
            if parent:
                self._store.set(f"told {parent.name}", _SUCCESS)

    def _fail(self, error: Exception) -> None:
        self._failure = error
        reason = f"rank {self._rank} says: {error}"
        if key_file := os.environ.get("HEAR_KEY_FILE"):  # by mistake, it may be the key itself
            reason = reason.replace(f"HEAR_KEY_FILE: {key_file}", "HEAR_KEY_FILE")
        self._outcome = _FAILURE + reason.encode(errors="replace")

    def _content_of(self, entry: bytes) -> bytes:
        """Adopts a failure that the entry reports. A forged report can only stop the job."""
        if not self._failure and not entry.startswith(_SUCCESS):
            reason = printable(entry[len(_FAILURE) : _LONGEST_REASON].decode(errors="replace"))
            self._failure, self._outcome = RunError(f"the key exchange failed: {reason}"), entry
        return entry[len(_SUCCESS) :]

    def _get(self, name: str, peer: int) -> bytes:
        left_s = self._deadline - time.monotonic()
        try:
            if left_s > 0:
                self._store.wait([name], timedelta(seconds=left_s + 0.01))
                return bytes(self._store.get(name))
        except RuntimeError:
            if time.monotonic() < self._deadline:
                raise
        raise RunError(
            f"rank {peer} did not take part within {self._timeout.total_seconds():g} s; check "
            'that every rank has started, and that all use the backend "hear"'
        )
