"""The maximum a posteriori (MAP) adversary of section 5.3.1 of the HEAR paper.

It sees one ciphertext and guesses the plaintext's fraction. It succeeds with probability
sum over c of max over x of P(x) P(c | x), however it breaks ties. Each term, times the number of
ciphertext fractions, is that ciphertext's score: the report has their mean, minimum and maximum.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hearsim._base.output_folder import writing_to
from hearsim.errors import InputError
from hearsim.host.arguments import Array
from hearsim.security import data, files, work
from hearsim.security.averaging import affordable, average
from hearsim.security.hfp_format import HfpFormat, log_uniform_slack
from hearsim.security.work import Progress, Report
from hearsim.sim.results import FORMAT

PAPER_FLOAT32 = {"mean": 3.57e-7, "minimum": 2.38e-7, "maximum": 3.58e-7, "blind": 1.19e-7}
_MAX_SEARCHED_BITS = 26  # beyond, the search for one ciphertext near 2 can take seconds
_SEARCH_COST = 16


@dataclass(frozen=True)
class _Prior:
    """A histogram of fractions, most frequent first."""

    fractions: Array
    shares: Array
    values: int


def _read_prior(path: Path, elements: int | None, bits: int) -> _Prior:
    arrays, _ = data.load(path, elements)
    nonzero = np.concatenate([values[values != 0].astype(np.float64) for values in arrays])
    if not nonzero.size:
        raise InputError(f"{path}: it holds only zeros, which have no mantissa; give other data")
    fractions, counts = np.unique(data.fractions(nonzero, bits), return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return _Prior(fractions[order], counts[order] / nonzero.size, nonzero.size)


def _cost(hfp: HfpFormat, prior: _Prior | None) -> int:
    if prior:
        return prior.fractions.size
    if hfp.is_uniform:
        return _SEARCH_COST << max(hfp.plain_bits - hfp.cipher_bits, 0)
    return 1 << hfp.plain_bits


def _figures(
    hfp: HfpFormat, prior: _Prior | None, exhaustive: bool, seed: int, progress: Progress
) -> Report:
    blind = float(prior.shares[0]) if prior else 2.0**-hfp.plain_bits
    cost = _cost(hfp, prior)
    searchable = prior is not None or hfp.plain_bits <= _MAX_SEARCHED_BITS
    counted = affordable(hfp, cost, exhaustive=exhaustive)
    if not counted and not (hfp.is_uniform and hfp.has_channel and searchable):
        bound = min(2.0 if hfp.is_uniform else 1 + log_uniform_slack(), 1 / blind)
        unknown = dict.fromkeys(("standard_error", "minimum", "maximum"))
        figures = {"method": "bounded", "advantage": bound, "mean": bound * blind}
        return figures | unknown | {"blind": blind, "ciphertexts_visited": 0}

    channel, scale = hfp.channel(), 2.0**hfp.cipher_bits

    def score(ciphers: Array) -> Array:
        if prior:
            return scale * channel.best_joints(ciphers, prior.fractions, prior.shares)
        return scale * blind * channel.best_likelihoods(ciphers)

    found = average(score, hfp, cost, exhaustive=exhaustive, seed=seed, progress=progress)
    error = found.standard_error
    return {
        "method": found.method,
        "advantage": found.mean / blind,
        "mean": found.mean,
        "standard_error": None if error is None else error / blind,
        "minimum": found.minimum,
        "maximum": found.maximum,
        "blind": blind,
        "ciphertexts_visited": found.ciphertexts,
    }


def map_adversary(
    dtype: str = "float32",
    gamma: int = 0,
    *,
    delta: int = 2,
    noise: str = "uniform",
    prior: Path | str | None = None,
    elements: int | None = None,
    exhaustive: bool = False,
    seed: int = 1,
    out: Path | str | None = None,
    progress: Progress = None,
) -> Report:
    """How much likelier the best guess of a mantissa is to be right than a blind one.

    `prior` is a data file whose histogram of mantissas the adversary knows. "method" is
    "counted", "estimated" (with the advantage's "standard_error") or "bounded" (from above).
    """
    hfp = HfpFormat.parse(dtype, gamma, delta, noise)
    work.require_seed(seed)
    if elements is not None:
        work.require_within("--elements", elements, 1, 2**40)
    known = None if prior is None else _read_prior(Path(prior), elements, hfp.plain_bits)
    with writing_to(out, "security map") as folder:
        report: Report = {"format": FORMAT, **hfp.describe(), "seed": seed}
        report |= _figures(hfp, known, exhaustive, seed, progress)
        report["prior"] = known and {
            "file": str(prior),
            "values": known.values,
            "distinct_fractions": known.fractions.size,
        }
        comparable = dtype == "float32" and hfp.is_uniform and not known
        report["paper"] = dict(PAPER_FLOAT32) if comparable else None
        files.save(folder, "map", report)
    return report
