"""Checks that turn a caller's objects into what the native library takes, without copying."""

import operator
from typing import Any, Protocol, TypeAlias, cast

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from hearsim import _native
from hearsim.errors import InputError


class DLPackArray(Protocol):
    """Another library's array, such as a PyTorch tensor."""

    def __dlpack__(self, *args: Any, **options: Any) -> Any: ...
    def __dlpack_device__(self) -> tuple[Any, Any]: ...


Array: TypeAlias = NDArray[Any]
Values: TypeAlias = Array | DLPackArray
Bytes: TypeAlias = NDArray[np.uint8]
Buffer: TypeAlias = bytes | bytearray | memoryview | Values

_DLPACK_HOST_MEMORY = (1, 3, 11)  # the CPU, and memory that CUDA or ROCm has pinned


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


def _capsule_of(array: DLPackArray) -> object:
    try:
        return array.__dlpack__(max_version=(1, 0))  # only this form can say "read-only"
    except TypeError:
        return array.__dlpack__()


def through_dlpack(name: str, given: Any) -> Any:
    """A NumPy view of another library's array. Anything else is returned as it is."""
    if isinstance(given, np.ndarray) or not hasattr(given, "__dlpack__"):
        return given
    if hasattr(given, "is_neg") and given.is_neg():  # PyTorch would export it without the sign
        raise InputError(f"{name}: it is a negated view; use Tensor.resolve_neg")
    try:
        is_on_host = given.__dlpack_device__()[0] in _DLPACK_HOST_MEMORY
        capsule = _capsule_of(given) if is_on_host else None
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{name}: it cannot be shared through DLPack: {error}") from None
    if not is_on_host:
        raise InputError(f"{name}: it is not in host memory; copy it to the CPU")
    try:
        view, is_bfloat16 = _native.view_of_capsule(capsule)
    except (RuntimeError, TypeError):
        raise InputError(f"{name}: its dtype must be one of {', '.join(_native.dtypes)}") from None
    return view.view(ml_dtypes.bfloat16) if is_bfloat16 else view


def readable(name: str, buffer: Buffer) -> Bytes:
    """The memory of `buffer`, as a flat array."""
    buffer = through_dlpack(name, buffer)
    if isinstance(buffer, np.ndarray):
        if not buffer.flags.c_contiguous:
            raise InputError(
                f"{name}: it is not C-contiguous; use numpy.ascontiguousarray or Tensor.contiguous"
            )
        if buffer.dtype.hasobject:
            raise InputError(f"{name}: it holds Python objects; use an array of numbers")
        return np.asarray(buffer).reshape(-1).view(np.uint8)
    try:
        return np.frombuffer(cast(bytes, buffer), np.uint8)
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


def values_of(name: str, given: Values, dtype: np.dtype[Any]) -> Array:
    """`given` as a NumPy array, which must have this dtype."""
    array = through_dlpack(name, given)
    if not isinstance(array, np.ndarray) or isinstance(array, np.ma.MaskedArray):
        raise InputError(
            f"{name}: it must be a plain NumPy array or a DLPack array, not {type(array).__name__}"
        )
    if not array.dtype.isnative:
        raise InputError(f"{name}: it is byte-swapped; use .astype('{dtype}')")
    if array.dtype != dtype:
        raise InputError(f"{name}: the plan is for the dtype {dtype}, not {array.dtype}")
    return array
