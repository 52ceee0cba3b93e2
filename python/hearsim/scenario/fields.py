"""The types of value that a scenario key can hold."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    PlainSerializer,
)
from pydantic_core import CoreSchema, core_schema

from hearsim._base import units
from hearsim.errors import nearest

IDEAL = math.inf
"""The rate of a resource that takes no time."""
ABSENT = 0.0
"""The rate of an ALU that the switch lacks."""


@dataclass(frozen=True, eq=False)
class OneOf:
    """Marks a string that must be one of `names`, in any letter case."""

    names: Collection[str]

    def check(self, value: object) -> str:
        name = str(value).strip().lower()
        if name in self.names:
            return name
        close = nearest(name, self.names)
        hint = f' (did you mean "{close}"?)' if close else ""
        raise ValueError(f'"{value}" is not available{hint}; choose from {", ".join(self.names)}')

    def __get_pydantic_core_schema__(
        self, source: object, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        return core_schema.no_info_before_validator_function(self.check, handler(source))


def _write_number(number: float) -> str:
    return f"{number:,}" if isinstance(number, int) else f"{number:,.15g}"


def _write_percentage(share: float) -> str:
    return f"{_write_number(100 * share)}%"


@dataclass(frozen=True)
class Between:
    """Marks the range of a number, in base units and with both ends included.

    A key has at most one, so every value outside it gets the same limits in its message. `write`
    gives a number its unit. A value that is written as a percentage is answered in percentages.

    A key that some schemes ignore also lets the values in `left_to_scheme` through. A scheme that
    uses the key refuses them itself, with the same limits.
    """

    low: float
    high: float
    write: Callable[[Any], str] = _write_number
    reason: str | None = None
    left_to_scheme: range | None = None

    def check(self, given: object, parse: Callable[[object], float]) -> float:
        value = parse(given)
        if self.low <= value <= self.high or value in (self.left_to_scheme or ()):
            return value
        write = _write_percentage if str(given).rstrip().endswith("%") else self.write
        message = f"must be between {write(self.low)} and {write(self.high)}, not {write(value)}"
        raise ValueError(f"{message}; {self.reason}" if self.reason else message)

    def __get_pydantic_core_schema__(
        self, source: object, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        return core_schema.no_info_wrap_validator_function(self.check, handler(source))


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


def _not_empty(size: int) -> int:
    if not size:
        raise ValueError("must be at least 1 B, not 0 B")
    return size


def _rate_or_word(words: Mapping[str, float]) -> BeforeValidator:
    def parse(value: object) -> float:
        word = str(value).strip().lower()
        if word in words:
            return words[word]
        try:
            return units.parse_rate(value)
        except ValueError as error:
            listed = " or ".join(f'"{word}"' for word in words)
            raise ValueError(f"{error} (this key also takes {listed})") from None

    return BeforeValidator(parse)


def _write_rate_or_word(rate: float) -> str:
    return {IDEAL: "ideal", ABSENT: "none"}.get(rate) or units.write_rate(rate)


def _write_link_rate(rate: float) -> str:
    return units.write_rate(rate, bits=True)


Whole = Annotated[int, BeforeValidator(_not_boolean)]
Real = Annotated[float, BeforeValidator(_not_boolean)]
Fractional = Annotated[float, BeforeValidator(units.parse_share)]
"""A number, or a percentage."""
_Time = Annotated[int, BeforeValidator(units.parse_time), PlainSerializer(units.write_time)]

Count = Annotated[Whole, Between(0, 2**31 - 1)]
PositiveCount = Annotated[Whole, Between(1, 2**31 - 1)]
WideCount = Annotated[Whole, Between(0, 2**63 - 1)]
Integer = Annotated[Whole, Between(1 - 2**31, 2**31 - 1)]
Magnitude = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_not_boolean)]
Bytes = Annotated[int, BeforeValidator(units.parse_size), PlainSerializer(units.write_size)]
PositiveBytes = Annotated[Bytes, AfterValidator(_not_empty)]
# The core's clock runs to 2^60 ps, and a single latency or cost may take a 1024th of that.
Picoseconds = Annotated[_Time, Between(0, 1125 * units.PS_PER_S, units.write_time)]
LongPicoseconds = Annotated[_Time, Between(0, 1_152_921 * units.PS_PER_S, units.write_time)]
LinkRate = Annotated[float, BeforeValidator(units.parse_rate), PlainSerializer(_write_link_rate)]
HostLinkRate = Annotated[
    float, BeforeValidator(units.parse_rate), PlainSerializer(units.write_rate)
]
Hertz = Annotated[
    float, BeforeValidator(units.parse_frequency), PlainSerializer(units.write_frequency)
]
FlopRate = Annotated[
    float, BeforeValidator(units.parse_flop_rate), PlainSerializer(units.write_flop_rate)
]
Share = Annotated[Fractional, BeforeValidator(_not_boolean), Between(0, 1)]
Efficiency = Annotated[Fractional, BeforeValidator(_not_boolean), Between(0.01, 1)]
Factor = Annotated[Real, Between(1, 1000)]
HostRate = Annotated[float, _rate_or_word({"ideal": IDEAL}), PlainSerializer(_write_rate_or_word)]
AluRate = Annotated[
    float, _rate_or_word({"ideal": IDEAL, "none": ABSENT}), PlainSerializer(_write_rate_or_word)
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def key(default: object, description: str) -> Any:
    """Declare a key, with its default written as it would be in a file."""
    return Field(default=default, description=description, validate_default=True)
