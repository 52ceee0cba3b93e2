"""How the advantage in telling two plaintexts apart grows with the ranks of an HFP product.

The last rank holds one of the pair, and the observer knows all other inputs. It plays against real
ciphertexts. The prediction for uniform noise is a closed form that treats mantissas as continuous.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hearsim import _native
from hearsim._base.output_folder import writing_to
from hearsim.data import REAL_TYPES
from hearsim.errors import InputError
from hearsim.security import data, files, work
from hearsim.security.hfp_format import NOISES, HfpFormat
from hearsim.security.pairs import mantissa, pair_fractions
from hearsim.security.work import Progress, Report
from hearsim.sim.results import FORMAT

DEFAULT_RANKS = tuple(2**power for power in range(11))
_MAX_RANKS = 2**14
_MAX_VALUES = 2**32
_PIECE_VALUES = 2**19


def predicted_advantage(ranks: int, first: float, second: float) -> float:
    """The total variation distance between two binomial distributions, one for each plaintext.

    The observer gets `ranks` noisy copies of the plaintext's mantissa, and counts how many of them
    fall between `first` and `second`.
    """

    def binomial(hits: int, chance: float) -> float:
        ways = math.lgamma(ranks + 1) - math.lgamma(hits + 1) - math.lgamma(ranks - hits + 1)
        return math.exp(ways + hits * math.log(chance) + (ranks - hits) * math.log1p(-chance))

    gap = second - first
    chances = gap / first, min(2 * gap / second, math.nextafter(1, 0))
    distances = (abs(binomial(k, chances[0]) - binomial(k, chances[1])) for k in range(ranks + 1))
    return min(math.fsum(distances) / 2, 1)


def product_growth(
    dtype: str = "float32",
    gamma: int = 0,
    *,
    delta: int = 0,
    ranks: Sequence[int] = DEFAULT_RANKS,
    pair: tuple[float, float] = (1, 1.5),
    trials: int = 8000,
    seed: int = 1,
    out: Path | str | None = None,
    progress: Progress = None,
) -> Report:
    """One row for each noise and rank count, estimated from `trials` games."""
    hfp = HfpFormat.parse(dtype, gamma, delta, "uniform")
    if dtype not in REAL_TYPES:
        raise InputError(f"--dtype: real ciphertexts need one of {', '.join(REAL_TYPES)}")
    work.require_seed(seed)
    counts = sorted(set(ranks or DEFAULT_RANKS))
    for count in counts:
        work.require_within("--ranks", count, 1, _MAX_RANKS)
    work.require_within("--trials", trials, 100, min(_MAX_VALUES // sum(counts), 2**28))
    first, second = (mantissa(hfp, fraction) for fraction in pair_fractions(hfp, pair))

    def wins(piece: tuple[str, int, range]) -> int:
        noise, count, games = piece
        random = work.generator(seed, count, games.start)
        values = random.uniform(1, 2, (count, len(games))).astype(dtype)
        hidden = random.integers(2, size=len(games))
        values[-1] = np.where(hidden, second, first)
        request = ("hfp", dtype, "prod", count, len(games), gamma, delta, noise)
        seen = _native.intercept(*request, data.as_bytes(values), work.draw_key(random))
        others = values[:-1].astype(np.float64).ravel()
        guesses = seen.tell_apart_in_product(dtype, gamma, delta, others, first, second)
        return int(np.count_nonzero(guesses == hidden))

    won = {(noise, count): 0 for noise in NOISES for count in counts}
    pieces = [(*key, games) for key in won for games in work.split(trials, _PIECE_VALUES // key[1])]

    def row(noise: str, count: int) -> Report:
        # One more win and loss keep the error above zero when every game is won.
        rate = (won[noise, count] + 1) / (trials + 2)
        return {
            "noise": noise,
            "ranks": count,
            "advantage": 2 * won[noise, count] / trials - 1,
            "standard_error": 2 * math.sqrt(rate * (1 - rate) / trials),
            "predicted": predicted_advantage(count, first, second) if noise == "uniform" else None,
        }

    report: Report = {"format": FORMAT, "dtype": dtype, "gamma": gamma, "delta": delta}
    report |= {"seed": seed, "pair": [first, second], "trials": trials, "method": "estimated"}
    with writing_to(out, "security product") as folder:
        outcomes = work.on_all_cores(wins, pieces, "Playing", progress)
        for (noise, count, _), outcome in zip(pieces, outcomes, strict=True):
            won[noise, count] += outcome
        report["rows"] = [row(*key) for key in won]
        files.save(folder, "product", report)
    return report
