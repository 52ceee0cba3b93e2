"""Running pieces of a study on all cores. No piece depends on how many cores there are."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from hearsim.errors import InputError

Progress = Callable[[str, float], None] | None
Report = dict[str, Any]
Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome")


def on_all_cores(
    work: Callable[[Piece], Outcome], pieces: Sequence[Piece], label: str, progress: Progress
) -> list[Outcome]:
    """The outcomes in order. Pieces must be short, since an interrupt waits for running ones."""
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    outcomes = []
    try:
        for outcome in pool.map(work, pieces):
            outcomes.append(outcome)
            if progress:
                progress(label, len(outcomes) / len(pieces))
    finally:
        pool.shutdown(cancel_futures=True)
    return outcomes


def split(total: int, step: int) -> list[range]:
    return [range(start, min(start + step, total)) for start in range(0, total, step)]


def generator(seed: int, *piece: int) -> np.random.Generator:
    return np.random.default_rng([seed, *piece])


def draw_key(random: np.random.Generator) -> int:
    return int(random.integers(2**63))


def require_within(option: str, value: int, low: int, high: int) -> None:
    if not isinstance(value, int) or not low <= value <= high:
        raise InputError(f"{option}: {value} is out of range; give {low:,} to {high:,}")


def require_seed(seed: int) -> None:
    require_within("--seed", seed, 0, 2**64 - 1)
