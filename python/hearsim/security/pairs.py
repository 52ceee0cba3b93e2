"""Telling two chosen plaintexts apart from one ciphertext.

The advantage is P(says second | second) - P(says second | first) for the best observer, which is
the total variation distance between the two distributions of ciphertexts.
"""

import math
from pathlib import Path

import numpy as np

from hearsim import _native
from hearsim._base.output_folder import writing_to
from hearsim.errors import InputError
from hearsim.host.arguments import Array
from hearsim.security import data, files, work
from hearsim.security.averaging import affordable, average
from hearsim.security.hfp_format import HfpFormat, log_uniform_slack
from hearsim.security.work import Progress, Report
from hearsim.sim.results import FORMAT

_PAIR_COST = 4
_MAX_SEARCH_BITS = 30  # plaintexts squared times ciphertexts
_MAX_TABLE_BITS = 22


def pair_fractions(hfp: HfpFormat, pair: tuple[float, float]) -> tuple[int, int]:
    """The fraction fields of the two plaintexts, the smaller first."""
    if len(pair) != 2 or not all(math.isfinite(value) and value != 0 for value in pair):
        raise InputError("--pair: give two finite, nonzero numbers")
    first, second = sorted(map(int, data.fractions(np.array(pair), hfp.plain_bits)))
    if first == second:
        raise InputError(
            f"--pair: both have one mantissa in {hfp.dtype}, and so the same ciphertexts; "
            "choose numbers such as 1 and 1.5"
        )
    return first, second


def mantissa(hfp: HfpFormat, fraction: int) -> float:
    return 1 + math.ldexp(fraction, -hfp.plain_bits)


def _worst_pair(hfp: HfpFormat, channel: _native.Channel, progress: Progress) -> Report | None:
    table_bits = hfp.plain_bits + hfp.cipher_bits
    if table_bits > _MAX_TABLE_BITS or table_bits + hfp.plain_bits > _MAX_SEARCH_BITS:
        return None
    ciphers = np.arange(2**hfp.cipher_bits, dtype=np.uint64)
    table = np.array([channel.likelihoods(x, ciphers) for x in range(2**hfp.plain_bits)])

    def farthest(first: int) -> tuple[float, int, int]:
        differences = table[first + 1 :] - table[first]
        distances = np.abs(differences, out=differences).sum(axis=1) / 2
        return float(distances.max()), first, first + 1 + int(distances.argmax())

    found = work.on_all_cores(farthest, range(len(table) - 1), "Trying every pair", progress)
    advantage, *pair = max(found)
    return {"pair": [mantissa(hfp, x) for x in pair], "advantage": advantage}


def _figures(
    hfp: HfpFormat, pair: tuple[int, int], exhaustive: bool, seed: int, progress: Progress
) -> Report:
    affordable(hfp, _PAIR_COST, exhaustive=exhaustive)
    if not hfp.has_channel:
        # At most two noise values take a plaintext to one ciphertext, so every plaintext reaches at
        # least half of the ciphertexts, and the plaintext 1 reaches all of them equally often.
        # A pair without the plaintext 1 has only the trivial bound.
        uniform = 0.5 if pair[0] == 0 else 1.0
        limit = uniform if hfp.is_uniform else log_uniform_slack()
        bound = {"method": "bounded", "advantage": limit}
        return bound | {"standard_error": None, "worst": None}

    channel = hfp.channel()

    def score(ciphers: Array) -> Array:
        first, second = (channel.likelihoods(plain, ciphers) for plain in pair)
        scores: Array = np.abs(first - second) * 2.0 ** (hfp.cipher_bits - 1)
        return scores

    found = average(score, hfp, _PAIR_COST, exhaustive=exhaustive, seed=seed, progress=progress)
    return {
        "method": found.method,
        "advantage": found.mean,
        "standard_error": found.standard_error,
        "worst": _worst_pair(hfp, channel, progress),
    }


def distinguish(
    dtype: str = "float32",
    gamma: int = 0,
    *,
    delta: int = 2,
    noise: str = "uniform",
    pair: tuple[float, float] = (1, 1.5),
    exhaustive: bool = False,
    seed: int = 1,
    out: Path | str | None = None,
    progress: Progress = None,
) -> Report:
    """The advantage for `pair` and, in formats as narrow as float16, for the "worst" pair."""
    hfp = HfpFormat.parse(dtype, gamma, delta, noise)
    work.require_seed(seed)
    fractions = pair_fractions(hfp, pair)
    with writing_to(out, "security distinguish") as folder:
        report: Report = {"format": FORMAT, **hfp.describe(), "seed": seed}
        report["pair"] = [mantissa(hfp, fraction) for fraction in fractions]
        report |= _figures(hfp, fractions, exhaustive, seed, progress)
        files.save(folder, "distinguish", report)
    return report
