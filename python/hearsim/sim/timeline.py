"""The spans of time that an engine records for a few ranks."""

from collections.abc import Iterable
from typing import TypedDict

from hearsim.engines.process import Record

TRACED_RANKS = 8
_MAX_SPANS_PER_RUN = 20_000


class Timeline(TypedDict):
    spans: list[list[int]]  # begin ps, end ps, job, rank, track, step; in that order
    cut: bool  # later spans were dropped


def take_timeline(records: Iterable[Record]) -> Timeline:
    """Move the spans out of the records, and keep the earliest."""
    spans, cut = [], False
    for record in records:
        numbers = [int(word) for word in record.pop("spans", "").split()]
        cut |= bool(record.pop("spans_cut", False))
        for start in range(0, len(numbers), 5):
            rank, track, step, begin_ps, end_ps = numbers[start : start + 5]
            spans.append([begin_ps, end_ps, record["job"], rank, track, step])
    spans.sort()
    return {"spans": spans[:_MAX_SPANS_PER_RUN], "cut": cut or len(spans) > _MAX_SPANS_PER_RUN}
