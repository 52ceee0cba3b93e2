"""The table of trace formats, and reading every file with the reader that knows its content."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from hearsim._base.labels import printable
from hearsim.errors import InputError, located
from hearsim.traces import chakra, pytorch, recorded_job, recording
from hearsim.traces.files import contents
from hearsim.traces.program import MAX_OPERATIONS, MAX_RANKS, RankTrace

_NUMBER = re.compile("[0-9]+")


@dataclass(frozen=True)
class Reader:
    """Both functions take a file's whole content, after decompression."""

    format: str  # in the plural, as in "hear recordings"
    recognises: Callable[[bytes], bool]  # looks at the start, so it accepts a cut-off file
    read: Callable[[bytes], Sequence[RankTrace]]  # the ranks in it; raises InputError


READERS = [
    Reader("hear recordings", recording.recognises, recording.read),
    Reader("PyTorch profiles", pytorch.recognises, pytorch.read),
    Reader("Chakra traces (protobuf)", chakra.recognises, chakra.read),
]


@dataclass(frozen=True)
class Traces:
    format: str
    by_rank: dict[int, RankTrace]  # in rising order
    notes: list[str]


def _files(paths: Sequence[Path]) -> Iterator[tuple[str, bytes]]:
    for path in paths:
        with located(printable(path.name)) if len(paths) > 1 else nullcontext():
            yield from contents(path)


def _rank_in_name(name: str, is_alone: bool) -> int:
    """The last number, as in `llama-7b.3.et`. A lone file with no such ending is of rank 0."""
    numbers = re.findall(r"\.([0-9]+)\.et\b" if is_alone else r"[0-9]+", name)
    if numbers and len(numbers[-1]) < 9 and int(numbers[-1]) < MAX_RANKS:
        return int(numbers[-1])
    if is_alone:
        return 0
    raise InputError(f"{name}: it does not say its rank; end its name with that, as in job.3.et")


def _by_rank(traces: Sequence[RankTrace]) -> dict[int, RankTrace]:
    by_rank: dict[int, RankTrace] = {}
    for trace in traces:
        rank = (
            _rank_in_name(trace.file_name, len(traces) == 1) if trace.rank is None else trace.rank
        )
        if rank in by_rank:
            raise InputError(
                f"{by_rank[rank].file_name} and {trace.file_name} are both of rank {rank}; "
                "name one file for each rank"
            )
        by_rank[rank] = trace
    return dict(sorted(by_rank.items()))


def _no_trace_error(count: int) -> InputError:
    known = ", ".join(reader.format for reader in READERS)
    problem = (
        "this is no trace, or only the first bytes of one" if count == 1 else "it holds no trace"
    )
    return InputError(f"{problem}; the formats that can be read are {known}")


def _require_no_damaged_rank(traces: Sequence[RankTrace], unrecognised: Sequence[str]) -> None:
    """Refuse an unreadable file whose name differs from a trace's only in its numbers."""
    patterns = {_NUMBER.sub("0", trace.file_name) for trace in traces}
    for name in unrecognised:
        if _NUMBER.sub("0", name) in patterns:
            raise InputError(
                f"{name}: it is named like the other traces, and is empty, cut off or no trace; "
                "copy it again, or remove it"
            )


def read_traces(paths: Sequence[Path]) -> Traces:
    """Files of no known format are skipped with a note, unless there is no trace at all."""
    traces: list[RankTrace] = []
    formats: dict[str, str] = {}  # a file of each
    unrecognised, operations = [], 0
    for raw_name, data in _files(paths):
        name = printable(raw_name)
        is_named = len(paths) > 1 or raw_name != paths[0].name
        with located(name) if is_named else nullcontext():
            if not (reader := next((each for each in READERS if each.recognises(data)), None)):
                if not data and not is_named:
                    raise InputError("the file is empty")
                unrecognised.append(name)
                continue
            formats[reader.format] = name
            for trace in reader.read(data):
                trace.file_name = name
                traces.append(trace)
                operations += len(trace)
        if operations > MAX_OPERATIONS:
            raise InputError(f"it has over {MAX_OPERATIONS:,} operations; record a shorter run")
    if not traces:
        raise _no_trace_error(len(unrecognised))
    _require_no_damaged_rank(traces, unrecognised)
    if len(formats) > 1:
        both = " and ".join(f"{format_} ({name})" for format_, name in formats.items())
        raise InputError(f"it holds {both}; name the files of one run with a pattern")
    notes = recorded_job.join(traces)
    notes += dict.fromkeys(note for trace in traces for note in trace.notes)
    if unrecognised:
        more = f" and {len(unrecognised) - 3:,} more" if len(unrecognised) > 3 else ""
        notes.append(f"Passed over, as no trace: {', '.join(unrecognised[:3])}{more}.")
    return Traces(next(iter(formats)), _by_rank(traces), notes)
