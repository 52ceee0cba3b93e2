"""Sealed messages longer than one segment, a segment at a time."""

from typing import Final

from hearsim import _native
from hearsim.host.arguments import Buffer, Bytes, readable, writable
from hearsim.host.call import Keyed

SEGMENT_BYTES: Final = _native.segment_bytes


class SealingStream(Keyed):
    """Comes from `Communicator.begin_sealing`. Send `header`, then each sealed segment."""

    def __init__(self, stream: _native.MessageStream, header: bytes) -> None:
        self._native = stream
        self.header: Final = header

    def seal(self, segment: Buffer, *, last: bool = False, out: Buffer | None = None) -> Bytes:
        """Every segment but the last is SEGMENT_BYTES long."""
        source = readable("segment", segment)
        sealed = writable(out, source.size + _native.tag_bytes)
        self._native.seal(source, bool(last), sealed)
        return sealed


class OpeningStream(Keyed):
    """Comes from `Communicator.begin_opening`."""

    def __init__(self, stream: _native.MessageStream) -> None:
        self._native = stream

    def open(self, segment: Buffer, *, last: bool = False, out: Buffer | None = None) -> Bytes:
        """The message is whole only once a segment has opened with `last` set."""
        source = readable("segment", segment)
        opened = writable(out, _native.room_to_open_segment(source.size))
        self._native.open(source, bool(last), opened)
        return opened
