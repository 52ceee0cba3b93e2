"""Agrees on a group's key through the store.

Rank 0 draws a secret and passes it down a tree, as in the shim. A store can outlive a worker, and
then still holds the entries of earlier exchanges. Only a parent's greeting has a fixed name, and
the parent overwrites it. Every other entry is named after the new public keys of its edge.
"""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

import torch.distributed as dist

from hearsim import _native
from hearsim._base.labels import printable
from hearsim.errors import AuthenticationError, InputError, RunError

_PROTOCOL = "hear-1"
"""Changes with the backend's messages, so that ranks of different builds never get one key."""

_SUCCESS, _FAILURE = b"+", b"-"
_LONGEST_PAUSE_S = 0.1


def _name_after(*greetings: bytes) -> str:
    return hashlib.sha256(b"".join(greetings)).hexdigest()[:32]


@dataclass
class _Edge:
    peer: int
    end: _native.KeyEdge
    their_greeting: bytes = b""
    name: str = ""  # known once both ends have greeted


class _Exchange:
    """Three waves pass along each edge: the handover down, an outcome up, and the verdict down.

    A rank that fails still takes part in them, so that no other has to wait for the timeout.
    """

    def __init__(
        self,
        store: dist.Store,
        settings: _native.Settings,
        group_name: str,
        rank: int,
        members: list[int],
        timeout: timedelta,
    ) -> None:
        self._store = dist.PrefixStore("hear-keys", store)
        self._settings, self._rank, self._members = settings, rank, members
        self._occasion = f"{_PROTOCOL} group {group_name}"
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout.total_seconds()
        self._failure: Exception | None = None
        self._outcome = _SUCCESS

    def run(self) -> _native.GroupKey:
        ranks = len(self._members)
        children = [self._edge_to(c) for c in _native.children_in_key_tree(self._rank, ranks)]
        for child in children:
            self._store.set(f"greeting for {child.peer}", child.end.greeting())

        parent = self._meet_parent() if self._rank > 0 else None
        handover = self._take_over(parent) if parent else _native.Handover.draw(self._settings)
        for child in children:
            self._hand_over(child, handover)

        for child in children:
            self._adopt(self._get(f"outcome {child.name}", child.peer))
        if parent:
            self._store.set(f"outcome {parent.name}", self._outcome)
            # Rank 0 often holds the store, which ends with it.
            with suppress(*([RuntimeError] if self._failure else [])):
                self._adopt(self._get(f"verdict {parent.name}", parent.peer))
        with suppress(*([RuntimeError] if self._failure else [])):
            for child in children:
                self._store.set(f"verdict {child.name}", self._outcome)

        if self._failure:
            raise self._failure
        assert handover is not None
        return _native.group_key(handover, self._settings, self._rank, ranks)

    def _edge_to(self, peer: int) -> _Edge:
        end = _native.KeyEdge(self._settings, self._occasion, self._members, self._rank, peer)
        return _Edge(peer, end)

    def _meet_parent(self) -> _Edge:
        """Answers each greeting that appears, until the parent responds to the answer."""
        parent = self._edge_to(_native.parent_in_key_tree(self._rank))
        pause_s = 0.001
        while True:
            greeting = self._get(f"greeting for {self._rank}", parent.peer)
            if greeting != parent.their_greeting:
                parent.their_greeting = greeting
                parent.name = _name_after(greeting, parent.end.greeting())
                self._store.set(f"answer {_name_after(greeting)}", parent.end.greeting())
            time.sleep(pause_s)
            if self._store.check([f"handover {parent.name}"]):
                return parent
            pause_s = min(pause_s * 1.5, _LONGEST_PAUSE_S)

    def _take_over(self, parent: _Edge) -> _native.Handover | None:
        entry = self._get(f"handover {parent.name}", parent.peer)
        self._adopt(entry)
        if self._failure:
            return None
        try:
            parent.end.meet(parent.their_greeting)
            return parent.end.open(entry[len(_SUCCESS) :])
        except (AuthenticationError, InputError) as error:
            self._fail(error)
            return None

    def _hand_over(self, child: _Edge, handover: _native.Handover | None) -> None:
        """The secret goes to one answer only, so no two processes get it as the same rank."""
        own_greeting = child.end.greeting()
        child.their_greeting = self._get(f"answer {_name_after(own_greeting)}", child.peer)
        child.name = _name_after(own_greeting, child.their_greeting)
        sealed = b""
        if handover is not None and not self._failure:
            try:
                child.end.meet(child.their_greeting)
                sealed = child.end.seal(handover)
            except (AuthenticationError, InputError) as error:
                self._fail(error)
        self._store.set(f"handover {child.name}", self._outcome + sealed)

    def _fail(self, error: Exception) -> None:
        self._failure = error
        self._outcome = _FAILURE + f"rank {self._rank} says: {error}".encode()

    def _adopt(self, outcome: bytes) -> None:
        """Outcomes are not authenticated. A forged one can stop the job, but gives nobody a key."""
        if not self._failure and not outcome.startswith(_SUCCESS):
            reason = printable(outcome[len(_FAILURE) : 1000].decode(errors="replace"))
            self._failure, self._outcome = RunError(f"the key exchange failed; {reason}"), outcome

    def _get(self, name: str, peer: int) -> bytes:
        left_s = self._deadline - time.monotonic()
        try:
            if left_s > 0:
                self._store.wait([name], timedelta(seconds=left_s + 0.01))
                return bytes(self._store.get(name))
        except RuntimeError as error:
            if time.monotonic() < self._deadline:
                raise self._failure or RunError(
                    f"the store failed in the key exchange with rank {peer}: {error}"
                ) from None
        raise self._failure or RunError(
            f"rank {peer} did not finish the key exchange within "
            f"{self._timeout.total_seconds():g} s; check that every rank has started, and that "
            'all use the backend "hear"'
        )


def exchange_keys(
    store: dist.Store,
    settings: _native.Settings,
    group_name: str,
    rank: int,
    members: list[int],
    timeout: timedelta,
) -> _native.GroupKey:
    """A new key. If any rank differs in its key file, job or shared settings, all of them raise."""
    return _Exchange(store, settings, group_name, rank, members, timeout).run()
