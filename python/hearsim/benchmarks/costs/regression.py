"""Least squares on relative error, so that small messages count as much as large ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Sample(NamedTuple):
    bytes: float
    time_s: float
    scale_s: float  # its error counts as a share of this


@dataclass(frozen=True)
class Line:
    """Hockney's model."""

    alpha_s: float
    beta_s_per_byte: float

    def __call__(self, size: float) -> float:
        return self.alpha_s + self.beta_s_per_byte * size


@dataclass(frozen=True)
class Ranges:
    """One line up to and including `limit_bytes`, and another above."""

    limit_bytes: float
    small: Line
    large: Line

    def line(self, size: float) -> Line:
        return self.small if size <= self.limit_bytes else self.large

    def __call__(self, size: float) -> float:
        return self.line(size)(size)


def misfit(model: Line | Ranges, samples: Sequence[Sample]) -> float:
    return sum(((model(size) - time) / scale) ** 2 for size, time, scale in samples)


def fit_line(samples: Sequence[Sample]) -> Line:
    """The best line with neither parameter negative."""

    def moment(size_power: int, time_power: int) -> float:
        return math.fsum(x**size_power * y**time_power / s**2 for x, y, s in samples)

    n, x, xx, y, xy = moment(0, 0), moment(1, 0), moment(2, 0), moment(0, 1), moment(1, 1)
    lines = [Line(max(y / n, 0), 0), Line(0, max(xy / xx, 0))]
    if (spread := n * xx - x * x) > 1e-12 * n * xx:
        alpha, beta = (y * xx - x * xy) / spread, (n * xy - x * y) / spread
        if alpha >= 0 and beta >= 0:
            return Line(alpha, beta)
    return min(lines, key=lambda line: misfit(line, samples))


def fit_split(samples: Sequence[Sample], limit: float) -> Ranges:
    small = [sample for sample in samples if sample.bytes <= limit]
    large = [sample for sample in samples if sample.bytes > limit]
    return Ranges(limit, fit_line(small), fit_line(large or small))


def fit_ranges(samples: Sequence[Sample]) -> Ranges:
    """The limit is the size that fits best and leaves two on each side, or else the largest."""
    sizes = sorted({sample.bytes for sample in samples})
    splits = [fit_split(samples, limit) for limit in sizes[1:-2] or sizes[-1:]]
    return min(splits, key=lambda ranges: misfit(ranges, samples))
