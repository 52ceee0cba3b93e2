"""The interface of `_native.precision`, which a build without MPFR lacks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypedDict, cast

import numpy as np
from numpy.typing import NDArray

from hearsim import _native
from hearsim.errors import InputError

RawValues = NDArray[np.uint8]


@dataclass(frozen=True)
class Inputs:
    """`trials` separate reductions, each of one value from every rank."""

    dtype: str
    op: str
    ranks: int
    trials: int
    seed: int
    distribution: str | None = None


@dataclass(frozen=True)
class Subject:
    """A scheme under study, with its parameters.

    A parameter is None if the scheme has no such parameter, or if it is still to be fitted.
    """

    scheme: str
    gamma: int | None = None
    delta: int | None = None
    noise: str | None = None
    scale_bits: int | None = None
    scale_block: int | None = None
    exponent_block: int | None = None


class Description(TypedDict):
    leak: str
    notes: list[str]
    rounds: list[tuple[bool, int]]  # whether each round is sealed, and its bytes
    largest_input: float
    delta: int  # of HFP lanes
    block: int  # the elements that share a scale
    infinity_is_nan: bool
    infinity_spoils_block: bool


class Counter(Protocol):
    def values(self) -> int: ...
    def stop(self) -> None: ...


class Library(Protocol):
    max_ranks: int
    Progress: type[Counter]

    def largest_drawn(self, inputs: Inputs, /) -> float: ...
    def draw(self, inputs: Inputs, trials: int, /) -> bytes: ...
    def admit(self, inputs: Inputs, subject: Subject, values: RawValues, /) -> None: ...
    def describe(self, inputs: Inputs, subject: Subject, count: int, /) -> Description: ...

    def measure(
        self,
        inputs: Inputs,
        subjects: list[Subject],
        shapes: Sequence[str],
        first_trial: int,
        trials: int,
        given: RawValues | None,
        counter: Counter,
        /,
    ) -> tuple[bytes, bytes]:
        """Doubles: the errors by subject, shape, trial and scale, and each trial's |truth|."""


def library() -> Library:
    if (found := getattr(_native, "precision", None)) is None:
        raise InputError(
            "the precision study needs MPFR, which this build lacks; "
            "install libmpfr-dev and libgmp-dev, and build hearsim again"
        )
    return cast(Library, found)
