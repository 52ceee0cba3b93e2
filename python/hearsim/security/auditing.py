"""The leakage audit: observers read real ciphertexts of the user's data, and are then scored."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hearsim import _native
from hearsim._base.output_folder import writing_to
from hearsim._base.schemes import SCHEMES
from hearsim.data import REAL_TYPES
from hearsim.errors import InputError, located
from hearsim.host.arguments import Array
from hearsim.host.plan import Plan
from hearsim.security import data, files, work
from hearsim.security.hfp_format import HfpFormat
from hearsim.security.work import Progress, Report
from hearsim.sim.results import FORMAT

_PIECE_VALUES = 2**16
_MAX_RANKS = 2**14
_MAX_GAMMA = 32
_EXACT = 64  # the correct bits of a guess that has no error

# The audit's controls: the float sums that the network reduces and that claim to leak nothing.
_CONTROLS = [
    traits.name
    for traits in SCHEMES.values()
    if traits.fits("float32")
    and traits.homomorphic
    and traits.leak == "nothing"
    and not traits.automatic
]

# Counts by (observer, scheme), which add up over pieces of the data.
_Tallies = dict[tuple[str, str], Array]


@dataclass(frozen=True)
class _Setting:
    hfp: HfpFormat
    ranks: int
    known_rank: int
    largest: float

    @property
    def needed_bits(self) -> int:
        """Two roundings move a ratio by up to 2^-fraction bits, and twice that is allowed."""
        return max(min(self.hfp.cipher_bits, self.hfp.plain_bits) - 1, 1)

    def intercept(self, scheme: str, op: str, values: Array, key: int) -> _native.Capture:
        hfp = self.hfp
        ranks, count = values.shape
        request = (scheme, values.dtype.name, op, ranks, count, hfp.gamma, hfp.delta, hfp.noise)
        return _native.intercept(*request, data.as_bytes(values), key)

    @cached_property
    def gammas(self) -> dict[str, int]:
        """Each control scheme's gamma: the least from --gamma up that holds this many ranks."""

        def serves(scheme: str, gamma: int) -> bool:
            try:
                Plan(self.hfp.dtype, 1, self.ranks, scheme=scheme, gamma=gamma)
            except (InputError, _native.InputError):
                return False
            return True

        wider = range(self.hfp.gamma, _MAX_GAMMA + 1)
        return {
            scheme: next((gamma for gamma in wider if serves(scheme, gamma)), _MAX_GAMMA)
            for scheme in _CONTROLS
            if "gamma" in SCHEMES[scheme].parameters
        }

    def intercept_control(self, scheme: str, reals: Array, key: int) -> dict[str, _native.Capture]:
        """A capture of each round that is not sealed. The last is named after the scheme."""
        # A scale at which the sum of the largest values stays well inside 32 bits.
        scale_bits = 29 - self.ranks.bit_length() - math.frexp(self.largest)[1]
        ranks, count = reals.shape
        request = (scheme, reals.dtype.name, ranks, count, self.gammas.get(scheme, 0), scale_bits)
        rounds = _native.intercept_rounds(*request, data.as_bytes(reals), key)
        names = [f"{scheme} round {index}" for index in range(len(rounds) - 1)] + [scheme]
        return {name: seen for name, seen in zip(names, rounds, strict=True) if seen}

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
    hfp = setting.hfp
    reals, integers = values.astype(hfp.dtype), setting.integers(values)
    sums = {"hfp": reals, "masked": reals.view(f"u{reals.itemsize}")}
    floats = {s: setting.intercept(s, "sum", v, work.draw_key(random)) for s, v in sums.items()}
    controls: dict[str, _native.Capture] = {}
    for scheme in _CONTROLS:
        controls |= setting.intercept_control(scheme, reals, work.draw_key(random))
    floats |= controls | {"chance": floats["hfp"].random_like(work.draw_key(random))}
    on_integers = {
        "paper product": setting.intercept("paper", "prod", integers, work.draw_key(random)),
        "masked product": setting.intercept("masked", "prod", integers, work.draw_key(random)),
        "masked sum": setting.intercept("masked", "sum", integers, work.draw_key(random)),
    }

    tallies: _Tallies = {}
    truth, public = reals.astype(np.float64), (hfp.dtype, hfp.gamma, hfp.delta)
    nonzero, known = truth != 0, setting.known_rank
    unknown = nonzero & (np.arange(len(truth)) != known)[:, None]
    all_zero = ~nonzero.any(axis=0)
    for scheme, seen in floats.items():
        guesses = seen.read_from_known_rank(*public, known, truth[known])
        tallies["known rank", scheme] = _correct_bits(guesses, truth, unknown)
        tallies["zeros", scheme] = _correct_bits(seen.read_from_zeros(*public), truth, nonzero)
        equal = seen.find_equal_columns() == 1
        tallies["equality", scheme] = np.array(
            [(equal & all_zero).sum(), (equal & ~all_zero).sum()]
        )

    width, twos = 8 * integers.itemsize, _trailing_zeros(integers).ravel()
    for scheme, seen in (on_integers | controls).items():
        right = seen.read_trailing_zeros(width) == twos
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
        **dict.fromkeys(("median_bits", "worst_bits", "zeros_found", "false_alarms")),
    }


def _rows(setting: _Setting, tallies: _Tallies, zero_columns: int) -> Iterator[Report]:
    needed = setting.needed_bits
    floats = [scheme for observer, scheme in tallies if observer == "zeros" and scheme != "chance"]
    for observer in ("known rank", "zeros"):
        chance = tallies[observer, "chance"][needed:].sum()
        for scheme in floats:
            tally = tallies[observer, scheme]
            running = np.cumsum(tally[needed:])
            row = _row(observer, scheme, tally.sum(), running[-1], chance)
            if running[-1]:
                places = np.searchsorted(running, [1, running[-1] / 2]) + needed
                worst, median = np.minimum(places, setting.hfp.plain_bits + 1).tolist()
                row |= {"median_bits": median, "worst_bits": worst}
            yield row
    for scheme in floats:
        found, false_alarms = tallies["equality", scheme].tolist()
        row = _row("equality", scheme, zero_columns, found, tallies["equality", "chance"][0])
        yield row | {"zeros_found": found, "false_alarms": false_alarms}
    truth = tallies["trailing zeros", "truth"]
    for (observer, scheme), tally in tallies.items():
        if observer == "trailing zeros" and scheme != "truth":
            row = _row(observer, scheme, truth.sum(), tally.sum(), truth.max())
            yield row | {"zeros_found": int(tally[-1])}


def _setting(
    values: Array, path: Path | str, hfp_options: tuple[int, int, str], known_rank: int
) -> _Setting:
    ranks, count = values.shape
    if not 2 <= ranks <= _MAX_RANKS:
        raise InputError(f"{path}: its rank count is {ranks:,}; give 2 to {_MAX_RANKS:,} rows")
    work.require_within("--known-rank", known_rank, 0, ranks - 1)
    dtype = values.dtype.name if values.dtype.name in REAL_TYPES else "float64"
    hfp = HfpFormat.parse(dtype, *hfp_options)
    with located(str(path)):
        try:
            Plan(dtype, count, ranks, scheme="hfp", gamma=hfp.gamma, delta=hfp.delta)
        except _native.InputError as error:
            raise InputError(str(error)) from None
    return _Setting(hfp, ranks, known_rank, max(float(values.max()), -float(values.min())))


def _audit_type(setting: _Setting, values: Array, seed: int, progress: Progress) -> Report:
    def observe(piece: range) -> _Tallies:
        part = values[:, piece.start : piece.stop]
        return _observe(setting, part, work.generator(seed, piece.start))

    ranks, count = values.shape
    pieces = work.split(count, max(_PIECE_VALUES // ranks, 16))
    parts = work.on_all_cores(observe, pieces, "Observing", progress)
    tallies = {key: np.sum([part[key] for part in parts], axis=0) for key in parts[0]}

    nonzero = values != 0
    beside_zero = np.count_nonzero(nonzero[:, ~nonzero.all(axis=0)])
    zero_columns = int(np.count_nonzero(~nonzero.any(axis=0)))
    dtype = {"dtype": setting.hfp.dtype}
    return {
        "ranks": ranks,
        "elements": count,
        **setting.hfp.describe(),
        "seed": seed,
        "known_rank": setting.known_rank,
        "method": "counted",
        "needed_bits": setting.needed_bits,
        "integer_dtype": setting.integers(values[:1, :1]).dtype.name,
        "integer_zeros": int(tallies["trailing zeros", "truth"][-1]),
        "share_beside_a_zero": float(beside_zero / max(int(np.count_nonzero(nonzero)), 1)),
        "zero_columns": zero_columns,
        "control_gammas": setting.gammas,
        "rows": [row | dtype for row in _rows(setting, tallies, zero_columns)],
    }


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
    scaled to its largest magnitude. If the file mixes float types, the report is on the one with
    the most elements, and "other_types" has a report on each of the others.
    """
    work.require_seed(seed)
    if elements is not None:
        work.require_within("--elements", elements, 1, 2**40)
    arrays, notes = data.load(Path(path), elements)
    settings = [_setting(values, path, (gamma, delta, noise), known_rank) for values in arrays]
    with writing_to(out, "security audit") as folder:
        first, *others = (
            _audit_type(setting, values, seed, progress)
            for setting, values in zip(settings, arrays, strict=True)
        )
        report = {
            "format": FORMAT,
            "file": str(path),
            **first,
            "other_types": others,
            "notes": notes,
        }
        files.save(folder, "audit", report)
    return report
