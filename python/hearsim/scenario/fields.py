"""The types of value that a scenario key can hold."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import (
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


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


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


Count = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(_not_boolean)]
PositiveCount = Annotated[int, Field(ge=1, lt=2**31), BeforeValidator(_not_boolean)]
WideCount = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_not_boolean)]
Integer = Annotated[int, Field(gt=-(2**31), lt=2**31), BeforeValidator(_not_boolean)]
Magnitude = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_not_boolean)]
Bytes = Annotated[int, BeforeValidator(units.parse_size), PlainSerializer(units.write_size)]
Picoseconds = Annotated[int, BeforeValidator(units.parse_time), PlainSerializer(units.write_time)]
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
Share = Annotated[float, Field(ge=0, lt=1), BeforeValidator(units.parse_share)]
Efficiency = Annotated[
    float, Field(ge=0.01, le=1), BeforeValidator(units.parse_share), BeforeValidator(_not_boolean)
]
Factor = Annotated[float, Field(ge=1, le=1000), BeforeValidator(_not_boolean)]
HostRate = Annotated[float, _rate_or_word({"ideal": IDEAL}), PlainSerializer(_write_rate_or_word)]
AluRate = Annotated[
    float, _rate_or_word({"ideal": IDEAL, "none": ABSENT}), PlainSerializer(_write_rate_or_word)
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def key(default: object, description: str) -> Any:
    """Declare a key, with its default written as it would be in a file."""
    return Field(default=default, description=description, validate_default=True)
