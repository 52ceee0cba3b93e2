"""Reading the user's data of ranks by elements."""

from pathlib import Path

import numpy as np

from hearsim.data import open_input
from hearsim.errors import InputError, located
from hearsim.host.arguments import Array

_MAX_VALUES = 2**25


def load(path: Path, elements: int | None = None) -> Array:
    """The first `elements` of each rank, all finite, in native byte order."""
    with located(str(path)):
        found = open_input(path)
        count = found.count if elements is None else min(elements, found.count)
        if found.dtype.startswith(("bool", "complex")):
            raise InputError(f"it holds {found.dtype}; save integers or real floats")
        if found.ranks * count == 0:
            raise InputError("it holds no values; save an array of ranks by elements")
        if found.ranks * count > _MAX_VALUES:
            raise InputError(
                f"it holds over {_MAX_VALUES:,} values; "
                f"take a part with --elements {max(_MAX_VALUES // found.ranks, 1)}"
            )
        values = np.array(found.read(slice(None), slice(count)))
        with np.errstate(invalid="ignore"):
            finite = np.isfinite(values)
        if not finite.all():
            rank, index = np.argwhere(~finite)[0]
            raise InputError(f"element {index} of rank {rank} is not finite; replace or drop it")
        return values


def fractions(values: Array, bits: int) -> Array:
    """The fraction fields of nonzero values, normalised and rounded to `bits`."""
    mantissas = 2 * np.frexp(np.abs(values.astype(np.float64)))[0]
    fields: Array = np.rint(np.ldexp(mantissas - 1, bits)).astype(np.uint64)
    return fields % np.uint64(2**bits)


def as_bytes(values: Array) -> Array:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)
