"""Putting the files of one HEAR_RECORD recording together.

A rank stops recording when it has used its share of the operations. All ranks are then cut at that
time, and the calls that lost their counterparts there are left out.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hearsim._base import units
from hearsim.errors import InputError
from hearsim.traces.program import COLLECTIVES, Call, RankTrace
from hearsim.traces.recording_lines import RecordedRank


class _Series(NamedTuple):
    """Calls that match in their order: a communicator's collectives, or one stream of messages."""

    communicator: str
    sender: int | None = None
    receiver: int | None = None
    tag: int = 0


def _series_of(trace: RecordedRank) -> Iterator[tuple[int, _Series]]:
    """The index and the series of each operation that communicates."""
    kinds = [call.kind for call in trace.calls]
    communicators = list(trace.communicators)
    channels = [(*communicators[number], partner) for number, partner in trace.channels]
    operations = zip(trace.call, trace.channel, trace.value, strict=True)
    for index, (call, channel, tag) in enumerate(operations):
        if (kind := kinds[call]) in ("compute", "wait"):
            continue
        name, members, partner = channels[channel]
        assert members is not None
        if kind in COLLECTIVES:
            yield index, _Series(name)
        elif kind == "send":
            yield index, _Series(name, trace.rank, members[partner], tag)
        else:
            yield index, _Series(name, members[partner], trace.rank, tag)


def _keep_first(trace: RankTrace, count: int) -> None:
    del trace.after[sum(trace.waits[:count]) :]
    for column in (trace.call, trace.channel, trace.value, trace.blocks, trace.waits):
        del column[count:]


def _leave_out_beyond(trace: RecordedRank, most: dict[_Series, int]) -> None:
    """Drop the operations of each series beyond its count in `most`.

    A dropped operation becomes an empty wait, so that the other operations keep their indices.
    """
    made = Counter[_Series]()
    for index, series in _series_of(trace):
        made[series] += 1
        if made[series] > most.get(series, made[series]):
            trace.call[index] = trace.calls.setdefault(Call("wait", "wait"), len(trace.calls))
            trace.channel[index] = trace.value[index] = 0


def _leave_out_unmatched(traces: Sequence[RecordedRank], *, only_sends: bool) -> bool:
    """Drop calls that lack a counterpart, and say if any did. Ranks without a file are ignored."""
    counts = {trace.rank: Counter(series for _, series in _series_of(trace)) for trace in traces}
    members = {name: ranks for trace in traces for name, ranks in trace.communicators}
    matched: dict[_Series, int] = {}
    for series in {series for own in counts.values() for series in own}:
        if series.sender is not None:
            ranks: Sequence[int | None] = series.sender, series.receiver
        elif only_sends:
            continue
        else:
            listed = members[series.communicator] or ()
            ranks = listed if len(listed) <= len(counts) else [r for r in counts if r in listed]
        made = [counts[rank][series] for rank in ranks if rank in counts]
        if len(set(made)) > 1 and not (only_sends and made[0] < made[1]):
            matched[series] = min(made)
    for trace in traces if matched else ():
        _leave_out_beyond(trace, matched)
    return bool(matched)


def join(all_traces: Sequence[RankTrace]) -> list[str]:
    """Make the ranks of a recording match, and return notes. Other formats are left unchanged."""
    traces = [trace for trace in all_traces if isinstance(trace, RecordedRank)]
    other = next((trace for trace in traces if trace.job != traces[0].job), None)
    if other is not None:
        raise InputError(
            f"the files are of two recordings, {traces[0].job} ({traces[0].file_name}) and "
            f"{other.job} ({other.file_name}); name the folder of one"
        )
    ends_ps = [trace.recorded_ps or 0 for trace in traces if trace.is_cut_short]
    if not ends_ps:
        if _leave_out_unmatched(traces, only_sends=True):
            return ["Messages that no rank had received by MPI_Finalize are left out."]
        return []
    end_ps = min(ends_ps)
    for trace in traces:
        _keep_first(trace, next((n for ps, n in trace.clock if ps > end_ps), len(trace)))
        trace.recorded_ps = end_ps
    _leave_out_unmatched(traces, only_sends=False)
    return [
        "The job made more calls than a recording holds. This is only its first "
        f"{units.show_time(end_ps / units.PS_PER_S)} (measured), less the calls under way then."
    ]
