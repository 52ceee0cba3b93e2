"""The user's vectors at the type and rank count under study, and what one pass over them finds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearsim.data import InputArray, Span

# An exact copy of a rank would repeat its rounding errors, which would then add up in step.
_FACTORS = (0.75, 1.25)
_PIECE_VALUES = 2**21


@dataclass(frozen=True)
class Extreme:
    """A value that decides whether a scheme holds the data. `rank` is None for a drawn rank."""

    value: float
    rank: int | None
    element: int


@dataclass
class _Survey:
    live: NDArray[np.bool_]  # for each column, whether any rank's value is not zero
    non_finite: Extreme | None = None
    zero: Extreme | None = None
    largest: Extreme | None = None  # of the finite, nonzero magnitudes
    smallest: Extreme | None = None
    underflows: int = 0
    overflows: int = 0

    def take(self, values: NDArray[Any], start: int) -> None:
        def at(index: np.intp) -> Extreme:
            rank, column = divmod(int(index), values.shape[1])
            return Extreme(abs(float(values[rank, column])), rank, start + column)

        # Without the sign bit, floats are ordered as their bits are.
        unsigned = np.dtype(f"u{values.itemsize}")
        bits = values.view(unsigned) & unsigned.type(np.iinfo(unsigned).max >> 1)
        self.live[start : start + values.shape[1]] = bits.any(axis=0)
        if self.zero is None and not bits.all():
            self.zero = at(bits.argmin())
        if (non_finite := bits >= np.array(np.inf, values.dtype).view(unsigned)).any():
            self.non_finite = self.non_finite or at(non_finite.argmax())
            bits[non_finite] = 0
        if bits.any():
            high, low = at(bits.argmax()), at((bits - unsigned.type(1)).argmin())
            self.largest = max(self.largest or high, high, key=lambda found: found.value)
            self.smallest = min(self.smallest or low, low, key=lambda found: found.value)

    def compare(self, stored: NDArray[np.float64], rounded: NDArray[Any]) -> None:
        self.underflows += int(np.count_nonzero((rounded == 0) & (stored != 0)))
        self.overflows += int(np.count_nonzero(np.isinf(rounded) & np.isfinite(stored)))


@dataclass(frozen=True)
class UserData:
    """The first `count` elements, on `ranks` ranks.

    If the array has more than `ranks` rows, the first are taken. If it has fewer, each further rank
    is a row drawn at random, times a random factor.
    """

    array: InputArray
    ranks: int
    count: int
    seed: int
    assumed: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.array.path.name

    @property
    def spans(self) -> list[Span]:
        clipped = (replace(span, stop=min(span.stop, self.count)) for span in self.array.spans)
        return [span for span in clipped if span.start < span.stop]

    @property
    def live(self) -> NDArray[np.bool_]:
        """For each column, whether any rank's value is not zero."""
        return self._survey.live

    @property
    def _stored_ranks(self) -> int:
        return min(self.ranks, self.array.ranks)

    @property
    def _other_dtypes(self) -> list[str]:
        return sorted({part.dtype for part in self.array.parts} - {self.array.dtype})

    @cached_property
    def _survey(self) -> _Survey:
        survey = _Survey(np.zeros(self.count, bool))
        unrounded = replace(self.array, dtype="float64") if self._other_dtypes else None
        rows, width = slice(self._stored_ranks), max(_PIECE_VALUES // self._stored_ranks, 1)
        with np.errstate(invalid="ignore"):  # signalling NaNs
            for start in range(0, self.count, width):
                columns = slice(start, min(start + width, self.count))
                values = self.array.read(rows, columns)
                survey.take(values, start)
                if unrounded:
                    survey.compare(unrounded.read(rows, columns), values)
        return survey

    @cached_property
    def _draws(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """For each further rank, the array's rank that it copies, and its factor."""
        random, further = np.random.default_rng(self.seed), self.ranks - self._stored_ranks
        return random.integers(self.array.ranks, size=further), random.uniform(*_FACTORS, further)

    def _scaled(self, values: NDArray[Any], factors: NDArray[np.float64] | float) -> NDArray[Any]:
        """The values times the factors, clipped so that a finite value stays finite."""
        infinity = np.array(np.inf, self.array.dtype)
        top = float(np.nextafter(infinity, np.zeros_like(infinity)))
        with np.errstate(over="ignore", invalid="ignore"):
            wide = values.astype(np.float64)
            scaled = np.where(np.isfinite(wide), np.clip(wide * factors, -top, top), wide)
            return scaled.astype(self.array.dtype)

    def read(self, runs: list[slice]) -> NDArray[Any]:
        """Every rank's values in these runs of columns, side by side."""
        stored = np.hstack([self.array.read(slice(self._stored_ranks), run) for run in runs])
        if self.ranks == len(stored):
            return stored
        values = np.empty((self.ranks, stored.shape[1]), stored.dtype)
        values[: len(stored)] = stored
        (sources, factors), further = self._draws, values[len(stored) :]
        height = max(_PIECE_VALUES // stored.shape[1], 1)
        for rows in (slice(first, first + height) for first in range(0, len(further), height)):
            further[rows] = self._scaled(stored[sources[rows]], factors[rows, None])
        return values

    @cached_property
    def extremes(self) -> list[Extreme]:
        """A scheme holds a range of magnitudes, so one that holds these holds every value."""
        survey = self._survey
        found = [survey.non_finite, survey.zero, survey.largest, survey.smallest]
        if self.ranks > self.array.ranks and survey.largest and survey.smallest:
            factors = self._draws[1]
            for end, factor in ((survey.largest, factors.max()), (survey.smallest, factors.min())):
                value = float(self._scaled(np.array([end.value]), factor)[0])
                found.append(Extreme(value, None, end.element))
        return [extreme for extreme in found if extreme]

    def notes(self) -> Iterator[str]:
        """How the data under study differs from the file."""
        yield from self.assumed
        array, survey = self.array, self._survey
        if self.count < array.count:
            yield f"Only the first {self.count:,} of {array.count:,} elements were taken."
        if self.ranks < array.ranks:
            yield f"{self.ranks:,} ranks are the first {self.ranks:,} of the {array.ranks:,} given."
        if self.ranks > array.ranks:
            yield (
                f"{self.ranks:,} ranks are extrapolated: the {array.ranks:,} given, and "
                f"{self.ranks - array.ranks:,} drawn from them at random, each times a factor "
                f"between {_FACTORS[0]} and {_FACTORS[1]}. Real ranks would differ more."
            )
        if others := self._other_dtypes:
            yield (
                f"{array.dtype} is extrapolated: the {' and '.join(others)} values were rounded to "
                f"it, which made {survey.underflows:,} zero and {survey.overflows:,} infinite. "
                "Errors are against the rounded values, and a wider type adds no digits."
            )
