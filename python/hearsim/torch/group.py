"""One rank's part in a group: its key, its connections, and the calls under way."""

import concurrent.futures
import os
import threading
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

import torch
import torch.distributed as dist

from hearsim.errors import AuthenticationError, InputError, PadReuseError, RunError
from hearsim.torch.agreement import DisagreementError, require_same_call
from hearsim.torch.job import Job
from hearsim.torch.key_exchange import KeyExchange
from hearsim.torch.messages import Channel
from hearsim.torch.point_to_point import COLLECTIVE_SLOT, PointToPoint
from hearsim.torch.recording import Line, Operation
from hearsim.torch.tensors import Staged, describe
from hearsim.torch.threads import Outcome, Threads
from hearsim.torch.transport import Transport
from hearsim.torch.work import CollectiveWork, MessageWork, Work

_COLLECTIVES = "collectives"
_GRACE_S = 2.0
"""How long the end of a group waits for messages that nobody has waited for."""


class Collective(NamedTuple):
    """A call whose arguments have been checked."""

    description: str  # equal on all ranks if they make the same call
    run: Callable[[], None]
    outputs: Sequence[Staged] = ()
    lines: Sequence[Line] = ()  # for a recording


class Group:
    """Collectives run one after another. Once any call has failed, all later ones do."""

    def __init__(
        self,
        job: Job,
        store: dist.Store,
        name: str,
        rank: int,
        members: list[int],
        timeout: timedelta,
    ) -> None:
        self.job, self.rank, self.ranks = job, rank, len(members)
        self.name, self._members = name, members
        self._process = os.getpid()
        self.key = KeyExchange(store, rank, self.ranks, timeout).agree(job.settings, name, members)
        self.public_name = self.key.name().hex()[:16]
        # Under a name of its own, Gloo cannot find the addresses of an earlier attempt.
        own_store = dist.PrefixStore(f"hear-{self.public_name}", store)
        self.transport = Transport(own_store, rank, self.ranks, timeout)
        self.channel = Channel(self.transport, self.key, job.settings, COLLECTIVE_SLOT)
        self._messages = PointToPoint(self.transport, self.key, job.settings, self._submit)
        self._threads = Threads()
        self._lock = threading.RLock()
        self._failure: BaseException | None = None
        self._open_messages: set[Outcome] = set()
        self._number_in_recording: int | None = None

    @property
    def failure(self) -> BaseException | None:
        return self._failure

    @property
    def is_in_forked_child(self) -> bool:
        return os.getpid() != self._process

    def require_rank(self, name: str, rank: int) -> None:
        if not 0 <= rank < self.ranks:
            raise InputError(f"{name}: {rank} is not one of this group's {self.ranks} ranks")

    def start(self, parts: Sequence[Collective], timeout: timedelta | None = None) -> Work:
        """One call, of several parts if it is coalesced. `timeout` is for the ranks to arrive."""
        description = "; ".join(part.description for part in parts)
        outputs = [output for part in parts for output in part.outputs]

        def run() -> None:
            require_same_call(self.channel, description, timeout)
            for part in parts:
                part.run()
            for output in outputs:
                output.write_back()

        self._require_own_process()
        with self._lock:  # so that the recording has the order in which the calls run
            recorded = self._record([line for part in parts for line in part.lines])
            work = CollectiveWork([output.tensor for output in outputs], recorded, self._threads)
            self._submit(_COLLECTIVES, description, run, work.outcome)
        return work

    def send(self, tensor: torch.Tensor, peer: int, tag: int) -> Work:
        self._require_address(peer, tag)
        staged, name = Staged(tensor), f"send of {describe(tensor)} to rank {peer}"
        self.job.tally.count("point_to_point", tensor.nbytes)
        work = self._new_message(name, [], self._record([Line("send", [peer, tag, tensor.nbytes])]))
        self._messages.send(staged, peer, tag, name, work.outcome)
        return work

    def receive(self, tensor: torch.Tensor, peer: int | None, tag: int) -> Work:
        """From any rank if `peer` is None."""
        self._require_address(peer, tag)
        source = "any rank" if peer is None else f"rank {peer}"
        staged, name = Staged(tensor), f"recv of {describe(tensor)} from {source}"
        if recorded := self._record([Line("receive")]):
            recorded.expects(tag, tensor.nbytes)
        work = self._new_message(name, [tensor], recorded)
        self._messages.receive(staged, peer, tag, name, work.outcome)
        return work

    def fail(self, error: BaseException) -> None:
        """Ends every call under way with an error, here and on the other ranks."""
        with self._lock:
            if self._failure is not None:
                return
            self._failure = error
            open_messages = list(self._open_messages)
        # Ranks that are about to learn of a disagreement should not lose their connections first.
        if not isinstance(error, DisagreementError):
            self.transport.abort()
        for outcome in open_messages:
            with suppress(concurrent.futures.InvalidStateError):
                outcome.set_exception(error)

    def finish_calls(self, timeout_s: float | None) -> None:
        if not self._threads.wait_for(_COLLECTIVES, timeout_s):
            self.fail(RunError("the group was destroyed with calls under way"))
        with self._lock:
            open_messages = list(self._open_messages)
        concurrent.futures.wait(open_messages, _GRACE_S)

    def close(self) -> None:
        """Calls that are still under way fail."""
        if self.is_in_forked_child:  # the connections are the parent's
            return
        self.fail(RunError("the group has been destroyed"))
        self.transport.abort()
        self._threads.stop(_GRACE_S)
        self._messages.close()
        self.transport.close()

    def _require_own_process(self) -> None:
        if self.is_in_forked_child:
            raise PadReuseError(
                "a forked child would repeat its parent's pads; make the call in the parent"
            )

    def _require_address(self, peer: int | None, tag: int) -> None:
        self._require_own_process()
        if peer is not None:
            self.require_rank("peer", peer)
        if peer == self.rank or self.ranks == 1:
            raise InputError("peer: a rank cannot send to itself; copy the tensor")
        if not 0 <= tag < 2**31:
            raise InputError(f"tag: it must be from 0 to {2**31 - 1}, not {tag}")

    def _record(self, lines: Sequence[Line]) -> Operation | None:
        if not (recorder := self.job.recorder) or not lines:
            return None
        with self._lock:
            if self._number_in_recording is None:
                self._number_in_recording = recorder.add_communicator(
                    self.public_name, self._members
                )
            return recorder.start(self._number_in_recording, lines)

    def _new_message(
        self, name: str, outputs: list[torch.Tensor], recorded: Operation | None
    ) -> Work:
        def give_up(timeout_s: float) -> None:
            self.fail(RunError(f"{name} was not answered within {timeout_s:g} s"))

        work = MessageWork(outputs, recorded, self.transport.timeout, give_up)
        with self._lock:
            if self._failure is not None:
                work.outcome.set_exception(self._refusal_of(name))
            self._open_messages.add(work.outcome)
            work.outcome.add_done_callback(self._forget_message)
        return work

    def _forget_message(self, outcome: Outcome) -> None:
        with self._lock:
            self._open_messages.discard(outcome)

    def _submit(
        self,
        queue: Hashable,
        name: str,
        run: Callable[[], int | None],
        outcome: Outcome | None = None,
    ) -> None:
        ended = outcome or Outcome()

        def task() -> None:
            # `fail` may have ended a message's outcome already.
            with suppress(concurrent.futures.InvalidStateError):
                if self._failure is not None:
                    ended.set_exception(self._refusal_of(name))
                    return
                try:
                    result = run()
                except BaseException as error:
                    self.fail(self._explained(name, error))
                    ended.set_exception(self._failure)
                else:
                    ended.set_result(result)

        self._threads.submit(queue, task)

    def _refusal_of(self, name: str) -> Exception:
        kind = AuthenticationError if isinstance(self._failure, AuthenticationError) else RunError
        return kind(f"{name} cannot run: {self._failure}")

    def _explained(self, name: str, error: BaseException) -> BaseException:
        if isinstance(error, DisagreementError):
            return error
        if isinstance(error, AuthenticationError | InputError | PadReuseError | RunError):
            return type(error)(f"{name}: {error}")
        explained = RunError(f"{name} failed on rank {self.rank}: {error}")
        explained.__cause__ = error
        return explained
