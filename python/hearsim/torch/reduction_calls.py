"""Checks the arguments of PyTorch's reductions, and turns each call into a Collective."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.distributed as dist

from hearsim import _native
from hearsim.errors import InputError, located
from hearsim.host.arguments import Bytes
from hearsim.torch import gradients
from hearsim.torch.group import Collective, Group
from hearsim.torch.recording import Line
from hearsim.torch.reduction import Reduction, goes_to_gloo
from hearsim.torch.tensors import (
    Staged,
    StagedSparse,
    bytes_of,
    describe,
    describe_all,
    dtype_name,
    require_one_part_a_rank,
    require_tensor_for_each_rank,
)

_OPS = {
    **dict.fromkeys(("SUM", "AVG", "PREMUL_SUM"), "sum"),
    **{"PRODUCT": "prod", "MIN": "min", "MAX": "max", "BAND": "band", "BOR": "bor", "BXOR": "bxor"},
}
_OPS_ON_BOOL = {
    **dict.fromkeys(("SUM", "MAX", "BOR"), "lor"),
    **dict.fromkeys(("PRODUCT", "MIN", "BAND"), "land"),
    "BXOR": "lxor",
}


class _Operator(NamedTuple):
    name: str  # PyTorch's
    op: str  # the host library's
    factor: float | torch.Tensor | None  # of PREMUL_SUM


def _operator(reduce_op: dist.ReduceOp, like: torch.Tensor) -> _Operator:
    name, dtype = reduce_op.op.name, dtype_name(like)
    if dtype not in _native.dtypes:
        raise InputError(f"{dtype} cannot be reduced; use one of {', '.join(_native.dtypes)}")
    op = (_OPS_ON_BOOL if like.dtype == torch.bool else _OPS).get(name)
    is_float = like.is_floating_point() or like.is_complex()
    if op is None or (name in ("AVG", "PREMUL_SUM") and not is_float):
        raise InputError(f"ReduceOp.{name} is not defined on {dtype}")
    factor = reduce_op.__getstate__()[1] if name == "PREMUL_SUM" else None
    if isinstance(factor, torch.Tensor):
        factor = factor.to("cpu", copy=True).reshape(())
    return _Operator(name, op, factor)


def _address_of(array: Bytes) -> int:
    return int(array.__array_interface__["data"][0])


def _reduction(
    group: Group,
    call: str,
    shapes: str,
    reduce_op: dist.ReduceOp,
    inputs: Sequence[Staged],
    output: Staged | None,
    first_kept: int = 0,
    recorded_as: tuple[str, Sequence[int]] = ("allreduce", ()),
) -> Collective:
    """Reduces `inputs`, end to end. `output` takes the elements from `first_kept` on."""
    like = inputs[0].tensor
    dtype, count = dtype_name(like), sum(each.tensor.numel() for each in inputs)
    with located(call):
        operator = _operator(reduce_op, like)
        scheme = group.job.choose_scheme(dtype, operator.op, group.ranks, count)
    kept = range(first_kept, first_kept + (output.tensor.numel() if output else 0))
    value_bytes = like.element_size()
    group.job.tally.count(scheme.name, count * value_bytes)
    if operator.op != "prod" and goes_to_gloo(scheme.rounds[-1]):
        group.job.tally.count("offloadable", count * value_bytes)
    if operator.op == "sum" and like.is_floating_point():
        gradients.note_sum(group.name, [each.tensor for each in inputs])

    def run() -> None:
        parts = [each.read() for each in inputs]
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if count == 0:
            return
        if operator.factor is not None:
            values = bytes_of(torch.from_numpy(values).view(like.dtype) * operator.factor)
        result = output.room() if output else values[:0]
        is_in_place = _address_of(result) == _address_of(values) + first_kept * value_bytes
        if not is_in_place and np.may_share_memory(values, result):
            values = values.copy()
        Reduction(group.transport, group.channel, group.key, scheme, values, kept, result).run()
        if operator.name == "AVG" and kept:
            torch.from_numpy(result).view(like.dtype).div_(group.ranks)

    line = Line(recorded_as[0], [count, dtype, operator.op, *recorded_as[1]])
    description = f"{call} ({operator.name}) of {shapes}"
    return Collective(description, run, [output] if output else [], [line])


def all_reduce(group: Group, tensor: torch.Tensor, reduce_op: dist.ReduceOp) -> list[Collective]:
    if not tensor.is_sparse:
        staged = Staged(tensor)
        return [_reduction(group, "all_reduce", describe(tensor), reduce_op, [staged], staged)]
    sparse, either = StagedSparse(tensor), dist.ReduceOp(dist.ReduceOp.MAX)
    present = sparse.present
    indices = _reduction(group, "its indices", describe(present.tensor), either, [present], present)
    values = _reduction(group, "sparse all_reduce", describe(tensor), reduce_op, [sparse], sparse)
    return [values, indices._replace(outputs=())]


def reduce(group: Group, tensor: torch.Tensor, reduce_op: dist.ReduceOp, root: int) -> Collective:
    group.require_rank("dst", root)
    staged = Staged(tensor)
    output = staged if group.rank == root else None
    call, recorded_as = f"reduce to rank {root}", ("reduce", [root])
    return _reduction(group, call, describe(tensor), reduce_op, [staged], output, 0, recorded_as)


def reduce_scatter(
    group: Group, output: torch.Tensor, inputs: Sequence[torch.Tensor], reduce_op: dist.ReduceOp
) -> Collective:
    """`inputs` has a tensor for each rank."""
    require_tensor_for_each_rank("input_list", inputs, group.ranks, output, group.rank)
    first_kept = sum(tensor.numel() for tensor in inputs[: group.rank])
    return _reduce_scatter(group, describe_all(inputs), output, inputs, reduce_op, first_kept)


def reduce_scatter_single(
    group: Group, output: torch.Tensor, whole: torch.Tensor, reduce_op: dist.ReduceOp
) -> Collective:
    require_one_part_a_rank("input", whole, "output", output, group.ranks)
    first_kept = group.rank * output.numel()
    return _reduce_scatter(group, describe(output), output, [whole], reduce_op, first_kept)


def _reduce_scatter(
    group: Group,
    shapes: str,
    output: torch.Tensor,
    inputs: Sequence[torch.Tensor],
    reduce_op: dist.ReduceOp,
    first_kept: int,
) -> Collective:
    staged = [Staged(tensor) for tensor in inputs]
    recorded_as = ("reduce-scatter", [output.numel()])
    return _reduction(
        group, "reduce_scatter", shapes, reduce_op, staged, Staged(output), first_kept, recorded_as
    )
