"""Capturing a command's traffic in a network namespace of its own, and reading the capture."""

import struct
import sys

from mpi_programs import FOLDER

ISOLATED = ["unshare", "-n", sys.executable, FOLDER / "capture.py"]


def tcp_streams(capture):
    """The payload of each direction of each connection in a pcap file of Ethernet frames."""
    content, streams, position = capture.read_bytes(), {}, 24
    while position < len(content):
        length, whole = struct.unpack_from("=II", content, position + 8)
        assert length == whole, "a packet was cut short"
        frame = content[position + 16 : position + 16 + length]
        position += 16 + length
        if frame[12:14] == b"\x08\x00" and frame[23] == 6:
            segment = frame[14 + 4 * (frame[14] & 15) :]
            streams.setdefault(segment[:4], bytearray()).extend(segment[4 * (segment[12] >> 4) :])
    return [bytes(stream) for stream in streams.values()]
