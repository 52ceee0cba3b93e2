"""Round values for the ticks of an axis: at least four, and in the unit that the labels use."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

from matplotlib.axis import Axis
from matplotlib.ticker import NullLocator

from hearsim._base import units

FEWEST_TICKS = 4
_MOST_TICKS = 8
_SLACK = 1e-9  # for the rounding of floats


@dataclass(frozen=True)
class Unit:
    """How values are written, which decides which of them are round."""

    show: Callable[[float], str]
    binary: bool = False  # powers of two are round
    whole: bool = False  # there are no fractions
    factor: float = 1  # from a value to the number that is shown, as from bytes to bits

    def label(self, value: float) -> str:
        return self.show(value) if value else "0"


NUMBER = Unit(lambda number: f"{number:,.10g}")
COUNT = Unit(NUMBER.show, whole=True)
SHARE = Unit(lambda share: f"{share:.0%}")
SECONDS = Unit(units.show_time)
BYTES = Unit(units.show_size, binary=True, whole=True)
BIT_RATE = Unit(units.show_bit_rate, factor=8)


def linear_ticks(low: float, high: float, unit: Unit) -> list[float]:
    """From `low` or below to `high` or above, which must be greater."""
    low, high = low * unit.factor, high * unit.factor
    longest = (high - low) / (FEWEST_TICKS - 1)
    base, multiples = (2.0, [1]) if unit.binary else (10.0, [1, 2, 5])
    power = base ** math.floor(math.log(longest, base) + _SLACK)
    step = max(m * power for m in multiples if m == 1 or m * power <= longest)
    step = max(step, 1) if unit.whole else step
    first = math.floor(low / step + _SLACK)
    last = max(math.ceil(high / step - _SLACK), first + FEWEST_TICKS - 1)
    return [index * step / unit.factor for index in range(first, last + 1)]


def log_ticks(low: float, high: float, unit: Unit) -> list[float]:
    """From `low` or below to `high` or above, which must be at least eight times as much."""
    low, high = low * unit.factor * (1 + _SLACK), high * unit.factor * (1 - _SLACK)
    base = 2.0 if unit.binary else 10.0

    def covering(multiples: Sequence[int], stride: int) -> list[float]:
        first, last = (math.floor(math.log(end, base) / stride) for end in (low, high))
        values = [m * base ** (stride * e) for e in range(first, last + 2) for m in multiples]
        below, above = max(v for v in values if v <= low), min(v for v in values if v >= high)
        return [value / unit.factor for value in values if below <= value <= above]

    for multiples in () if unit.binary else ([1, 2, 5], [1, 3]):
        if len(ticks := covering(multiples, 1)) <= _MOST_TICKS:
            return ticks
    return next(ticks for stride in count(1) if len(ticks := covering([1], stride)) <= _MOST_TICKS)


def spans(values: Sequence[float], ratio: float) -> bool:
    """Whether the values are positive and differ by this ratio, and so call for a log axis."""
    return min(values) > 0 and max(values) >= ratio * min(values)


def set_ticks(axis: Axis, ticks: Sequence[float], unit: Unit) -> None:
    axis.set_ticks(ticks, [unit.label(tick) for tick in ticks])
    axis.set_minor_locator(NullLocator())
