"""Least squares on relative error, so that small messages count as much as large ones."""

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
    import numpy as np  # NumPy and SciPy are slow to import
    from scipy.optimize import nnls

    sizes, times, scales = np.array(samples, dtype=float).T
    terms = np.column_stack([1 / scales, sizes / scales])
    norms = np.linalg.norm(terms, axis=0)  # seconds and seconds per byte are far apart
    alpha_s, beta_s_per_byte = nnls(terms / norms, times / scales)[0] / norms
    return Line(float(alpha_s), float(beta_s_per_byte))


def fit_split(samples: Sequence[Sample], limit: float) -> Ranges:
    small = [sample for sample in samples if sample.bytes <= limit]
    large = [sample for sample in samples if sample.bytes > limit]
    return Ranges(limit, fit_line(small), fit_line(large or small))


def fit_ranges(samples: Sequence[Sample]) -> Ranges:
    """Splits at the size that fits best. Each line needs two sizes, or else one line serves all."""
    sizes = sorted({sample.bytes for sample in samples})
    splits = [fit_split(samples, limit) for limit in sizes[1:-2] or sizes[-1:]]
    return min(splits, key=lambda ranges: misfit(ranges, samples))
