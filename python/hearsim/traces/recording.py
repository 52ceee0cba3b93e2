"""Reading the file that HEAR_RECORD writes for one rank, and refusing one that is damaged.

This module checks the first and the last line. `recording_lines` interprets the lines between them.
"""

import codecs
import io
import re

from hearsim._base import units
from hearsim._base.labels import printable
from hearsim.errors import InputError
from hearsim.traces.recording_lines import LineReader, RecordedRank

FORMAT = 1

_MAGIC = b"hear-recording "
_HEADER = re.compile(rb"hear-recording \d+ job (\w{1,64}) rank (\d{1,9}) of (\d{1,9})\s*")
_END = re.compile(rb"\nend (\d{1,18})\r?\n\s*\Z")


def recognises(data: bytes) -> bool:
    return data.startswith((_MAGIC, codecs.BOM_UTF8 + _MAGIC))


def _trace_for(header: bytes) -> RecordedRank:
    version = re.match(rb"hear-recording (\d{1,9}) ", header)
    if version and int(version[1]) != FORMAT:
        raise InputError(
            f"this recording has format {int(version[1])}, and this version of hearsim reads "
            f"format {FORMAT}; use the version that recorded it"
        )
    if not (parts := _HEADER.fullmatch(header)) or int(parts[2]) >= int(parts[3]):
        raise InputError("line 1 of this recording is cut off or damaged; copy it again")
    return RecordedRank(parts[1].decode(), int(parts[2]), int(parts[3]))


def _line_count(data: bytes) -> int:
    """The number of lines before the `end` line. Raises InputError unless that line agrees."""
    tail_at = max(len(data) - 256, 0)
    if not (end := _END.search(data, tail_at)):
        raise InputError(
            "this recording is cut off: the job did not reach MPI_Finalize or "
            "destroy_process_group, or its disk was full, or the copy is incomplete; "
            "record it again"
        )
    found = data.count(b"\n", 0, end.start() + 1)
    if found != int(end[1]):
        raise InputError(
            f"this recording has {found:,} lines before its last, and was written with "
            f"{int(end[1]):,}; copy it again"
        )
    return found


def read(data: bytes) -> list[RecordedRank]:
    lines = io.BytesIO(data)
    trace = _trace_for(lines.readline().removeprefix(codecs.BOM_UTF8))
    last_line = _line_count(data)
    reader = LineReader(trace, data)
    for line_number, line in zip(range(2, last_line + 1), lines, strict=False):
        try:
            first, *words = line.split()
            reader.handlers[first](words)
        except InputError as error:
            raise InputError(f"line {line_number:,}: {error}") from None
        except (ValueError, KeyError):
            shown = printable(line.strip()[:60].decode(errors="replace"))
            raise InputError(
                f'line {line_number:,} of this recording is damaged: "{shown}"; copy it again'
            ) from None
    reader.end_computation()
    trace.notes += reader.notes
    if trace.rank == 0 and reader.polling_ps:
        polling = units.show_time(reader.polling_ps / units.PS_PER_S)
        trace.notes.append(f"Rank 0 spent {polling} in such loops (measured).")
    return [trace]
