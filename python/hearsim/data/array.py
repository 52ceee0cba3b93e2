"""Checked data that is read only when, and as far as, it is needed."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import IO, Any

import ml_dtypes  # noqa: F401 (registers bfloat16 with NumPy)
import numpy as np
from numpy.typing import NDArray

from hearsim import _native
from hearsim.errors import InputError

_PIECE_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Tensor:
    """One stored array. `load` maps it, or reads it if it cannot be mapped."""

    shape: tuple[int, ...]
    dtype: str
    load: Callable[[], NDArray[Any]]

    @property
    def size(self) -> int:
        return prod(self.shape)


def dtype_name(stored: np.dtype[Any]) -> str:
    if stored.hasobject:
        raise InputError("it holds pickled objects, which are never loaded; save a numeric array")
    # NumPy's format has no name for bfloat16, and records two opaque bytes.
    name = "bfloat16" if stored == np.dtype("V2") else stored.name
    if name not in _native.dtypes:
        raise InputError(f"it holds {stored}; convert it to one of {', '.join(_native.dtypes)}")
    return name


def _native_order(values: NDArray[Any], dtype: str) -> NDArray[Any]:
    little_endian = values.dtype.newbyteorder("<") if values.dtype.kind != "V" else values.dtype
    return np.ascontiguousarray(values, little_endian).view(dtype)


def _flat_part(tensors: Sequence[Tensor], elements: range) -> list[NDArray[Any]]:
    """These elements of the tensors, laid end to end."""
    parts, first = [], 0
    for tensor in tensors:
        begin, end = max(elements.start - first, 0), min(elements.stop - first, tensor.size)
        if begin < end:
            values = tensor.load()
            flat = values.reshape(-1) if values.flags.c_contiguous else values.flat
            parts.append(_native_order(flat[begin:end], tensor.dtype))
        first += tensor.size
    return parts


@dataclass(frozen=True)
class InputArray:
    """Either one matrix with a row for each rank, or for each rank some tensors."""

    files: tuple[Path, ...]
    ranks: int
    count: int
    dtype: str
    stored: Tensor | Sequence[Sequence[Tensor]]
    note: str | None = None  # what was assumed of it

    @property
    def path(self) -> Path:
        """The one file, or the folder of them all."""
        return Path(os.path.commonpath(self.files))

    def read(self, ranks: slice, elements: slice) -> NDArray[Any]:
        """A block in C order and native byte order."""
        rows, columns = range(self.ranks)[ranks], range(self.count)[elements]
        if not rows or not columns:
            return np.empty((len(rows), len(columns)), self.dtype)
        try:
            if isinstance(self.stored, Tensor):
                return _native_order(self.stored.load()[ranks, elements], self.dtype)
            return np.stack([np.concatenate(_flat_part(self.stored[r], columns)) for r in rows])
        except (OSError, ValueError) as error:
            raise InputError(f"{self.path}: it changed while in use ({error})") from None

    def write_to(self, file: IO[bytes]) -> None:
        """Write the raw values rank by rank, a piece at a time."""
        width = _PIECE_BYTES // np.dtype(self.dtype).itemsize
        height = max(width // max(self.count, 1), 1)
        for rank in range(0, self.ranks, height):
            for start in range(0, self.count, width):
                block = self.read(slice(rank, rank + height), slice(start, start + width))
                file.write(block.tobytes())
