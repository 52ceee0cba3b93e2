"""NumPy's `.npy` and `.npz`, and safetensors. Nothing here ever unpickles."""

import json
import os
import re
import shutil
import tempfile
import threading
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import prod
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
import safetensors
from numpy.lib import format as npy
from numpy.typing import NDArray

from hearsim import _native
from hearsim._base.labels import listing, printable
from hearsim.data import formats
from hearsim.data.array import Tensor
from hearsim.errors import InputError, RunError, located

_SAFETENSORS_TYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
_BAD_ARCHIVE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


# Maps an array, given its type, the offset of its values, its shape and its order.
_Mapper = Callable[[np.dtype[Any], int, tuple[int, ...], Literal["C", "F"]], NDArray[Any]]


def _map(
    file: Path | IO[bytes],
    stored: np.dtype[Any],
    offset: int,
    shape: tuple[int, ...],
    order: Literal["C", "F"],
) -> NDArray[Any]:
    return np.memmap(file, stored, "r", offset, shape or (1,), order)


def _refused(stored: str) -> Tensor:
    """An array of a type that cannot be used, given as NumPy prints it or as the file spells it."""
    if stored == "object":
        refusal = "it holds pickled objects, which are never loaded; save a numeric array"
    elif stored[1:] in ("V1", "f1"):  # what ml_dtypes writes for its types of 8 bits or fewer
        refusal = (
            "it holds float8 or another one-byte type, and NumPy's format does not record which; "
            'convert it before saving, as with values.astype("float32")'
        )
    else:
        refusal = f"it holds {printable(stored)}; convert it to one of {', '.join(_native.dtypes)}"
    return Tensor((0,), stored, lambda: np.empty(0), refusal)


def _npy_tensor(file: IO[bytes], size: int, mapper: _Mapper) -> Tensor:
    """`file` gives the header now, and `mapper` the values later."""
    try:
        with warnings.catch_warnings(action="ignore"):
            major, _ = npy.read_magic(file)
            read = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
            shape, fortran_order, stored = read(file)
        if any(length < 0 for length in shape):
            raise ValueError
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
        if unknown := re.search(r"not a valid dtype descriptor: '(.{1,20})'", str(error)):
            return _refused(unknown[1])
        raise InputError("its header is cut off or damaged; copy or save it again") from None
    # NumPy's format has no name for bfloat16, and records two opaque bytes.
    dtype = "bfloat16" if stored == np.dtype("V2") else stored.name
    if dtype not in _native.dtypes:
        return _refused(str(stored))
    offset = file.tell()
    held, needed = size - offset, prod(shape) * stored.itemsize
    if held < needed:
        raise InputError(f"it is cut off after {held:,} of {needed:,} bytes; copy or save it again")

    return Tensor(
        shape, dtype, partial(mapper, stored, offset, shape, "F" if fortran_order else "C")
    )


def read_npy(path: Path) -> dict[str, Tensor]:
    with path.open("rb") as file:
        return {"": _npy_tensor(file, path.stat().st_size, partial(_map, path))}


class _Unpacked:
    """An archive's members, each unpacked on first use into a temporary file that this owns."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: IO[bytes] | None = None
        self._starts: dict[str, int] = {}
        self._lock = threading.Lock()

    def map(
        self,
        member: str,
        stored: np.dtype[Any],
        offset: int,
        shape: tuple[int, ...],
        order: Literal["C", "F"],
    ) -> NDArray[Any]:
        with self._lock:
            file = self._holding(member)
            return _map(file, stored, self._starts[member] + offset, shape, order)

    def _holding(self, member: str) -> IO[bytes]:
        path = self._path
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            if member not in self._starts:
                start = self._file.seek(0, os.SEEK_END)
                with zipfile.ZipFile(path) as archive, archive.open(member) as packed:
                    shutil.copyfileobj(packed, self._file)
                self._file.flush()
                self._starts[member] = start
        except _BAD_ARCHIVE as error:
            raise InputError(f"{path}: the archive is damaged ({error}); save it again") from None
        except OSError as error:
            raise RunError(
                f"cannot unpack {path} in {tempfile.gettempdir()}: {error.strerror}; "
                "set TMPDIR to a place with room"
            ) from None
        return self._file

    def __del__(self) -> None:
        with suppress(OSError):  # closing writes out what did not fit before
            if self._file:
                self._file.close()


def _refuse_other_archives(names: list[str]) -> None:
    """Checkpoints and spreadsheets are zip files too."""
    if any(name.endswith(".pkl") for name in names):
        raise formats.PYTORCH.error()
    if "xl/workbook.xml" in names or "content.xml" in names:
        raise formats.WORKBOOK.error()
    if names and not any(name.endswith(".npy") for name in names):
        raise InputError(f"this is a zip archive of {listing(names)}; unpack it first")


def read_npz(path: Path) -> dict[str, Tensor]:
    unpacked = _Unpacked(path)
    tensors = {}
    try:
        with zipfile.ZipFile(path) as archive:
            _refuse_other_archives(archive.namelist())
            for member in archive.infolist():
                name = member.filename
                with located(f'array "{name.removesuffix(".npy")}"'), archive.open(member) as file:
                    mapper = partial(unpacked.map, name)
                    tensors[name.removesuffix(".npy")] = _npy_tensor(file, member.file_size, mapper)
    except InputError:
        raise
    except _BAD_ARCHIVE:
        raise InputError("the archive is cut off or damaged; copy or save it again") from None
    return tensors


def read_safetensors(path: Path) -> dict[str, Tensor]:
    """A tensor of a type that NumPy lacks keeps the file's name for it, and cannot be loaded."""
    # The library checks the header, but can only copy tensors. Its offsets let them be mapped.
    try:
        with safetensors.safe_open(path, "numpy") as checked:
            names = checked.keys()
    except safetensors.SafetensorError as error:
        raise InputError(f"it is cut off or damaged ({error}); copy or save it again") from None
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        values_start = file.tell()

    def tensor(name: str) -> Tensor:
        shape, stored = tuple(header[name]["shape"]), header[name]["dtype"]
        dtype = _SAFETENSORS_TYPES.get(stored, stored)
        offset = values_start + header[name]["data_offsets"][0]
        return Tensor(shape, dtype, lambda: _map(path, np.dtype(dtype), offset, shape, "C"))

    return {name: tensor(name) for name in names}
