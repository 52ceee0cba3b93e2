"""The ProcessGroup that torch.distributed calls.

It has no C++ backend behind it. So a method that is not overridden here raises, and cannot reach
Gloo with plaintext.
"""

import atexit
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from hearsim.errors import InputError, RunError
from hearsim.torch import lifetime, movement_calls, reduction_calls
from hearsim.torch.group import Collective, Group
from hearsim.torch.job import Job
from hearsim.torch.key_exchange import KeyExchange
from hearsim.torch.work import Work

NAME = "hear"


def default_job() -> Job | None:
    """That of the default group, if it has this backend."""
    world = dist.group.WORLD
    return world._group.job if isinstance(world, HearProcessGroup) else None


def _only(items: Any) -> Any:
    """PyTorch passes lists with an entry for each device of a process, and has only one."""
    if isinstance(items, Tensor):
        return items
    if len(items) != 1:
        raise InputError(f'the backend "hear" takes one tensor from each rank, not {len(items)}')
    return items[0]


def _reduce_op(opts: Any) -> dist.ReduceOp:
    """The methods also take a bare operation in place of their options, or nothing."""
    return dist.ReduceOp.SUM if opts is None else getattr(opts, "reduceOp", opts)


def _root(opts: Any) -> int:
    return 0 if opts is None else int(getattr(opts, "rootRank", opts))


class HearProcessGroup(dist.ProcessGroup):
    # PyTorch asks a group's backend for these.
    supports_coalescing = supports_splitting = supports_time_estimate = False

    def __init__(
        self, store: dist.Store, rank: int, members: list[int], timeout: timedelta, name: str
    ) -> None:
        super().__init__(rank, len(members))
        self._name, self._description, self._store = name, "", store
        self._is_default = not dist.is_initialized()
        inherited = default_job()
        try:
            job = inherited or Job(has_default_group=self._is_default)
        except InputError as error:
            KeyExchange(store, rank, len(members), timeout).decline(error)
        self._group = Group(job, store, name, rank, members, timeout)
        self._has_ended = False
        atexit.register(self.shutdown)
        if not inherited and rank == 0:
            job.announce()
        if self._is_default and job.settings.record_path:
            lifetime.begin_recording(self._group)

    def _start(self, opts: Any, *parts: Collective) -> Work:
        timeout = getattr(opts, "timeout", None)  # negative unless the program has set it
        return self._group.start(parts, timeout if timeout and timeout > timedelta() else None)

    # Reductions

    def allreduce(self, tensors: Any, opts: Any = None, op: Any = None) -> Work:
        return self.allreduce_coalesced([_only(tensors)], opts if op is None else op)

    def allreduce_coalesced(self, tensors: Sequence[Tensor], opts: Any = None) -> Work:
        op = _reduce_op(opts)
        return self._start(opts, *(reduction_calls.all_reduce(self._group, t, op) for t in tensors))

    def reduce(self, tensors: Any, opts: Any = None, op: Any = None) -> Work:
        op = _reduce_op(opts if hasattr(opts, "reduceOp") else op)
        return self._start(
            opts, reduction_calls.reduce(self._group, _only(tensors), op, _root(opts))
        )

    def reduce_scatter(self, outputs: Any, inputs: Any, opts: Any = None) -> Work:
        blocks = inputs if isinstance(outputs, Tensor) else _only(inputs)
        call = reduction_calls.reduce_scatter(self._group, _only(outputs), blocks, _reduce_op(opts))
        return self._start(opts, call)

    def reduce_scatter_single(self, output: Tensor, whole: Tensor, opts: Any = None) -> Work:
        return self.reduce_scatter_single_coalesced([output], [whole], opts)

    def reduce_scatter_single_coalesced(
        self, outputs: Sequence[Tensor], inputs: Sequence[Tensor], opts: Any = None
    ) -> Work:
        calls = [
            reduction_calls.reduce_scatter_single(self._group, output, whole, _reduce_op(opts))
            for output, whole in zip(outputs, inputs, strict=True)
        ]
        return self._start(opts, *calls)

    # The other collectives

    def barrier(self, opts: Any = None) -> Work:
        return self._start(opts, movement_calls.barrier())

    def broadcast(self, tensors: Any, opts: Any = None) -> Work:
        return self._start(opts, movement_calls.broadcast(self._group, _only(tensors), _root(opts)))

    def allgather(self, outputs: Any, tensors: Any, opts: Any = None) -> Work:
        blocks = outputs if isinstance(tensors, Tensor) else _only(outputs)
        return self._start(opts, movement_calls.all_gather(self._group, blocks, _only(tensors)))

    def allgather_coalesced(
        self, outputs: Sequence[Sequence[Tensor]], tensors: Sequence[Tensor], opts: Any = None
    ) -> Work:
        """`outputs` has a list for each rank, with an entry for each of `tensors`."""
        calls = [
            movement_calls.all_gather(self._group, blocks, tensor)
            for blocks, tensor in zip(zip(*outputs, strict=True), tensors, strict=True)
        ]
        return self._start(opts, *calls)

    def all_gather_single(self, output: Tensor, tensor: Tensor, opts: Any = None) -> Work:
        return self.all_gather_single_coalesced([output], [tensor], opts)

    def all_gather_single_coalesced(
        self, outputs: Sequence[Tensor], tensors: Sequence[Tensor], opts: Any = None
    ) -> Work:
        calls = [
            movement_calls.all_gather_single(self._group, output, tensor)
            for output, tensor in zip(outputs, tensors, strict=True)
        ]
        return self._start(opts, *calls)

    def gather(self, outputs: Any, tensors: Any, opts: Any = None) -> Work:
        blocks = outputs if isinstance(tensors, Tensor) or not outputs else _only(outputs)
        call = movement_calls.gather(self._group, blocks, _only(tensors), _root(opts))
        return self._start(opts, call)

    def gather_single(self, output: Tensor, tensor: Tensor, opts: Any = None) -> Work:
        return self._start(opts, movement_calls.gather(self._group, output, tensor, _root(opts)))

    def scatter(self, tensors: Any, inputs: Any, opts: Any = None) -> Work:
        blocks = inputs if isinstance(tensors, Tensor) or not inputs else _only(inputs)
        call = movement_calls.scatter(self._group, _only(tensors), blocks, _root(opts))
        return self._start(opts, call)

    def alltoall(
        self, outputs: Sequence[Tensor], inputs: Sequence[Tensor], opts: Any = None
    ) -> Work:
        return self._start(opts, movement_calls.all_to_all(self._group, outputs, inputs))

    def all_to_all_single(
        self,
        output: Tensor,
        tensor: Tensor,
        output_rows: Sequence[int],
        input_rows: Sequence[int],
        opts: Any = None,
    ) -> Work:
        call = movement_calls.all_to_all_single(
            self._group, output, tensor, output_rows, input_rows
        )
        return self._start(opts, call)

    # The names that other releases of PyTorch use
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    gather_into_tensor = gather_single
    alltoall_base = all_to_all_single

    # Messages

    def send(self, tensors: Sequence[Tensor], peer: int, tag: int = 0) -> Work:
        return self._group.send(_only(tensors), peer, tag)

    def recv(self, tensors: Sequence[Tensor], peer: int, tag: int = 0) -> Work:
        return self._group.receive(_only(tensors), peer, tag)

    def recv_anysource(self, tensors: Sequence[Tensor], tag: int = 0) -> Work:
        return self._group.receive(_only(tensors), None, tag)

    # The group itself

    def shutdown(self) -> None:
        if not self._has_ended:
            self._has_ended = True
            atexit.unregister(self.shutdown)
            lifetime.end_group(self._group, is_default=self._is_default)

    def abort(self) -> None:
        self._group.fail(RunError("the group has been aborted"))

    def set_timeout(self, timeout: timedelta) -> None:
        self._group.transport.timeout = timeout

    def get_group_store(self) -> dist.Store:
        return self._store

    def _get_backend(self, device: torch.device) -> "HearProcessGroup":
        return self

    def getBackendName(self) -> str:  # noqa: N802  (C++ calls these five)
        return NAME

    def getGroupName(self) -> str:  # noqa: N802
        return self._name

    def setGroupName(self, name: str) -> None:  # noqa: N802
        self._name = name

    def getGroupDesc(self) -> str:  # noqa: N802
        return self._description

    def setGroupDesc(self, description: str) -> None:  # noqa: N802
        self._description = description
