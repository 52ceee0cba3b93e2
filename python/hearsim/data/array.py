"""Checked data that is read only when, and as far as, it is needed."""

import os
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

# isort: split
# This registers bfloat16 with NumPy. Imported before NumPy, it can fail or hang if another thread
# is importing NumPy.
import ml_dtypes  # noqa: F401

from hearsim.errors import InputError

_PIECE_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Tensor:
    """One stored array. `load` maps it, or reads it if it cannot be mapped."""

    shape: tuple[int, ...]
    dtype: str
    load: Callable[[], NDArray[Any]]
    refusal: str | None = None  # why it cannot be used, which matters only if it is selected

    @property
    def size(self) -> int:
        return prod(self.shape)

    def in_parts(self, real_dtype: str) -> "Tensor":
        """This complex tensor as a real one, whose last axis holds the two parts."""

        def load() -> NDArray[Any]:
            values = self.load()
            return values[..., None].view(values.real.dtype)

        return Tensor((*self.shape, 2), real_dtype, load)


def _native_order(values: NDArray[Any], dtype: str) -> NDArray[Any]:
    little_endian = values.dtype.newbyteorder("<") if values.dtype.kind != "V" else values.dtype
    return np.ascontiguousarray(values, little_endian).view(dtype)


def _flat(values: NDArray[Any], elements: slice) -> NDArray[Any]:
    return (values.reshape(-1) if values.flags.c_contiguous else values.flat)[elements]


@dataclass(frozen=True)
class Part:
    """One tensor of every rank: an array whose first axis is the ranks, or an array for each."""

    name: str
    dtype: str
    count: int  # elements of one rank
    stored: Tensor | Sequence[Tensor]

    def read(self, ranks: slice, elements: slice) -> NDArray[Any]:
        if not isinstance(self.stored, Tensor):
            rows = [_flat(tensor.load(), elements) for tensor in self.stored[ranks]]
        elif (values := self.stored.load()).ndim == 2 or values.flags.c_contiguous:
            return _native_order(values.reshape(len(values), -1)[ranks, elements], self.dtype)
        else:
            rows = [_flat(row, elements) for row in values[ranks]]
        return np.stack([_native_order(row, self.dtype) for row in rows])


@dataclass(frozen=True)
class Span:
    """Where a tensor lies in a rank's vector. A file's only array may have an empty name."""

    name: str
    start: int
    stop: int


@dataclass(frozen=True)
class InputArray:
    """A vector for each rank: its tensors, flattened, rounded to `dtype` and laid end to end."""

    files: tuple[Path, ...]
    ranks: int
    dtype: str
    parts: Sequence[Part]
    note: str | None = None  # tells the user what was assumed or left out

    @cached_property
    def spans(self) -> list[Span]:
        stops = accumulate(part.count for part in self.parts)
        return [Span(p.name, end - p.count, end) for p, end in zip(self.parts, stops, strict=True)]

    @property
    def count(self) -> int:
        return self.spans[-1].stop

    @property
    def path(self) -> Path:
        """The one file, or the folder of them all."""
        return Path(os.path.commonpath(self.files))

    def read(self, ranks: slice, elements: slice) -> NDArray[Any]:
        """A block in C order and native byte order."""
        rows, columns = range(self.ranks)[ranks], range(self.count)[elements]
        block = np.empty((len(rows), len(columns)), self.dtype)
        if not block.size:
            return block
        first = bisect_right(self.spans, columns.start, key=lambda span: span.stop)
        try:
            for part, span in zip(self.parts[first:], self.spans[first:], strict=True):
                if span.start >= columns.stop:
                    break
                begin, end = max(span.start, columns.start), min(span.stop, columns.stop)
                if begin < end:
                    values = part.read(ranks, slice(begin - span.start, end - span.start))
                    with np.errstate(over="ignore", invalid="ignore"):
                        block[:, begin - columns.start : end - columns.start] = values
        except (OSError, ValueError) as error:
            raise InputError(f"{self.path}: it changed while in use ({error})") from None
        return block

    def write_to(self, file: IO[bytes]) -> None:
        """Write the raw values rank by rank, a piece at a time."""
        width = _PIECE_BYTES // np.dtype(self.dtype).itemsize
        height = max(width // max(self.count, 1), 1)
        for rank in range(0, self.ranks, height):
            for start in range(0, self.count, width):
                block = self.read(slice(rank, rank + height), slice(start, start + width))
                file.write(block.tobytes())
