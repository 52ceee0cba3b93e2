"""The native half of the study, which a build without MPFR lacks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from hearsim import _native
from hearsim.errors import InputError

if TYPE_CHECKING:
    from hearsim.precision.subjects import Subject
    from hearsim.precision.workloads import Workload

RawValues = NDArray[np.uint8]


class Counter(Protocol):
    def values(self) -> int: ...
    def stop(self) -> None: ...


class Library(Protocol):
    max_ranks: int
    Progress: type[Counter]

    def largest_drawn(self, workload: "Workload", /) -> float: ...
    def draw(self, workload: "Workload", trials: int, /) -> bytes: ...
    def admit(self, workload: "Workload", subject: "Subject", values: RawValues, /) -> None: ...

    def describe(
        self, workload: "Workload", subject: "Subject", count: int, /
    ) -> tuple[str, list[str], list[tuple[bool, int]], float]:
        """The leak, the notes, whether each round is sealed and its bytes, the largest input."""

    def measure(
        self,
        workload: "Workload",
        subjects: list["Subject"],
        shapes: Sequence[str],
        first_trial: int,
        trials: int,
        given: RawValues | None,
        counter: Counter,
        /,
    ) -> bytes:
        """Doubles, by subject, shape, trial and scale."""


def library() -> Library:
    if (found := getattr(_native, "precision", None)) is None:
        raise InputError(
            "the precision study needs MPFR, which this build lacks; "
            "install libmpfr-dev and libgmp-dev, and build hearsim again"
        )
    return cast(Library, found)
