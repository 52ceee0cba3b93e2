"""NumPy's `.npy` and `.npz`, and safetensors. Nothing here ever unpickles."""

import shutil
import tempfile
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, partial
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
import safetensors
from numpy.lib import format as npy
from numpy.typing import NDArray

from hearsim.data.array import Tensor, dtype_name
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


def _npy_tensor(file: IO[bytes], size: int, source: Callable[[], Path | IO[bytes]]) -> Tensor:
    """`file` gives the header now, and `source` the whole of it later."""
    try:
        with warnings.catch_warnings(action="ignore"):
            major, _ = npy.read_magic(file)
            read = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
            shape, fortran_order, stored = read(file)
        if any(length < 0 for length in shape):
            raise ValueError
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError):
        raise InputError("its header is cut off or damaged; copy or save it again") from None
    dtype, offset = dtype_name(stored), file.tell()
    held, needed = size - offset, prod(shape) * stored.itemsize
    if held < needed:
        raise InputError(f"it is cut off after {held:,} of {needed:,} bytes; copy or save it again")

    def load() -> NDArray[Any]:
        return np.memmap(source(), stored, "r", offset, shape, "F" if fortran_order else "C")

    return Tensor(shape, dtype, load)


def read_npy(path: Path) -> dict[str, Tensor]:
    with path.open("rb") as file:
        return {"": _npy_tensor(file, path.stat().st_size, lambda: path)}


class _Unpacked:
    """A member of an archive, in a temporary file that lasts as long as this."""

    def __init__(self, path: Path, member: str) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            with zipfile.ZipFile(path) as archive, archive.open(member) as packed:
                shutil.copyfileobj(packed, self.file)
            self.file.flush()
        except _BAD_ARCHIVE as error:
            raise InputError(f"{path}: the archive is damaged ({error}); save it again") from None
        except OSError as error:
            raise RunError(
                f"cannot unpack {path} in {tempfile.gettempdir()}: {error.strerror}; "
                "set TMPDIR to a place with room"
            ) from None

    def __del__(self) -> None:
        with suppress(OSError):  # closing writes out what did not fit before
            self.file.close()


def read_npz(path: Path) -> dict[str, Tensor]:
    unpack = lru_cache(maxsize=1)(partial(_Unpacked, path))
    tensors = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                name = member.filename
                if name.endswith(".pkl"):
                    raise InputError(
                        "this is a PyTorch pickle, which is never loaded; save it as safetensors"
                    )
                with located(f'array "{name.removesuffix(".npy")}"'), archive.open(member) as file:
                    source = partial(lambda name: unpack(name).file, name)
                    tensors[name.removesuffix(".npy")] = _npy_tensor(file, member.file_size, source)
    except InputError:
        raise
    except _BAD_ARCHIVE:
        raise InputError("the archive is cut off or damaged; copy or save it again") from None
    return tensors


def read_safetensors(path: Path) -> dict[str, Tensor]:
    def load(name: str) -> NDArray[Any]:
        with safetensors.safe_open(path, "numpy") as opened:
            return np.asarray(opened.get_tensor(name))

    tensors = {}
    try:
        with safetensors.safe_open(path, "numpy") as file:
            for name in file.keys():  # noqa: SIM118
                described = file.get_slice(name)
                stored = described.get_dtype()
                if stored not in _SAFETENSORS_TYPES:
                    raise InputError(f'"{name}" holds {stored}; convert it to float16 or wider')
                shape = tuple(described.get_shape())
                tensors[name] = Tensor(
                    shape, _SAFETENSORS_TYPES[stored], cache(partial(load, name))
                )
    except safetensors.SafetensorError as error:
        raise InputError(f"it is cut off or damaged ({error}); copy or save it again") from None
    return tensors
