"""Capturing a command's traffic in a network namespace of its own, and reading the capture."""

import re
import struct
import subprocess
import sys

import pytest

from mpi_programs import FOLDER, require

ISOLATED = ["unshare", "-n", sys.executable, FOLDER / "capture.py"]


def require_capturing(folder):
    require("unshare", "ip", "tcpdump")
    words = [*ISOLATED, folder / "trial.pcap", "true"]
    trial = subprocess.run(words, capture_output=True, text=True, timeout=120)
    if trial.returncode != 0 and re.search("not permitted|[Pp]ermission", trial.stderr):
        pytest.skip(f"a capture in a network namespace is not permitted: {trial.stderr.strip()}")
    assert trial.returncode == 0, trial.stderr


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
