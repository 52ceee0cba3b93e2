"""The ProcessGroup that torch.distributed calls.

It has no C++ backend behind it. So a method that is not overridden here raises, and cannot reach
Gloo with plaintext.
"""

import atexit
import functools
import inspect
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, TypeAlias

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed import distributed_c10d

from hearsim.errors import InputError, RunError
from hearsim.torch import lifetime, movement_calls, reduction_calls
from hearsim.torch.group import Collective, Group
from hearsim.torch.job import Job
from hearsim.torch.key_exchange import KeyExchange
from hearsim.torch.options import Options, sort_arguments
from hearsim.torch.work import Work, not_compiled

NAME = "hear"
Tensors: TypeAlias = Sequence[Tensor]


def default_job() -> Job | None:
    """The default group's job, or None if that group has another backend."""
    world = dist.group.WORLD
    return world._group.job if isinstance(world, HearProcessGroup) else None


def _only(items: Any) -> Any:
    """PyTorch passes lists with an entry for each device of a process, and has only one."""
    if isinstance(items, Tensor):
        return items
    if len(items) != 1:
        raise InputError(f'the backend "hear" takes one tensor from each rank, not {len(items)}')
    return items[0]


def _blocks(given: Any) -> Tensors:
    """The list with a tensor for each rank, which PyTorch may wrap in a list of devices."""
    blocks: Tensors = given if not given or isinstance(given[0], Tensor) else _only(given)
    return blocks


def _collective(describe: Callable[..., Collective | list[Collective]]) -> Callable[..., Work]:
    """`describe` takes the process group, the call's Options and then its data."""
    data_count = len(inspect.signature(describe).parameters) - 2

    @functools.wraps(describe)
    def start(self: "HearProcessGroup", *positional: Any, **named: Any) -> Work:
        data, options = sort_arguments(data_count, positional, named)
        parts = describe(self, options, *data)
        return self._group.start(parts if isinstance(parts, list) else [parts], options.timeout)

    return not_compiled(start)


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
        atexit.register(self._end, at_exit=True)
        lifetime.begin_group(self._group, is_default=self._is_default)
        if not inherited and rank == 0:
            job.announce()

    # Reductions

    @_collective
    def allreduce(self, options: Options, tensors: Any) -> list[Collective]:
        return reduction_calls.all_reduce(self._group, _only(tensors), options.op)

    @_collective
    def allreduce_coalesced(self, options: Options, tensors: Tensors) -> list[Collective]:
        calls = (reduction_calls.all_reduce(self._group, each, options.op) for each in tensors)
        return [part for call in calls for part in call]

    @_collective
    def reduce(self, options: Options, tensors: Any) -> Collective:
        return reduction_calls.reduce(self._group, _only(tensors), options.op, options.root)

    @_collective
    def reduce_scatter(self, options: Options, outputs: Any, inputs: Any) -> Collective:
        output = _only(outputs)
        return reduction_calls.reduce_scatter(self._group, output, _blocks(inputs), options.op)

    @_collective
    def reduce_scatter_single(self, options: Options, output: Tensor, whole: Tensor) -> Collective:
        return reduction_calls.reduce_scatter_single(self._group, output, whole, options.op)

    @_collective
    def reduce_scatter_single_coalesced(
        self, options: Options, outputs: Tensors, inputs: Tensors
    ) -> list[Collective]:
        return [
            reduction_calls.reduce_scatter_single(self._group, output, whole, options.op)
            for output, whole in zip(outputs, inputs, strict=True)
        ]

    # The other collectives

    @_collective
    def barrier(self, options: Options) -> Collective:
        return movement_calls.barrier()

    @_collective
    def broadcast(self, options: Options, tensors: Any) -> Collective:
        return movement_calls.broadcast(self._group, _only(tensors), options.root)

    @_collective
    def allgather(self, options: Options, outputs: Any, inputs: Any) -> Collective:
        return movement_calls.all_gather(self._group, _blocks(outputs), _only(inputs))

    @_collective
    def allgather_coalesced(
        self, options: Options, outputs: Sequence[Tensors], inputs: Tensors
    ) -> list[Collective]:
        """`outputs` has a list for each rank, with an entry for each of `inputs`."""
        return [
            movement_calls.all_gather(self._group, blocks, tensor)
            for blocks, tensor in zip(zip(*outputs, strict=True), inputs, strict=True)
        ]

    @_collective
    def all_gather_single(self, options: Options, output: Tensor, tensor: Tensor) -> Collective:
        return movement_calls.all_gather_single(self._group, output, tensor)

    @_collective
    def all_gather_single_coalesced(
        self, options: Options, outputs: Tensors, inputs: Tensors
    ) -> list[Collective]:
        return [
            movement_calls.all_gather_single(self._group, output, tensor)
            for output, tensor in zip(outputs, inputs, strict=True)
        ]

    @_collective
    def gather(self, options: Options, outputs: Any, inputs: Any) -> Collective:
        return movement_calls.gather(self._group, _blocks(outputs), _only(inputs), options.root)

    @_collective
    def gather_single(self, options: Options, output: Tensor, tensor: Tensor) -> Collective:
        return movement_calls.gather(self._group, output, tensor, options.root)

    @_collective
    def scatter(self, options: Options, outputs: Any, inputs: Any) -> Collective:
        return movement_calls.scatter(self._group, _only(outputs), _blocks(inputs), options.root)

    @_collective
    def alltoall(self, options: Options, outputs: Tensors, inputs: Tensors) -> Collective:
        return movement_calls.all_to_all(self._group, outputs, inputs)

    @_collective
    def all_to_all_single(
        self,
        options: Options,
        output: Tensor,
        tensor: Tensor,
        output_rows: Sequence[int],
        input_rows: Sequence[int],
    ) -> Collective:
        group = self._group
        return movement_calls.all_to_all_single(group, output, tensor, output_rows, input_rows)

    # The names that other releases of PyTorch use
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    gather_into_tensor = gather_single
    alltoall_base = all_to_all_single

    # Messages, with PyTorch's names for the parameters

    @not_compiled
    def send(self, tensors: Tensors, dstRank: int, tag: int = 0) -> Work:  # noqa: N803
        return self._group.send(_only(tensors), dstRank, tag)

    @not_compiled
    def recv(self, tensors: Tensors, srcRank: int, tag: int = 0) -> Work:  # noqa: N803
        return self._group.receive(_only(tensors), srcRank, tag)

    @not_compiled
    def recv_anysource(self, tensors: Tensors, tag: int = 0) -> Work:
        return self._group.receive(_only(tensors), None, tag)

    # The group itself

    def shutdown(self) -> None:
        self._end(at_exit=False)

    def _end(self, *, at_exit: bool) -> None:
        if not self._has_ended:
            self._has_ended = True
            atexit.unregister(self._end)
            lifetime.end_group(self._group, is_default=self._is_default, at_exit=at_exit)

    def abort(self) -> None:
        self._group.fail(RunError("the group has been aborted"))

    def set_timeout(self, timeout: timedelta) -> None:
        self._group.transport.timeout = timeout

    def get_group_store(self) -> dist.Store:
        return self._store

    @property
    def _device_types(self) -> list[torch.device]:
        """Empty while PyTorch sets the group up, or it would look for a C++ backend to hook."""
        is_set_up = self in distributed_c10d._world.pg_map
        return [torch.device("cpu"), torch.device("cuda")] if is_set_up else []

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
