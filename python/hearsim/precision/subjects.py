"""The schemes under study: their parameters, whether they hold the data, and what they cost."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from hearsim import _native
from hearsim._base import schemes
from hearsim.errors import InputError
from hearsim.precision.library import Description, Subject, library
from hearsim.precision.options import (
    Names,
    Numbers,
    checked_name,
    checked_names,
    checked_numbers,
)
from hearsim.precision.results import Infinity
from hearsim.precision.workloads import Workload

# Every scheme for floats: native arithmetic, the paper's, and then the others.
SCHEMES = tuple(
    traits.name
    for traits in sorted(schemes.SCHEMES.values(), key=lambda t: (t.encrypts, not t.needs_fpu))
    if traits.fits("float32") and not traits.automatic
)
NATIVE = Subject("plain")

_MAX_GAMMA = 32
_MAX_DELTA = 12
_MAX_SCALE_BITS = 1100
_MAX_BLOCK = 2**20
_WIRE_ELEMENTS = 2**16  # the length of vector for the wire bytes of drawn data


@dataclass(frozen=True)
class Entry:
    """A subject fitted to a workload. If `refused` gives a reason, the later fields are unset."""

    subject: Subject
    refused: str | None = None
    leak: str | None = None
    notes: tuple[str, ...] = ()
    rounds: int = 0
    wire_bytes: float | None = None
    in_network: bool | None = None
    block: int = 1  # the elements that share a scale
    infinity: Infinity | None = None
    largest_input: float | None = None  # if the scheme has a limit of its own


def _takes(scheme: str, parameter: str) -> bool:
    return parameter in schemes.SCHEMES[scheme].parameters


def _objection_to(value: float, workload: Workload, subject: Subject) -> str | None:
    """Why the scheme cannot hold this value, which the reason calls "element 0"."""
    try:
        library().admit(workload, subject, np.array([value], workload.dtype).view(np.uint8))
    except _native.InputError as error:
        return str(error)
    return None


def _objection(workload: Workload, subject: Subject) -> str | None:
    """Why the scheme cannot hold the data, if it cannot."""
    if workload.file is None:
        reason = _objection_to(workload.largest, workload, subject)
        return reason and reason.replace("element 0", "the largest value that may be drawn")
    for extreme in workload.file.extremes:
        if reason := _objection_to(extreme.value, workload, subject):
            rank = "a drawn rank" if extreme.rank is None else f"rank {extreme.rank}"
            reason = reason.replace("element 0", f"element {extreme.element}")
            return f"{workload.file.name}, {rank}: {reason}"
    return None


def _infinity(workload: Workload, subject: Subject, plan: Description) -> Infinity:
    if _objection_to(math.inf, workload, subject):
        return "refused"
    if plan["infinity_spoils_block"]:
        return "block of NaN"
    return "NaN" if plan["infinity_is_nan"] else "kept"


def _entry(workload: Workload, subject: Subject) -> Entry:
    count = workload.file.array.count if workload.file else _WIRE_ELEMENTS
    try:
        plan = library().describe(workload, subject, count)
    except _native.InputError as error:
        return Entry(subject, str(error))
    if reason := _objection(workload, subject):
        return Entry(subject, reason)
    if _takes(subject.scheme, "scale_block"):
        subject = replace(subject, scale_block=plan["block"])
    if _takes(subject.scheme, "exponent_block"):
        subject = replace(subject, exponent_block=plan["block"])
    rounds = plan["rounds"]
    wire = sum(_native.sealed_size(size) if sealed else size for sealed, size in rounds)
    return Entry(
        subject,
        leak=plan["leak"],
        notes=tuple(plan["notes"]),
        rounds=len(rounds),
        wire_bytes=wire / count,
        in_network=not rounds[-1][0],
        block=plan["block"],
        infinity=_infinity(workload, subject, plan),
        largest_input=plan["largest_input"] if math.isfinite(plan["largest_input"]) else None,
    )


def _finest_scale(workload: Workload, subject: Subject) -> int:
    def overflows(scale_bits: int) -> bool:
        plan = library().describe(workload, replace(subject, scale_bits=scale_bits), 1)
        return plan["largest_input"] < workload.largest

    scales = range(-_MAX_SCALE_BITS, _MAX_SCALE_BITS + 1)
    return scales[max(bisect_left(scales, True, key=overflows) - 1, 0)]


def _with_delta(workload: Workload, subject: Subject, *, widen: bool) -> Entry:
    # Planning for one rank gives the default delta, even if that delta is too small for all ranks.
    alone = library().describe(replace(workload, ranks=1), subject, 1)
    first = _entry(workload, replace(subject, delta=alone["delta"]))
    if first.refused and (widen or math.isfinite(alone["largest_input"])):
        for delta in range(alone["delta"] + 1, _MAX_DELTA + 1):
            if not (wider := _entry(workload, replace(subject, delta=delta))).refused:
                return wider
        return replace(first, refused=f"{first.refused} (no larger delta holds it either)")
    return first


def fit(workload: Workload, subject: Subject, *, widen: bool = False) -> Entry:
    """Fill in the parameters that were left open.

    `fixed` takes the finest scale that holds the data, and `hfp-log` the least delta. `hfp` takes
    its default delta, or with `widen` the least from there up that holds the data.
    """
    with suppress(_native.InputError):  # the entry reports it
        if _takes(subject.scheme, "scale_bits") and subject.scale_bits is None:
            subject = replace(subject, scale_bits=_finest_scale(workload, subject))
        if _takes(subject.scheme, "delta") and subject.delta is None:
            return _with_delta(workload, subject, widen=widen)
    return _entry(workload, subject)


def fit_for_choice(workload: Workload, subject: Subject) -> list[Entry]:
    """The widened fit and, if it refuses an infinity, also the least delta that accepts one."""
    entry = fit(workload, subject, widen=True)
    if entry.infinity == "refused" and subject.delta is None and entry.subject.delta is not None:
        for delta in range(entry.subject.delta + 1, _MAX_DELTA + 1):
            wider = _entry(workload, replace(subject, delta=delta))
            if not wider.refused and wider.infinity != "refused":
                return [entry, wider]
    return [entry]


@dataclass(frozen=True)
class Wanted:
    """The schemes that were asked for, and the values of each parameter. Empty means default."""

    schemes: Sequence[str]
    parameters: Mapping[str, Sequence[Any]]


def checked_parameters(
    scheme: Names,
    gamma: Numbers,
    delta: Numbers,
    noise: str | None,
    scale_bits: int | None,
    scale_block: Numbers,
    exponent_block: Numbers,
) -> Wanted:
    named = checked_names("--scheme", scheme, SCHEMES)
    scales = () if scale_bits is None else scale_bits
    parameters: dict[str, Sequence[Any]] = {
        "gamma": checked_numbers("--gamma", gamma, 0, _MAX_GAMMA),
        "delta": checked_numbers("--delta", delta, 0, _MAX_DELTA),
        "noise": [] if noise is None else [checked_name("--noise", noise, _native.noises)],
        "scale_bits": checked_numbers("--scale-bits", scales, -_MAX_SCALE_BITS, _MAX_SCALE_BITS),
    }
    for name, given in (("scale_block", scale_block), ("exponent_block", exponent_block)):
        option = "--" + name.replace("_", "-")
        parameters[name] = checked_numbers(option, given, 1, _MAX_BLOCK)
        takers = [each for each in SCHEMES if _takes(each, name)]
        if parameters[name] and named and not set(named) & set(takers):
            raise InputError(f"{option}: it is for {', '.join(takers)}; add that to --scheme")
    return Wanted(named, parameters)


def _lane_filling_gammas(dtype: str) -> Sequence[int]:
    """The gammas that fill an integer lane. Any other costs as many bytes as the next of these."""
    return (0, 5, 16) if _native.dtypes[dtype] == 2 else (0, 16)


def make_subjects(
    workload: Workload, wanted: Wanted, hfp_gammas: Sequence[int] = (0, 1, 2)
) -> list[Subject]:
    """Each scheme with every combination of its own parameters."""
    covering = (name for name in SCHEMES if schemes.SCHEMES[name].fits(workload.dtype, workload.op))
    subjects = []
    for scheme in wanted.schemes or covering:
        is_hfp = schemes.SCHEMES[scheme].needs_fpu
        defaults = {"gamma": hfp_gammas if is_hfp else _lane_filling_gammas(workload.dtype)}
        own: dict[str, Sequence[Any]] = {
            name: values or defaults.get(name, [None])
            for name, values in wanted.parameters.items()
            if _takes(scheme, name)
        }
        for values in product(*own.values()):
            subjects.append(Subject(scheme, **dict(zip(own, values, strict=True))))
    return subjects
