"""The timelines of a few ranks, in Chrome's trace event format."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hearsim.sim.timeline import Timeline

MAX_RUNS = 64
_MAX_EVENTS = 200_000
_TRACKS = ("compute", "call", "encrypt", "wire", "decrypt")  # as the core's Track
_PS_PER_US = 1e6

Event = dict[str, Any]


def _rows(timeline: Timeline) -> Iterator[tuple[int, int, int, list[list[int]]]]:
    """Spans of one thread may not overlap in part, so a busy track takes several rows."""
    tracks: dict[tuple[int, int, int], list[list[list[int]]]] = defaultdict(list)
    for begin_ps, end_ps, job, rank, track, step in timeline["spans"]:
        rows = tracks[job, rank, track]
        for row in rows:
            if row[-1][1] <= begin_ps:
                row.append([begin_ps, end_ps, step])
                break
            if track > _TRACKS.index("call") and row[-1][2] == step:  # pieces of one step's work
                row[-1][1] = max(row[-1][1], end_ps)
                break
        else:
            rows.append([[begin_ps, end_ps, step]])
    for place, rows in sorted(tracks.items()):
        for row in rows:
            yield (*place, row)


def _events(pid: int, name: str, steps: Sequence[str], timeline: Timeline) -> Iterator[Event]:
    def metadata(kind: str, tid: int, **args: object) -> Event:
        return {"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": args}

    yield metadata("process_name", 0, name=name + (" (cut short)" if timeline["cut"] else ""))
    yield metadata("process_sort_index", 0, sort_index=pid)
    for tid, (job, rank, track, row) in enumerate(_rows(timeline), start=1):
        owner = f"job {job} rank {rank}" if job else f"rank {rank}"
        yield metadata("thread_name", tid, name=f"{owner} {_TRACKS[track]}")
        yield metadata("thread_sort_index", tid, sort_index=tid)
        for begin_ps, end_ps, step in row:
            yield {
                "ph": "X",
                "name": steps[step] if steps else "allreduce",
                "cat": _TRACKS[track],
                "pid": pid,
                "tid": tid,
                "ts": begin_ps / _PS_PER_US,
                "dur": (end_ps - begin_ps) / _PS_PER_US,
            }


def trace(runs: Iterable[tuple[str, Sequence[str], Timeline]], total: int) -> dict[str, Any]:
    """One process for each (name, step names, timeline), as far as they fit."""
    events: list[Event] = []
    shown = 0
    for name, steps, timeline in runs:
        more = list(_events(shown + 1, name, steps, timeline))
        if len(events) + len(more) > _MAX_EVENTS:
            break
        events += more
        shown += 1
    about = {"time": "simulated", "runs_left_out": total - shown}
    return {"traceEvents": events, "displayTimeUnit": "ns", "otherData": about}
