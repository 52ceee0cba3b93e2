"""Checks that turn a caller's objects into what the native library takes, without copying."""

import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hearsim.errors import InputError

Array: TypeAlias = NDArray[Any]
Bytes: TypeAlias = NDArray[np.uint8]
Buffer: TypeAlias = bytes | bytearray | memoryview | Array


def integer(name: str, value: int, low: int = 0, high: int = 2**64) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise InputError(f"{name}: it must be an integer, not {type(value).__name__}") from None
    if not low <= number < high:
        raise InputError(f"{name}: it must be from {low} to {high - 1}, not {number}")
    return number


def rank_number(name: str, value: int) -> int:
    return integer(name, value, high=2**32)


def readable(name: str, buffer: Buffer) -> Bytes:
    """The memory of `buffer`, as a flat array."""
    if isinstance(buffer, np.ndarray):
        if not buffer.flags.c_contiguous:
            raise InputError(f"{name}: it is not C-contiguous; use numpy.ascontiguousarray")
        if buffer.dtype.hasobject:
            raise InputError(f"{name}: it holds Python objects; use an array of numbers")
        return np.asarray(buffer).reshape(-1).view(np.uint8)
    try:
        return np.frombuffer(buffer, np.uint8)
    except (TypeError, ValueError, BufferError):
        raise InputError(f"{name}: it must be an array or a contiguous buffer") from None


def writable(out: Buffer | None, size: int) -> Bytes:
    """The first `size` bytes of `out`, or new ones."""
    if out is None:
        return np.empty(size, np.uint8)
    memory = readable("out", out)
    if not memory.flags.writeable:
        raise InputError("out: it is read-only")
    if memory.size < size:
        raise InputError(f"out: it has room for {memory.size} bytes, but needs {size}")
    return memory[:size]


def require_values(name: str, array: Array, dtype: np.dtype[Any]) -> None:
    if not isinstance(array, np.ndarray) or isinstance(array, np.ma.MaskedArray):
        raise InputError(f"{name}: it must be a plain NumPy array, not {type(array).__name__}")
    if not array.dtype.isnative:
        raise InputError(f"{name}: it is byte-swapped; use .astype('{dtype}')")
    if array.dtype != dtype:
        raise InputError(f"{name}: the plan is for the dtype {dtype}, not {array.dtype}")
