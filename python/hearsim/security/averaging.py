"""Averaging a score over the ciphertexts of a format: over all of them, or over a sample."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hearsim.errors import InputError
from hearsim.host.arguments import Array
from hearsim.security import work
from hearsim.security.hfp_format import HfpFormat
from hearsim.security.work import Progress

# Costs are counts of evaluated likelihoods, which take some tens of nanoseconds each.
_DEFAULT_BUDGET = 2**29
_EXHAUSTIVE_BUDGET = 2**37
_PIECE_COST = 2**18
_MAX_SAMPLES = 2**22


@dataclass(frozen=True)
class Average:
    method: str
    mean: float
    minimum: float
    maximum: float
    standard_error: float | None
    ciphertexts: int


def affordable(hfp: HfpFormat, cost: int, *, exhaustive: bool) -> bool:
    """Whether to visit every ciphertext, at `cost` likelihoods each."""
    total = cost << hfp.cipher_bits
    if exhaustive and (total > _EXHAUSTIVE_BUDGET or not hfp.has_channel):
        raise InputError(
            "--exhaustive: this format is too wide to count; drop the flag for an estimate or a "
            "bound, or choose fewer fraction bits"
        )
    return hfp.has_channel and (exhaustive or total <= _DEFAULT_BUDGET)


def average(
    score: Callable[[Array], Array],
    hfp: HfpFormat,
    cost: int,
    *,
    exhaustive: bool,
    seed: int,
    progress: Progress,
) -> Average:
    """The mean `score` of all ciphertext fractions or, if that is too slow, of a uniform sample."""
    counted = affordable(hfp, cost, exhaustive=exhaustive)
    total = 2**hfp.cipher_bits
    count = total if counted else min(_MAX_SAMPLES, max(_DEFAULT_BUDGET // cost, 64))

    def summarise(piece: range) -> tuple[float, float, float, float]:
        if counted:
            ciphers = np.arange(piece.start, piece.stop, dtype=np.uint64)
        else:
            random = work.generator(seed, piece.start)
            ciphers = random.integers(total, size=len(piece), dtype=np.uint64)
        scores = score(ciphers)
        return scores.sum(), np.square(scores).sum(), scores.min(), scores.max()

    pieces = work.split(count, max(_PIECE_COST // cost, 1))
    label = f"{'Counting' if counted else 'Sampling'} {hfp.noise} noise"
    sums, squares, lows, highs = zip(
        *work.on_all_cores(summarise, pieces, label, progress), strict=True
    )
    mean = math.fsum(sums) / count
    variance = max(math.fsum(squares) / count - mean**2, 0)
    error = None if counted else math.sqrt(variance / (count - 1))
    method = "counted" if counted else "estimated"
    return Average(method, mean, float(min(lows)), float(max(highs)), error, count)
