"""Spreads trials over the cores, in batches that do not depend on how many cores there are."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cached_property
from threading import Lock

import numpy as np

from hearsim import _native
from hearsim._base import memory
from hearsim.errors import InputError
from hearsim.precision.columns import Columns, choose_columns
from hearsim.precision.library import RawValues, Subject, library
from hearsim.precision.results import Report, Row
from hearsim.precision.subjects import NATIVE, Entry
from hearsim.precision.summaries import SCALES, Errors, Outcome, make_row
from hearsim.precision.workloads import Workload
from hearsim.sim.results import FORMAT

Progress = Callable[[str, float], None]

# Rough times for each value and each rank of one pass, for refusing a study that takes days.
_VALUE_S = 150e-9
_RANK_S = 10e-6
_MOST_HOURS = 24
_POLL_S = 0.1
_LEAST_SAMPLED_RUN = 256


@dataclass(frozen=True)
class Job:
    workload: Workload
    entries: Sequence[Entry]
    shapes: Sequence[str]
    sample: int | None = None  # about how many columns of a longer file to measure

    @cached_property
    def rounds(self) -> dict[Subject, int]:
        """The rounds of each subject that runs. Native arithmetic, the baseline, comes first."""
        return {NATIVE: 1} | {e.subject: e.rounds for e in self.entries if not e.refused}

    @property
    def passes(self) -> int:
        return 1 + sum(self.rounds.values())

    @cached_property
    def block(self) -> int:
        """Columns that are measured together, so that every scheme's blocks stay whole."""
        sampled = self.sample is not None and self.workload.trials > self.sample
        blocks = [entry.block for entry in self.entries]
        block = min(math.lcm(*blocks), self.workload.trials)
        return _rounded_up(_LEAST_SAMPLED_RUN, block) if sampled else block

    @cached_property
    def columns(self) -> Columns | None:
        file = self.workload.file
        return choose_columns(file, self.block, self.sample) if file else None

    @property
    def count(self) -> int:
        """The columns to measure."""
        return self.columns.count if self.columns else self.workload.trials

    @property
    def values(self) -> int:
        return self.passes * self.workload.ranks * self.count

    @cached_property
    def batches(self) -> range:
        """Each batch's first column. A batch derives every rank's key, so it has a least size."""
        least = max(512, 2**14 // self.workload.ranks)
        return range(0, self.count, _rounded_up(least, self.block))

    def given(self, first: int, count: int) -> RawValues | None:
        """The file's values for a batch."""
        if self.columns is None:
            return None
        return self.columns.data.read(self.columns.runs(first, count)).view(np.uint8)

    def notes(self) -> Iterator[str]:
        yield from self.workload.notes
        if self.workload.trials < (block := max(entry.block for entry in self.entries)):
            yield (
                f"{self.workload.trials:,} elements do not fill a block of {block:,}, "
                "so a longer vector would have a larger error there."
            )
        if self.columns is None:
            if block > 1:
                yield (
                    "Drawn elements all follow one distribution, which flatters a block. Real "
                    "ones differ more in size; give --input."
                )
            return
        yield from self.columns.data.notes()
        if self.columns.weights is not None:
            yield (
                f"{self.count:,} of {self.workload.trials:,} {self.workload.dtype} elements were "
                f"sampled, in whole blocks of {self.block:,} from every tensor, and weighted by "
                "its size. The whole can have a larger worst error; --sample takes more."
            )


@dataclass(frozen=True)
class _Measured:
    errors: Errors  # by subject, shape, column and scale
    truths: Errors  # the magnitude of each column's true result


def _rounded_up(number: int, step: int) -> int:
    return -(-number // step) * step


def _cores() -> int:
    return len(os.sched_getaffinity(0))


def _require_feasible(jobs: Sequence[Job]) -> None:
    batches = sum(len(job.batches) for job in jobs)
    core_s = sum(
        job.values * _VALUE_S + job.passes * job.workload.ranks * len(job.batches) * _RANK_S
        for job in jobs
    )
    remedy = "ask for fewer trials, ranks or schemes"
    if (hours := core_s / min(_cores(), batches) / 3600) > _MOST_HOURS:
        raise InputError(f"--trials: this would take about {hours / 24:,.1f} days here; {remedy}")
    # Doubles for each error, and as many again for sorting one row. Each core holds a batch.
    needed = sum(8 * len(SCALES) * j.count * (len(j.rounds) * len(j.shapes) + 2) for j in jobs)
    needed += min(_cores(), batches) * max(
        job.workload.ranks * min(job.batches.step, job.count) * _native.dtypes[job.workload.dtype]
        if job.columns
        else 0
        for job in jobs
    )
    if (available := memory.available_bytes()) is not None and needed > available:
        sizes = f"{needed / 2**30:,.1f} GiB of memory, and {available / 2**30:,.1f} GiB is free"
        raise InputError(f"--trials: the errors would need {sizes}; {remedy}")


def _measure(jobs: Sequence[Job], progress: Progress | None) -> list[_Measured]:
    measured = [
        _Measured(np.empty((len(j.rounds), len(j.shapes), j.count, len(SCALES))), np.empty(j.count))
        for j in jobs
    ]
    pending = (
        (j, into, first) for j, into in zip(jobs, measured, strict=True) for first in j.batches
    )
    lock = Lock()
    counter = library().Progress()

    def take() -> tuple[Job, _Measured, int] | None:
        with lock:
            return next(pending, None)

    def work() -> None:
        for job, into, first in iter(take, None):
            count = min(job.batches.step, job.count - first)
            given = job.given(first, count)
            errors, truths = library().measure(
                job.workload, list(job.rounds), job.shapes, first, count, given, counter
            )
            batch = into.errors[:, :, first : first + count]
            batch[...] = np.frombuffer(errors).reshape(batch.shape)
            into.truths[first : first + count] = np.frombuffer(truths)

    total = sum(job.values for job in jobs)
    with ThreadPoolExecutor(_cores()) as pool:
        try:
            running = {pool.submit(work) for _ in range(_cores())}
            while running:
                finished, running = wait(running, _POLL_S, FIRST_EXCEPTION)
                for worker in finished:
                    worker.result()
                if progress:
                    progress("Measuring error", counter.values() / total)
        finally:
            counter.stop()
    return measured


def _rows(job: Job, measured: _Measured) -> Iterator[Row]:
    for index, shape in enumerate(job.shapes):
        outcomes = {
            subject: Outcome(errors, measured.truths, job.columns)
            for subject, errors in zip(job.rounds, measured.errors[:, index], strict=True)
        }
        native = outcomes[NATIVE].figures()
        for entry in job.entries:
            outcome = outcomes.get(entry.subject)
            yield make_row(job.workload, job.columns, shape, entry, outcome, native)


def run(study: str, jobs: Sequence[Job], progress: Progress | None) -> Report:
    """Refuses, before any work, a study that has nothing to measure or that cannot finish."""
    entries = [entry for job in jobs for entry in job.entries]
    if all(entry.refused for entry in entries):
        raise InputError(f"{entries[0].subject.scheme} cannot take this: {entries[0].refused}")
    _require_feasible(jobs)
    measured = zip(jobs, _measure(jobs, progress), strict=True)
    return {
        "format": FORMAT,
        "version": _native.version,
        "study": study,
        "seed": jobs[0].workload.seed,
        "notes": list(dict.fromkeys(note for job in jobs for note in job.notes())),
        "rows": [row for job, found in measured for row in _rows(job, found)],
    }
