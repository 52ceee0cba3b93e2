"""The schemes under study: their parameters, whether they hold the data, and what they cost."""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearsim import _native
from hearsim.precision import options
from hearsim.precision.library import library
from hearsim.precision.options import Names, Numbers
from hearsim.precision.workloads import Workload

SCHEMES = ("plain", "hfp", "hfp-log", "fixed", "exact", "aligned", "sealed")
_PRODUCT_SCHEMES = ("plain", "hfp", "fixed", "sealed")
_MAX_GAMMA = 32
_MAX_DELTA = 12
_MAX_SCALE_BITS = 1100
_WIRE_ELEMENTS = 2**16  # the length of vector at which drawn data is priced


@dataclass(frozen=True)
class Subject:
    """A parameter is None if the scheme has no such parameter, or if it is still to be fitted."""

    scheme: str
    gamma: int | None = None
    delta: int | None = None
    noise: str | None = None
    scale_bits: int | None = None


NATIVE = Subject("plain")


@dataclass(frozen=True)
class Entry:
    """A subject fitted to a workload. If it is `refused`, that says why and the rest is empty."""

    subject: Subject
    refused: str | None = None
    leak: str | None = None
    notes: tuple[str, ...] = ()
    rounds: int = 0
    wire_bytes: float | None = None
    in_network: bool | None = None


def _objection(workload: Workload, subject: Subject) -> str | None:
    """Why the scheme cannot hold the data, if it cannot."""

    def objection_to(values: NDArray[Any]) -> str | None:
        try:
            library().admit(workload, subject, values.view(np.uint8))
        except _native.InputError as error:
            return str(error)
        return None

    if workload.file is None:
        reason = objection_to(np.array([workload.largest], workload.dtype))
        return reason and reason.replace("element 0", "the largest value that may be drawn")
    for first_rank, start, block in workload.pieces():
        if not objection_to(block):
            continue
        for rank, values in enumerate(block, first_rank):
            if reason := objection_to(values):
                offset = f", counting from element {start}" if start else ""
                return f"{workload.file.path.name}, rank {rank}{offset}: {reason}"
    return None


def _entry(workload: Workload, subject: Subject) -> Entry:
    count = workload.file.count if workload.file else _WIRE_ELEMENTS
    try:
        leak, notes, rounds, _ = library().describe(workload, subject, count)
    except _native.InputError as error:
        return Entry(subject, str(error))
    if reason := _objection(workload, subject):
        return Entry(subject, reason)
    wire = sum(_native.sealed_size(size) if sealed else size for sealed, size in rounds)
    return Entry(subject, None, leak, tuple(notes), len(rounds), wire / count, not rounds[-1][0])


def _finest_scale(workload: Workload, subject: Subject) -> int:
    def overflows(scale_bits: int) -> bool:
        *_, limit = library().describe(workload, replace(subject, scale_bits=scale_bits), 1)
        return limit < workload.largest

    scales = range(-_MAX_SCALE_BITS, _MAX_SCALE_BITS + 1)
    return scales[max(bisect_left(scales, True, key=overflows) - 1, 0)]


def fit(workload: Workload, subject: Subject, *, widen: bool = False) -> Entry:
    """Fill in the parameters that were left open.

    `fixed` takes the finest scale that holds the data, and `hfp-log` the least delta. `hfp` takes
    its default delta, or with `widen` the least from there up that holds the data.
    """
    if subject.scheme == "fixed" and subject.scale_bits is None:
        with suppress(_native.InputError):  # the entry reports it
            subject = replace(subject, scale_bits=_finest_scale(workload, subject))
    if subject.gamma is None or subject.delta is not None:
        return _entry(workload, subject)

    default = 2 if (subject.scheme, workload.op) == ("hfp", "sum") else 0
    first = _entry(workload, replace(subject, delta=default))
    if first.refused and (widen or subject.scheme == "hfp-log"):
        for delta in range(default + 1, _MAX_DELTA + 1):
            if not (wider := _entry(workload, replace(subject, delta=delta))).refused:
                return wider
        return replace(first, refused=f"{first.refused} (no larger delta holds it either)")
    return first


def make_subjects(
    op: str,
    scheme: Names,
    gamma: Numbers,
    delta: Numbers,
    noise: str | None,
    scale_bits: int | None,
    default_gammas: Sequence[int],
) -> list[Subject]:
    """Each scheme with every combination of its own parameters."""
    schemes = options.names("--scheme", scheme, SCHEMES)
    gammas = options.numbers("--gamma", gamma, 0, _MAX_GAMMA) or default_gammas
    deltas: Sequence[int | None] = options.numbers("--delta", delta, 0, _MAX_DELTA)
    if noise is not None:
        options.name("--noise", noise, _native.noises)
    if scale_bits is not None:
        options.number("--scale-bits", scale_bits, -_MAX_SCALE_BITS, _MAX_SCALE_BITS)

    subjects = []
    for name in schemes or (SCHEMES if op == "sum" else _PRODUCT_SCHEMES):
        if name in ("hfp", "hfp-log"):
            subjects += [Subject(name, *pair, noise) for pair in product(gammas, deltas or [None])]
        else:
            subjects.append(Subject(name, scale_bits=scale_bits if name == "fixed" else None))
    return subjects
