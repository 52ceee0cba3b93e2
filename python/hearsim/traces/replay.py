"""From the files of a trace to a whole, matched job of the wanted size."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from hearsim._base import units
from hearsim.errors import InputError
from hearsim.traces.files import find_files
from hearsim.traces.growth import filled_in, scaled
from hearsim.traces.job import Job, job_of_traces, least_size, stated_size
from hearsim.traces.matching import Matched, match_calls
from hearsim.traces.program import RankTrace
from hearsim.traces.readers import Traces, read_traces


@dataclass(frozen=True, eq=False)
class Trace:
    """The traces of all the files, and what they say about the number of ranks."""

    files: Traces
    size: int | None  # None unless the files state it, or are those of all the ranks that they name
    likely_size: int | None  # None for a lone file that does not state it


@dataclass(frozen=True, eq=False)
class Replay:
    job: Job
    matched: Matched
    notes: list[str]


@lru_cache(maxsize=4)
def _read(states: tuple[tuple[Path, int, int, int], ...]) -> Trace:
    """The runs of a sweep share one reading, as long as the files stay the same."""
    files = read_traces([path for path, *_ in states])
    if size := stated_size(files.by_rank):
        return Trace(files, size, size)
    if len(files.by_rank) == 1:
        return Trace(files, None, None)
    least = least_size(files.by_rank)
    return Trace(files, least if least == len(files.by_rank) else None, least)


def open_trace(path: Path) -> Trace:
    found = ((file, file.stat()) for file in find_files(path))
    return _read(tuple((file, s.st_ino, s.st_size, s.st_ctime_ns) for file, s in found))


def _counted_calls(trace: RankTrace) -> str:
    counts = Counter[str]()
    made = np.bincount(np.array(trace.call, np.int64), minlength=len(trace.calls)).tolist()
    for call, count in zip(trace.calls, made, strict=True):
        if call.kind not in ("compute", "wait"):
            counts[call.name] += count
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())


def _summary(trace: Trace) -> str:
    by_rank = trace.files.by_rank
    rank, first = next(iter(by_rank.items()))
    calls = _counted_calls(first)
    summary = (
        f"Replayed from {trace.files.format} of {len(by_rank):,} rank{'s' * (len(by_rank) > 1)}. "
        + (f"The calls of rank {rank}: {calls}." if calls else f"Rank {rank} does not communicate.")
    )
    if first.file_contents:
        summary += f" {first.file_contents}"
    if recorded_ps := max(each.recorded_ps or 0 for each in by_rank.values()):
        summary += (
            f" The recorded run took {units.show_time(recorded_ps / units.PS_PER_S)} (measured)."
        )
    return summary


def _whole_job(trace: Trace, size: int) -> tuple[Job, Matched]:
    recorded = job_of_traces(trace.files.by_rank, size)
    if len(recorded.ranks) == size:
        return recorded, match_calls(recorded)
    try:
        job = filled_in(recorded)
        return job, match_calls(job)
    except InputError as error:
        raise InputError(
            f"it has {len(recorded.ranks):,} of {size:,} ranks, and the others cannot be filled in "
            f"from them ({error}); give the files of all ranks"
        ) from None


@lru_cache(maxsize=4)
def replay_on(trace: Trace, ranks: int) -> Replay:
    job, matched = _whole_job(trace, trace.size or ranks)
    if (size := job.size) != ranks:
        try:
            job = scaled(job, ranks)
            matched = match_calls(job)
        except InputError as error:
            raise InputError(
                f"its {size:,} ranks cannot be scaled to {ranks:,}: {error}; "
                f"set network.hosts and host.ranks to give the job {size:,} ranks, "
                f"or record a run of {ranks:,}"
            ) from None
    notes = [_summary(trace), *trace.files.notes, *job.notes, *matched.notes]
    if not stated_size(trace.files.by_rank):
        taken = f"{trace.size:,}, one for each file" if trace.size else f"the job's {ranks:,}"
        notes.insert(1, f"The trace does not say how many ranks ran; they were taken as {taken}.")
    return Replay(job, matched, notes)
