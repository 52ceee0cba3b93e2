"""Which columns of the user's vector are measured: all, or whole blocks from every tensor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hearsim.data import Span
from hearsim.precision.user_data import UserData


@dataclass(frozen=True)
class Stratum:
    """One tensor's share of the measured columns."""

    name: str
    elements: int
    zero_columns: int
    measured: slice  # the tensor's place among the measured columns
    weight: float  # the columns that each of the tensor's trials stands for


@dataclass(frozen=True)
class Columns:
    """The blocks with these numbers, laid end to end. Only the vector's last block is short."""

    data: UserData
    block: int
    numbers: NDArray[np.intp]

    def _place(self, column: int) -> int:
        """How many measured columns lie before this one."""
        before = int(np.searchsorted(self.numbers, column // self.block))
        is_measured = before < len(self.numbers) and self.numbers[before] == column // self.block
        return before * self.block + (column % self.block if is_measured else 0)

    @property
    def count(self) -> int:
        return self._place(self.data.count)

    def runs(self, first: int, count: int) -> list[slice]:
        """Where these measured columns lie in the vector. `first` starts a block."""
        numbers = self.numbers[first // self.block : -(-(first + count) // self.block)]
        return [
            slice(int(run[0]) * self.block, min((int(run[-1]) + 1) * self.block, self.data.count))
            for run in np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
        ]

    @cached_property
    def live(self) -> NDArray[np.bool_]:
        """For each measured column, whether it is a trial: nonzero on at least one rank."""
        return np.concatenate([self.data.live[run] for run in self.runs(0, self.count)])

    @cached_property
    def strata(self) -> list[Stratum]:
        def stratum(span: Span) -> Stratum:
            measured = slice(self._place(span.start), self._place(span.stop))
            live = int(np.count_nonzero(self.data.live[span.start : span.stop]))
            weight = live / max(int(np.count_nonzero(self.live[measured])), 1)
            elements = span.stop - span.start
            return Stratum(span.name, elements, elements - live, measured, weight)

        return [stratum(span) for span in self.data.spans]

    @cached_property
    def weights(self) -> NDArray[np.float64] | None:
        """How many columns each sampled column stands for. None if every trial was measured."""
        if all(stratum.weight <= 1 for stratum in self.strata):
            return None
        lengths = [stratum.measured.stop - stratum.measured.start for stratum in self.strata]
        return np.repeat([stratum.weight for stratum in self.strata], lengths)


def _live_blocks(data: UserData, span: Span, block: int) -> NDArray[np.intp]:
    """The numbers of the blocks in which this tensor has a trial."""
    numbers = np.arange(span.start // block, -(-span.stop // block))
    starts = np.maximum(numbers * block - span.start, 0)
    return numbers[np.logical_or.reduceat(data.live[span.start : span.stop], starts)]


def choose_columns(data: UserData, block: int, most: int | None) -> Columns:
    """Every column, or if there are over `most`, about that many.

    Half of a sample is shared equally among the tensors, and half by their size. Each gets at
    least one block, and blocks of zeros alone are passed over.
    """
    if most is None or data.count <= most:
        return Columns(data, block, np.arange(-(-data.count // block)))
    tensors = [found for span in data.spans if (found := _live_blocks(data, span, block)).size]
    total, wanted = sum(map(len, tensors)), most / block
    if total > wanted:
        random = np.random.default_rng([data.seed, 1])
        shares = (wanted / 2 * (1 / len(tensors) + len(found) / total) for found in tensors)
        tensors = [
            random.choice(found, min(max(round(share), 1), len(found)), replace=False)
            for found, share in zip(tensors, shares, strict=True)
        ]
    return Columns(data, block, np.unique(np.concatenate(tensors)))
