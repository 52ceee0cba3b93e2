"""The decrypted vector of a run, as a file for NumPy."""

import shutil
from pathlib import Path
from typing import IO

import ml_dtypes  # noqa: F401 (registers bfloat16 with NumPy)
import numpy as np
from numpy.lib import format as npy


def write_vector(raw: Path, dtype: str, target: IO[bytes]) -> None:
    """Wrap a raw vector as `.npy`, exactly as `numpy.save` would store it."""
    stored = np.dtype(dtype).newbyteorder("<")
    count = raw.stat().st_size // stored.itemsize
    header = {"descr": npy.dtype_to_descr(stored), "fortran_order": False, "shape": (count,)}
    npy.write_array_header_1_0(target, header)
    with raw.open("rb") as source:
        shutil.copyfileobj(source, target)
