"""Spreads trials over the cores. Batches depend on the workload alone, and so do the results."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cached_property
from threading import Lock

import numpy as np

from hearsim import _native, memory
from hearsim.errors import InputError
from hearsim.precision.library import library
from hearsim.precision.results import Report, Row
from hearsim.precision.subjects import NATIVE, Entry, Subject
from hearsim.precision.summaries import Errors, make_row, summarise
from hearsim.precision.workloads import Workload
from hearsim.results import FORMAT

Progress = Callable[[str, float], None]

# Rough costs of one pass, to tell hours from days.
_VALUE_S = 150e-9
_RANK_S = 10e-6
_MOST_HOURS = 24
_POLL_S = 0.1


@dataclass(frozen=True)
class Job:
    workload: Workload
    entries: Sequence[Entry]
    shapes: Sequence[str]

    @cached_property
    def rounds(self) -> dict[Subject, int]:
        """Of each subject that runs. Native arithmetic always does, first, as the baseline."""
        return {NATIVE: 1} | {e.subject: e.rounds for e in self.entries if not e.refused}

    @property
    def passes(self) -> int:
        return 1 + sum(self.rounds.values())

    @property
    def values(self) -> int:
        return self.passes * self.workload.ranks * self.workload.trials

    @property
    def batches(self) -> range:
        """The first trial of each. A batch pays for every rank's keys, so none is tiny."""
        return range(0, self.workload.trials, max(512, 2**14 // self.workload.ranks))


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
    # Two doubles for each error, and as much again for sorting one row.
    needed = sum(16 * job.workload.trials * (len(job.rounds) * len(job.shapes) + 1) for job in jobs)
    if (available := memory.available_bytes()) is not None and needed > available:
        sizes = f"{needed / 2**30:,.1f} GiB of memory, and {available / 2**30:,.1f} GiB is free"
        raise InputError(f"--trials: the errors would need {sizes}; {remedy}")


def _measure(jobs: Sequence[Job], progress: Progress | None) -> list[Errors]:
    """For each job, the errors by subject, shape, trial and scale."""
    errors = [np.empty((len(j.rounds), len(j.shapes), j.workload.trials, 2)) for j in jobs]
    pending = (
        (j, into, first) for j, into in zip(jobs, errors, strict=True) for first in j.batches
    )
    lock = Lock()
    counter = library().Progress()

    def take() -> tuple[Job, Errors, int] | None:
        with lock:
            return next(pending, None)

    def work() -> None:
        for job, into, first in iter(take, None):
            batch = into[:, :, first : first + job.batches.step]
            trials = batch.shape[2]
            given = job.workload.given(first, trials)
            raw = library().measure(
                job.workload, list(job.rounds), job.shapes, first, trials, given, counter
            )
            batch[...] = np.frombuffer(raw).reshape(batch.shape)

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
    return errors


def _rows(job: Job, errors: Errors) -> Iterator[Row]:
    for index, shape in enumerate(job.shapes):
        measured = dict(zip(job.rounds, errors[:, index], strict=True))
        native_mean = summarise(measured[NATIVE][:, 1])["mean"]
        for entry in job.entries:
            yield make_row(job.workload, shape, entry, measured.get(entry.subject), native_mean)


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
        "rows": [row for job, errors in measured for row in _rows(job, errors)],
    }
