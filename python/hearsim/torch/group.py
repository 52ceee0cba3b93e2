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

from hearsim import _native
from hearsim.errors import AuthenticationError, InputError, PadReuseError, RunError
from hearsim.torch.agreement import DisagreementError, require_same_call
from hearsim.torch.job import Job
from hearsim.torch.key_exchange import exchange_keys
from hearsim.torch.messages import Channel
from hearsim.torch.point_to_point import COLLECTIVE_SLOT, PointToPoint, tag_class
from hearsim.torch.recording import Line, Operation
from hearsim.torch.tensors import Staged, describe
from hearsim.torch.threads import Threads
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
        self._members = members
        self._process = os.getpid()
        self.key: _native.GroupKey = exchange_keys(
            store, job.settings, name, rank, members, timeout
        )
        self.public_name = self.key.name().hex()[:16]
        # Under a name of its own, Gloo cannot find the addresses of an earlier attempt.
        own_store = dist.PrefixStore(f"hear-{self.public_name}", store)
        self.transport = Transport(own_store, rank, self.ranks, timeout)
        self.channel = Channel(self.transport, self.key, job.settings, COLLECTIVE_SLOT)
        self._messages = PointToPoint(self.transport, self.key, job.settings)
        self._threads = Threads()
        self._lock = threading.RLock()
        self._failure: BaseException | None = None
        self._open_messages: set[concurrent.futures.Future[int | None]] = set()
        self._number_in_recording: int | None = None

    @property
    def is_usable(self) -> bool:
        return self._failure is None and os.getpid() == self._process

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
            self._submit(_COLLECTIVES, work, description, run)
        return work

    def send(self, tensor: torch.Tensor, peer: int, tag: int) -> Work:
        self._require_address(peer, tag)
        staged, description = Staged(tensor), describe(tensor)
        self.job.tally.count("point_to_point", tensor.nbytes)
        return self._start_message(
            ("send", peer, tag_class(tag)),
            f"send of {description} to rank {peer}",
            [],
            self._record([Line("send", [peer, tag, tensor.nbytes])]),
            lambda: self._messages.send(staged.read(), description, peer, tag),
        )

    def receive(self, tensor: torch.Tensor, peer: int | None, tag: int) -> Work:
        """From any rank if `peer` is None."""
        self._require_address(peer, tag)
        staged, description = Staged(tensor), describe(tensor)
        recorded = self._record([Line("receive")])

        def run() -> int:
            sender = self._messages.receive(staged.room(), description, peer, tag)
            staged.write_back()
            if recorded:
                recorded.matched(sender, tag, tensor.nbytes)
            return sender

        source = "any rank" if peer is None else f"rank {peer}"
        queue = ("receive", peer, tag_class(tag))
        name = f"recv of {description} from {source}"
        return self._start_message(queue, name, [tensor], recorded, run)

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

    def finish_calls(self) -> None:
        self._threads.wait_for(_COLLECTIVES)
        with self._lock:
            open_messages = list(self._open_messages)
        concurrent.futures.wait(open_messages, _GRACE_S)

    def close(self, *, abandons_calls: bool) -> None:
        if os.getpid() != self._process:  # the connections are the parent's
            return
        with self._lock:
            must_abort = abandons_calls or bool(self._open_messages) or self._failure is not None
            if not must_abort:
                self._failure = RunError("the group has been destroyed")
        if must_abort:
            self.fail(RunError("the group has been destroyed"))
            self.transport.abort()
        self._threads.stop(_GRACE_S)
        self.transport.close()

    def _require_own_process(self) -> None:
        if os.getpid() != self._process:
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

    def _start_message(
        self,
        queue: Hashable,
        name: str,
        outputs: list[torch.Tensor],
        recorded: Operation | None,
        run: Callable[[], int | None],
    ) -> Work:
        def give_up(timeout_s: float) -> None:
            self.fail(RunError(f"{name} was not answered within {timeout_s:g} s"))

        work = MessageWork(outputs, recorded, self.transport.timeout, give_up)
        with self._lock:
            self._open_messages.add(work.outcome)
            work.outcome.add_done_callback(self._forget_message)
            self._submit(queue, work, name, run)
        return work

    def _forget_message(self, outcome: concurrent.futures.Future[int | None]) -> None:
        with self._lock:
            self._open_messages.discard(outcome)

    def _submit(
        self, queue: Hashable, work: Work, name: str, run: Callable[[], int | None]
    ) -> None:
        outcome = work.outcome

        def task() -> None:
            # `fail` may have ended a message's outcome already.
            with suppress(concurrent.futures.InvalidStateError):
                if self._failure is not None:
                    outcome.set_exception(RunError(f"{name} cannot run: {self._failure}"))
                    return
                try:
                    result = run()
                except BaseException as error:
                    self.fail(self._explained(name, error))
                    assert self._failure is not None
                    outcome.set_exception(self._failure)
                else:
                    outcome.set_result(result)

        self._threads.submit(queue, task)

    def _explained(self, name: str, error: BaseException) -> BaseException:
        if isinstance(error, DisagreementError):
            return error
        if isinstance(error, AuthenticationError | InputError | PadReuseError | RunError):
            return type(error)(f"{name}: {error}")
        explained = RunError(f"{name} failed on rank {self.rank}: {error}")
        explained.__cause__ = error
        return explained
