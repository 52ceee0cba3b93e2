"""The data that schemes are tried on: drawn from a distribution, or read from the user's files."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearsim.data import InputArray, open_input
from hearsim.errors import InputError, located
from hearsim.precision import options
from hearsim.precision.library import RawValues, library
from hearsim.precision.options import Names, Numbers

DTYPES = ("float16", "bfloat16", "float32", "float64")
OPS = ("sum", "prod")
SHAPES = ("tree", "chain")
DISTRIBUTIONS = ("exponential", "uniform", "normal", "cancellation")
DEFAULT_RANKS = 256
MOST_TRIALS = 10**12

_PIECE_VALUES = 2**20


@dataclass(frozen=True)
class Workload:
    """`trials` separate reductions, each of one value from every rank."""

    dtype: str
    op: str
    ranks: int
    trials: int
    seed: int
    distribution: str | None = None
    file: InputArray | None = None

    def _read(self, ranks: slice, trials: slice) -> NDArray[Any]:
        assert self.file is not None
        return self.file.read(ranks, trials)

    def given(self, first_trial: int, trials: int) -> RawValues | None:
        """The file's values for a batch of trials."""
        if self.file is None:
            return None
        return self._read(slice(None), slice(first_trial, first_trial + trials)).view(np.uint8)

    def pieces(self) -> Iterator[tuple[int, int, NDArray[Any]]]:
        """The file in blocks of ranks by trials, each after its first rank and first trial."""
        height = max(1, _PIECE_VALUES // self.trials)
        for rank, start in product(
            range(0, self.ranks, height), range(0, self.trials, _PIECE_VALUES)
        ):
            trials = slice(start, min(start + _PIECE_VALUES, self.trials))
            yield rank, start, self._read(slice(rank, rank + height), trials)

    @cached_property
    def largest(self) -> float:
        """No finite magnitude is larger."""
        if self.file is None:
            return library().largest_drawn(self)
        with np.errstate(invalid="ignore"):  # signalling NaNs
            pieces = (np.abs(values.astype(np.float64)) for *_, values in self.pieces())
            return max(float(piece.max(initial=0, where=np.isfinite(piece))) for piece in pieces)


def checked_seed(seed: int) -> int:
    return options.number("--seed", seed, 0, 2**64 - 1)


def checked_trials(trials: int | None, default: int) -> int:
    return default if trials is None else options.number("--trials", trials, 1, MOST_TRIALS)


def _open(path: Path, text_dtype: str) -> InputArray:
    with located(f"--input: {path}"):
        file = open_input(path, text_dtype)
        if file.dtype not in DTYPES:
            raise InputError(f"it holds {file.dtype}; the study takes {', '.join(DTYPES)}")
        if not (1 <= file.ranks <= library().max_ranks and file.count):
            limits = f"1 to {library().max_ranks:,} ranks and at least one element"
            raise InputError(f"its shape is {(file.ranks, file.count)}; it needs {limits}")
    return file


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
    ops = options.names("--op", op, OPS) or ["sum"]
    dtypes = options.names("--dtype", dtype, DTYPES)
    rank_counts = options.numbers("--ranks", ranks, 1, library().max_ranks)
    distributions = options.names("--distribution", distribution, DISTRIBUTIONS)
    seed = checked_seed(seed)

    if input_path is not None:
        file = _open(Path(input_path), dtypes[0] if dtypes else "float32")
        for option, clashes in (
            ("--dtype", dtypes not in ([], [file.dtype])),
            ("--ranks", rank_counts not in ([], [file.ranks])),
            ("--distribution", bool(distributions)),
        ):
            if clashes:
                holds = f"{file.ranks:,} ranks of {file.dtype}"
                raise InputError(f"{option}: --input gives the data, {holds}; leave out {option}")
        count = min(checked_trials(trials, file.count), file.count)
        return [Workload(file.dtype, each, file.ranks, count, seed, file=file) for each in ops]

    workloads = [
        Workload(
            each_dtype,
            each_op,
            count,
            checked_trials(trials, min(4096, max(128, 2**20 // count))),
            seed,
            drawn,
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
