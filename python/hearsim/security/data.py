"""Reading the user's data of ranks by elements."""

from pathlib import Path

import numpy as np

from hearsim.data import InputArray, open_tensors
from hearsim.data.tensors import COMPLEX_NOTE
from hearsim.errors import InputError, located
from hearsim.host.arguments import Array

_MAX_VALUES = 2**25


def _values(found: InputArray, elements: int | None) -> Array:
    count = found.count if elements is None else min(elements, found.count)
    if found.dtype == "bool":
        raise InputError("it holds bool; save integers or floats")
    if found.ranks * count == 0:
        raise InputError("it holds no values; save an array of ranks by elements")
    if found.ranks * count > _MAX_VALUES:
        raise InputError(
            f"it holds over {_MAX_VALUES:,} values; take a part with --elements "
            f"{max(_MAX_VALUES // found.ranks, 1)}, or with :PREFIX* after the path"
        )
    values = found.read(slice(None), slice(count))
    with np.errstate(invalid="ignore"):
        finite = np.isfinite(values)
    if not finite.all():
        rank, index = np.argwhere(~finite)[0]
        raise InputError(f"element {index} of rank {rank} is not finite; replace or drop it")
    return values


def load(path: Path, elements: int | None = None) -> tuple[list[Array], list[str]]:
    """An array for each type, the longest first, and notes on how the file was taken.

    Each has the first `elements` of every rank, all finite. Beside floats, integers are left out.
    """
    with located(str(path)):
        stored = open_tensors(path)
        tensors = stored.in_parts()
        integers = [dtype for dtype in tensors.dtypes if "int" in dtype]
        dtypes = tensors.real_dtypes or integers[:1] or tensors.dtypes[:1]
        arrays = [_values(tensors.vector(dtype), elements) for dtype in dtypes]
    several = len(tensors.parts) > 1
    notes = (
        tensors.note if several else None,
        tensors.note_on_others(dtypes),
        COMPLEX_NOTE if stored.has_complex else None,
    )
    return arrays, [note for note in notes if note]


def fractions(values: Array, bits: int) -> Array:
    """The fraction fields of nonzero values, normalised and rounded to `bits`."""
    mantissas = 2 * np.frexp(np.abs(values.astype(np.float64)))[0]
    fields: Array = np.rint(np.ldexp(mantissas - 1, bits)).astype(np.uint64)
    return fields % np.uint64(2**bits)


def as_bytes(values: Array) -> Array:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)
