"""Running pieces of a study on all cores. No piece depends on how many cores there are."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from hearsim.errors import InputError

Progress = Callable[[str, float], None] | None
Report = dict[str, Any]
Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome")

_POLL_S = 0.1


def on_all_cores(
    work: Callable[[Piece], Outcome], pieces: Sequence[Piece], label: str, progress: Progress
) -> list[Outcome]:
    """The outcomes in order. Pieces must be short, since an interrupt waits for running ones."""
    pending = deque(range(len(pieces)))
    outcomes: dict[int, Outcome] = {}

    def take() -> int | None:
        with suppress(IndexError):
            return pending.popleft()
        return None

    def work_through() -> None:
        for index in iter(take, None):
            outcomes[index] = work(pieces[index])

    # One task for each core: an interrupt in the middle of `submit` can break the pool's locks.
    cores = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(cores) as pool:
        try:
            running = {pool.submit(work_through) for _ in range(cores)}
            while running:
                finished, running = wait(running, _POLL_S, FIRST_EXCEPTION)
                for worker in finished:
                    worker.result()
                if progress and pieces:
                    progress(label, len(outcomes) / len(pieces))
        finally:
            pending.clear()
    return [outcomes[index] for index in range(len(pieces))]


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
