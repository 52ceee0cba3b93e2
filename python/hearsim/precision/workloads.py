"""The data that schemes are tried on: drawn from a distribution, or read from the user's files."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path

from hearsim._base.labels import listing
from hearsim.data import REAL_TYPES, InputArray, open_tensors
from hearsim.data.tensors import COMPLEX_NOTE, PART_TYPES
from hearsim.errors import InputError, located
from hearsim.precision.library import Inputs, library
from hearsim.precision.options import (
    Names,
    Numbers,
    checked_names,
    checked_number,
    checked_numbers,
)
from hearsim.precision.user_data import UserData

DTYPES = (*REAL_TYPES, *PART_TYPES)
OPS = ("sum", "prod")
SHAPES = ("tree", "chain")
DISTRIBUTIONS = ("exponential", "uniform", "normal", "cancellation")
DEFAULT_RANKS = 256
MOST_TRIALS = 10**12


@dataclass(frozen=True)
class Workload(Inputs):
    """With a `file`, `trials` is its length, though its all-zero columns do not count as trials."""

    file: UserData | None = None
    notes: tuple[str, ...] = ()  # on how the options were taken

    @cached_property
    def largest(self) -> float:
        """No finite magnitude is larger."""
        if self.file is None:
            return library().largest_drawn(self)
        return max((e.value for e in self.file.extremes if math.isfinite(e.value)), default=0)


def checked_seed(seed: int) -> int:
    return checked_number("--seed", seed, 0, 2**64 - 1)


def checked_trials(trials: int | None, default: int) -> int:
    return default if trials is None else checked_number("--trials", trials, 1, MOST_TRIALS)


def checked_sample(sample: int | None, input_path: Path | str | None) -> int | None:
    if sample is not None and input_path is None:
        raise InputError("--sample: it samples --input; for drawn data, give --trials")
    return None if sample is None else checked_number("--sample", sample, 1, MOST_TRIALS)


def _complex_notes(has_complex: bool, ops: list[str]) -> tuple[str, ...]:
    if has_complex and ops != ["sum"]:
        raise InputError("--op: the network reduces no complex product; study sums, or real data")
    return (COMPLEX_NOTE,) if has_complex else ()


def _vectors(path: Path, dtypes: list[str], ops: list[str]) -> tuple[list[InputArray], list[str]]:
    """A vector for each of `dtypes`, or else for each float type in the file; and notes."""
    text_dtype = dtypes[0] if len(dtypes) == 1 else "float64" if dtypes else "float32"
    tensors = open_tensors(path, text_dtype)
    notes, tensors = list(_complex_notes(tensors.has_complex, ops)), tensors.in_parts()
    if not (1 <= tensors.ranks <= library().max_ranks and any(p.count for p in tensors.parts)):
        shape = (tensors.ranks, sum(part.count for part in tensors.parts))
        limits = f"1 to {library().max_ranks:,} ranks and at least one element"
        raise InputError(f"its shape is {shape}; it needs {limits}")
    if not (stored := tensors.real_dtypes):
        raise InputError(f"it holds {listing(tensors.dtypes)}; the study takes {', '.join(DTYPES)}")
    notes += [note for note in (tensors.note, tensors.note_on_others(stored)) if note]
    if dtypes:
        return [tensors.vector(dtype, stored) for dtype in dtypes], notes
    if len(stored) > 1:
        notes.append("The tensors of each type are one vector; --dtype would join them all.")
    return [tensors.vector(dtype) for dtype in stored], notes


def _user_data(
    path: Path,
    dtypes: list[str],
    ops: list[str],
    rank_counts: list[int],
    trials: int | None,
    seed: int,
) -> list[UserData]:
    most = checked_trials(trials, MOST_TRIALS)
    with located(f"--input: {path}"):
        vectors, notes = _vectors(path, dtypes, ops)
        found = [
            UserData(vector, ranks, min(most, vector.count), seed, tuple(notes))
            for vector in vectors
            for ranks in rank_counts or [vector.ranks]
        ]
        empty = [f"{d.array.dtype} on {d.ranks:,} ranks" for d in found if not d.live.any()]
        if len(empty) == len(found):
            raise InputError(
                f"as {empty[0]}, its {found[0].count:,} elements under study are all zero; "
                "give other data, or take more of it"
            )
    if empty:
        notes.append(f"Left out because every value is zero: {', '.join(empty)}.")
        return [replace(data, assumed=tuple(notes)) for data in found if data.live.any()]
    return found


def make_workloads(
    dtype: Names,
    op: Names,
    ranks: Numbers,
    distribution: Names,
    input_path: Path | str | None,
    trials: int | None,
    seed: int,
) -> list[Workload]:
    """Every combination of the options, with defaults for those that are empty."""
    ops = checked_names("--op", op, OPS) or ["sum"]
    named = checked_names("--dtype", dtype, DTYPES)
    notes = _complex_notes(any(name in PART_TYPES for name in named), ops)
    dtypes = list(dict.fromkeys(PART_TYPES.get(name, name) for name in named))
    rank_counts = checked_numbers("--ranks", ranks, 1, library().max_ranks)
    distributions = checked_names("--distribution", distribution, DISTRIBUTIONS)
    seed = checked_seed(seed)

    if input_path is not None:
        if distributions:
            raise InputError("--distribution: --input gives the data; leave out --distribution")
        return [
            Workload(
                data.array.dtype, each_op, data.ranks, data.count, seed, file=data, notes=notes
            )
            for data in _user_data(Path(input_path), dtypes, ops, rank_counts, trials, seed)
            for each_op in ops
        ]

    workloads = [
        Workload(
            each_dtype,
            each_op,
            count,
            checked_trials(trials, min(4096, max(128, 2**20 // count))),
            seed,
            drawn,
            notes=notes,
        )
        for each_dtype, each_op, count, drawn in product(
            dtypes or ["float32"],
            ops,
            rank_counts or [DEFAULT_RANKS],
            distributions or DISTRIBUTIONS,
        )
        if (each_op, drawn) != ("prod", "cancellation")
    ]
    if not workloads:
        raise InputError("--distribution: a product has no cancellation; name another")
    return workloads
