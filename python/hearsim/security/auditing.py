"""The leakage audit: observers read real ciphertexts of the user's data, and are then scored."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hearsim import _native
from hearsim.errors import InputError, located
from hearsim.host.arguments import Array
from hearsim.host.plan import Plan
from hearsim.report.folder import open_folder
from hearsim.results import FORMAT
from hearsim.security import data, files, work
from hearsim.security.subject import REAL_TYPES, Subject
from hearsim.security.work import Progress, Report

_PIECE_VALUES = 2**16
_MAX_RANKS = 2**14
_EXACT = 64  # the correct bits of a guess that has no error

# Counts by (observer, scheme), which add up over pieces of the data.
_Tallies = dict[tuple[str, str], Array]


@dataclass(frozen=True)
class _Setting:
    subject: Subject
    known_rank: int
    largest: float

    @property
    def needed_bits(self) -> int:
        """Two roundings move a ratio by up to 2^-fraction bits, and twice that is allowed."""
        return max(min(self.subject.cipher_bits, self.subject.plain_bits) - 1, 1)

    def intercept(self, scheme: str, op: str, values: Array, key: int) -> _native.Capture:
        hfp = self.subject
        ranks, count = values.shape
        request = (scheme, values.dtype.name, op, ranks, count, hfp.gamma, hfp.delta, hfp.noise)
        return _native.intercept(*request, data.as_bytes(values), key)

    def integers(self, values: Array) -> Array:
        if values.dtype.name not in REAL_TYPES:
            return values
        scaled: Array = np.rint(values.astype(np.float64) / (self.largest or 1) * 32767)
        return scaled.astype(np.int16)


def _correct_bits(guesses: Array, truth: Array, scored: Array) -> Array:
    """How many guesses have 0, 1, ... correct bits, as -log2 of their relative error."""
    guessed, true = guesses.reshape(truth.shape)[scored], truth[scored]
    with np.errstate(all="ignore"):
        bits = np.floor(-np.log2(np.abs((guessed - true) / true)))
    bits = np.clip(np.nan_to_num(bits, nan=0), 0, _EXACT)
    return np.bincount(bits.astype(np.intp), minlength=_EXACT + 1)


def _trailing_zeros(integers: Array) -> Array:
    counts = np.zeros(integers.shape, np.intp)
    unsigned = integers.view(f"u{integers.itemsize}").astype(np.uint64)
    for bits in range(1, 8 * integers.itemsize + 1):
        counts += unsigned & np.uint64(2**bits - 1) == 0
    return counts


def _observe(setting: _Setting, values: Array, random: np.random.Generator) -> _Tallies:
    hfp = setting.subject
    reals, integers = values.astype(hfp.dtype), setting.integers(values)
    subjects = {
        "hfp": ("hfp", "sum", reals),
        "masked": ("masked", "sum", reals.view(f"u{reals.itemsize}")),
        "exact": ("exact", "sum", reals),
        "aligned": ("aligned", "sum", reals),
        "paper product": ("paper", "prod", integers),
        "masked product": ("masked", "prod", integers),
        "masked sum": ("masked", "sum", integers),
    }
    seen = {name: setting.intercept(*how, work.draw_key(random)) for name, how in subjects.items()}
    seen["chance"] = seen["hfp"].random_like(work.draw_key(random))

    tallies: _Tallies = {}
    truth, public = reals.astype(np.float64), (hfp.dtype, hfp.gamma, hfp.delta)
    nonzero, known = truth != 0, setting.known_rank
    unknown = nonzero & (np.arange(len(truth)) != known)[:, None]
    for scheme in ("hfp", "masked", "exact", "aligned", "chance"):
        guesses = seen[scheme].read_from_known_rank(*public, known, truth[known])
        tallies["known rank", scheme] = _correct_bits(guesses, truth, unknown)
        guesses = seen[scheme].read_from_zeros(*public)
        tallies["zeros", scheme] = _correct_bits(guesses, truth, nonzero)

    width, twos = 8 * integers.itemsize, _trailing_zeros(integers).ravel()
    for scheme in ("paper product", "masked product", "masked sum", "exact", "aligned"):
        right = seen[scheme].read_trailing_zeros(width) == twos
        tallies["trailing zeros", scheme] = np.bincount(twos[right], minlength=width + 1)
    tallies["trailing zeros", "truth"] = np.bincount(twos, minlength=width + 1)
    return tallies


def _row(observer: str, scheme: str, values: int, recovered: int, chance: int) -> Report:
    return {
        "observer": observer,
        "scheme": scheme,
        "values": int(values),
        "recovered": int(recovered),
        "share": float(recovered / max(values, 1)),
        "chance": float(chance / max(values, 1)),
        **dict.fromkeys(("median_bits", "worst_bits", "zeros_found")),
    }


def _rows(setting: _Setting, tallies: _Tallies) -> Iterator[Report]:
    needed = setting.needed_bits
    for observer in ("known rank", "zeros"):
        chance = tallies[observer, "chance"][needed:].sum()
        for scheme in ("hfp", "masked", "exact", "aligned"):
            tally = tallies[observer, scheme]
            running = np.cumsum(tally[needed:])
            row = _row(observer, scheme, tally.sum(), running[-1], chance)
            if running[-1]:
                places = np.searchsorted(running, [1, running[-1] / 2]) + needed
                worst, median = np.minimum(places, setting.subject.plain_bits + 1).tolist()
                row |= {"median_bits": median, "worst_bits": worst}
            yield row
    truth = tallies["trailing zeros", "truth"]
    for (observer, scheme), tally in tallies.items():
        if observer == "trailing zeros" and scheme != "truth":
            row = _row(observer, scheme, truth.sum(), tally.sum(), truth.max())
            yield row | {"zeros_found": int(tally[-1])}


def audit(
    path: Path | str,
    gamma: int = 0,
    *,
    delta: int = 2,
    noise: str = "uniform",
    known_rank: int = 0,
    elements: int | None = None,
    seed: int = 1,
    out: Path | str | None = None,
    progress: Progress = None,
) -> Report:
    """One row for each observer and scheme, on a data file of ranks by elements.

    Float schemes take an integer file as float64. Integer products take a float file as int16,
    scaled to its largest magnitude.
    """
    work.require_seed(seed)
    if elements is not None:
        work.require_within("--elements", elements, 1, 2**40)
    values = data.load(Path(path), elements)
    ranks, count = values.shape
    if not 2 <= ranks <= _MAX_RANKS:
        raise InputError(f"{path}: its rank count is {ranks:,}; give 2 to {_MAX_RANKS:,} rows")
    work.require_within("--known-rank", known_rank, 0, ranks - 1)
    dtype = values.dtype.name if values.dtype.name in REAL_TYPES else "float64"
    subject = Subject.parse(dtype, gamma, delta, noise)
    with located(str(path)):
        try:
            Plan(dtype, count, ranks, scheme="hfp", gamma=gamma, delta=delta)
        except _native.InputError as error:
            raise InputError(str(error)) from None
    setting = _Setting(subject, known_rank, max(float(values.max()), -float(values.min())))
    folder = open_folder(out)

    def observe(piece: range) -> _Tallies:
        part = values[:, piece.start : piece.stop]
        return _observe(setting, part, work.generator(seed, piece.start))

    pieces = work.split(count, max(_PIECE_VALUES // ranks, 16))
    parts = work.on_all_cores(observe, pieces, "Observing", progress)
    tallies = {key: np.sum([part[key] for part in parts], axis=0) for key in parts[0]}

    nonzero = values != 0
    beside_zero = np.count_nonzero(nonzero[:, ~nonzero.all(axis=0)])
    report: Report = {"format": FORMAT, "file": str(path), "ranks": ranks, "elements": count}
    report |= subject.describe() | {"seed": seed, "known_rank": known_rank, "method": "counted"}
    report |= {
        "needed_bits": setting.needed_bits,
        "integer_dtype": setting.integers(values[:1, :1]).dtype.name,
        "integer_zeros": int(tallies["trailing zeros", "truth"][-1]),
        "share_beside_a_zero": float(beside_zero / max(int(np.count_nonzero(nonzero)), 1)),
        "rows": list(_rows(setting, tallies)),
    }
    files.save(folder, "audit", report)
    return report
