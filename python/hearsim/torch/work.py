"""What an asynchronous call returns."""

import concurrent.futures
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from typing import TypeVar, cast

import torch
import torch.distributed as dist

from hearsim.errors import RunError
from hearsim.torch.recording import Operation
from hearsim.torch.threads import Outcome, Threads

_Function = TypeVar("_Function", bound=Callable[..., object])

_of_single_numbers: deque["CollectiveWork"] = deque(maxlen=1024)
"""DDP's `join` hands the Work of a one-element sum to C++ and lets go of it. C++ keeps only the
base class alive, whose `wait` never returns. So the latest such Works are kept here."""


def _is_a_bare_number(tensor: torch.Tensor) -> bool:
    """Whether keeping it keeps no larger tensor and no graph alive."""
    is_plain = type(tensor) is torch.Tensor and not tensor.is_sparse
    return is_plain and tensor.untyped_storage().nbytes() <= 8 and not tensor.requires_grad


def not_compiled(function: _Function) -> _Function:
    """torch.compile would otherwise trace into the backend, as it is Python."""
    return cast(_Function, torch.compiler.disable(function))


class Work(dist.Work):
    def __init__(self, outputs: list[torch.Tensor], recorded: Operation | None) -> None:
        super().__init__()
        self.outcome = recorded.outcome if recorded else Outcome()
        self._outputs, self._recorded = outputs, recorded

    @not_compiled
    def wait(self, timeout: timedelta | None = None) -> bool:
        """Without a timeout, or with one of zero, the group's applies."""
        waiting: AbstractContextManager[None] = (
            self._recorded.awaiting() if self._recorded else nullcontext()
        )
        with waiting:
            self._wait(timeout.total_seconds() if timeout else None)
        return True

    def _wait(self, timeout_s: float | None) -> None:
        try:
            self.outcome.result(timeout_s)
        except TimeoutError:
            raise RunError(f"the call did not end within {timeout_s:g} s") from None

    @not_compiled
    def is_completed(self) -> bool:
        has_ended = self.outcome.done()
        if has_ended and self._recorded:
            with self._recorded.awaiting():
                pass
        return has_ended

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> BaseException | None:
        return self.outcome.exception() if self.outcome.done() else None

    @not_compiled
    def result(self) -> list[torch.Tensor]:
        self.wait()
        return self._outputs

    def synchronize(self) -> None:
        """There is nothing to do: a call ends only after its CUDA copies."""


class CollectiveWork(Work):
    def __init__(
        self, outputs: list[torch.Tensor], recorded: Operation | None, threads: Threads
    ) -> None:
        super().__init__(outputs, recorded)
        self._threads = threads
        if len(outputs) == 1 and _is_a_bare_number(outputs[0]):
            _of_single_numbers.append(self)

    @not_compiled
    def get_future(self) -> torch.futures.Future:
        outcome, outputs = self.outcome, self._outputs
        # With its devices, a future orders the kernels of a callback before those of its consumer.
        ended = torch.futures.Future(
            devices=list({each.device for each in outputs if each.is_cuda})
        )

        def result(_: object) -> list[torch.Tensor]:
            outcome.result()
            return outputs

        # DDP's C++ sees the error of a callback, and would take that of set_exception for a value.
        future = ended.then(result)
        if outcome.done():
            ended.set_result(None)
        else:
            # A callback may wait for a further call, so it gets a thread of its own.
            threads = self._threads
            outcome.add_done_callback(
                lambda _: threads.submit(object(), lambda: ended.set_result(None))
            )
        if self._recorded:
            self._recorded.note_future()
        return future


class MessageWork(Work):
    """As in Gloo, the group's timeout counts from the wait, and not from the call."""

    def __init__(
        self,
        outputs: list[torch.Tensor],
        recorded: Operation | None,
        group_timeout: timedelta,
        give_up: Callable[[float], None],
    ) -> None:
        super().__init__(outputs, recorded)
        self._group_timeout, self._give_up = group_timeout, give_up

    def _wait(self, timeout_s: float | None) -> None:
        timeout_s = timeout_s or self._group_timeout.total_seconds()
        if not concurrent.futures.wait([self.outcome], timeout_s).done:
            self._give_up(timeout_s)
        self.outcome.result()

    def source_rank(self) -> int:
        if not self.outcome.done() or (source := self.outcome.result()) is None:
            raise RunError("only a receive that has ended has a source")
        return source

    _source_rank = source_rank
