"""Sorts the arguments of a ProcessGroup method, each of which has several forms."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import torch.distributed as dist

# PyTorch's names for a method's data, in the order in which they come.
_DATA_NAMES = (
    *("tensor", "tensors"),
    *("output", "outputs", "outputTensor", "output_tensor", "output_tensors", "output_lists"),
    *("input", "inputs", "inputTensor", "input_tensor", "input_tensors", "input_list"),
    *("output_split_sizes", "input_split_sizes"),
)
_OPTION_NAMES = ("opts", "op", "root", "timeout")


class Options(NamedTuple):
    op: dist.ReduceOp
    root: int
    timeout: timedelta | None


def _options_among(given: Sequence[Any]) -> Options:
    """PyTorch passes either one options object, or single options that differ in type."""
    op, root, timeout = dist.ReduceOp(dist.ReduceOp.SUM), 0, None
    for each in given:
        if isinstance(each, int):
            root = each
        elif isinstance(each, timedelta):
            timeout = each
        elif isinstance(each, dist.ReduceOp.RedOpType):
            op = dist.ReduceOp(each)
        elif isinstance(each, dist.ReduceOp):
            op = each
        elif hasattr(each, "timeout"):
            op, root = getattr(each, "reduceOp", op), getattr(each, "rootRank", root)
            timeout = each.timeout
        elif each is not None:
            raise TypeError(f"{each!r} is not an option of a collective")
    # PyTorch's own default is negative.
    return Options(op, root, timeout if timeout and timeout > timedelta() else None)


def sort_arguments(
    data_count: int, positional: Sequence[Any], named: Mapping[str, Any]
) -> tuple[list[Any], Options]:
    """The method's first `data_count` parameters are tensors, or lists of tensors or sizes."""
    if unknown := named.keys() - {*_DATA_NAMES, *_OPTION_NAMES}:
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    data = [*positional[:data_count], *(named[name] for name in _DATA_NAMES if name in named)]
    options = [*positional[data_count:], *(named[name] for name in _OPTION_NAMES if name in named)]
    return data, _options_among(options)
