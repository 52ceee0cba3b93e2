"""Converting between `.npy` files and the raw little-endian vectors that engines use."""

import shutil
import tokenize
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from hearsim import _native
from hearsim.errors import InputError

_CHUNK_BYTES = 16 * 2**20


@dataclass(frozen=True)
class InputArray:
    """A checked `.npy` file of ranks by elements, not yet read."""

    path: Path
    ranks: int
    count: int
    dtype: str
    stored_dtype: np.dtype[Any]
    fortran_order: bool
    data_offset: int

    def write_to(self, file: IO[bytes]) -> None:
        """Write the values in C order and little-endian, a piece at a time."""
        if self.count == 0:
            return
        values = np.memmap(
            self.path,
            dtype=self.stored_dtype,
            mode="r",
            offset=self.data_offset,
            shape=(self.ranks, self.count),
            order="F" if self.fortran_order else "C",
        )
        little_endian = self.stored_dtype.newbyteorder("<")
        step = _CHUNK_BYTES // little_endian.itemsize
        for row in values:
            for start in range(0, self.count, step):
                file.write(row[start : start + step].astype(little_endian).tobytes())


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    start = file.read(len(npy.MAGIC_PREFIX))
    if start.startswith(b"PK"):
        raise InputError("this is an archive (.npz); save the one array with numpy.save")
    if start.startswith(b"\x80"):
        raise InputError("this is a pickle, which is never loaded; save it with numpy.save")
    if not npy.MAGIC_PREFIX.startswith(start):
        raise InputError("this is not a .npy file; save the array with numpy.save")
    file.seek(0)
    try:
        with warnings.catch_warnings(action="ignore"):
            major, _ = npy.read_magic(file)
            read = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
            return read(file)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError):
        raise InputError("its header is cut off or damaged; copy or save it again") from None


def _dtype_name(stored: np.dtype[Any]) -> str:
    if stored.hasobject:
        raise InputError("it holds pickled objects, which are never loaded; save a numeric array")
    # The format has no name for bfloat16: numpy.save records two opaque bytes.
    name = "bfloat16" if stored == np.dtype("V2") else stored.name
    if name not in _native.dtypes:
        raise InputError(f"it holds {stored}; convert it to one of {', '.join(_native.dtypes)}")
    return name


def open_input(path: Path) -> InputArray:
    """Check a file from its header and length alone. Raises InputError."""
    try:
        with path.open("rb") as file:
            shape, fortran_order, stored = _read_header(file)
            offset = file.tell()
        held = path.stat().st_size - offset
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    dtype = _dtype_name(stored)
    if len(shape) != 2 or min(shape) < 0:
        raise InputError(f"its shape is {shape}; reshape it to (ranks, elements)")
    ranks, count = shape
    needed = ranks * count * stored.itemsize
    if held < needed:
        raise InputError(f"it is cut off after {held:,} of {needed:,} bytes; copy or save it again")
    return InputArray(path, ranks, count, dtype, stored, fortran_order, offset)


def write_vector(raw: Path, dtype: str, target: IO[bytes]) -> None:
    """Wrap a raw vector as `.npy`, exactly as `numpy.save` would store it."""
    import ml_dtypes  # noqa: F401 (registers bfloat16 with NumPy)

    stored = np.dtype(dtype).newbyteorder("<")
    count = raw.stat().st_size // stored.itemsize
    header = {"descr": npy.dtype_to_descr(stored), "fortran_order": False, "shape": (count,)}
    npy.write_array_header_1_0(target, header)
    with raw.open("rb") as source:
        shutil.copyfileobj(source, target)
