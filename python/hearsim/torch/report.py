"""HEAR_REPORT, with the fields that the shim writes."""

import json
import os
import socket
import sys
import threading
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hearsim import _native
from hearsim.torch.notices import say, write_whole

_FORMAT = 1
_UNPROTECTED = "unprotected "


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Tally:
    """What one rank has done. A row is a scheme, or one of the report's other fields of counts."""

    def __init__(self) -> None:
        self.start_time = _now()
        self._lock = threading.Lock()
        self._calls: Counter[str] = Counter()
        self._bytes: Counter[str] = Counter()

    def count(self, row: str, size_bytes: int) -> None:
        with self._lock:
            self._calls[row] += 1
            self._bytes[row] += size_bytes

    def count_unprotected(self, call: str) -> None:
        self.count(_UNPROTECTED + call, 0)

    def as_dict(self) -> dict[str, Any]:
        with self._lock:
            return {
                "host": socket.gethostname(),
                "calls": {**self._calls},
                "bytes": {**self._bytes},
            }


def write_report(
    settings: _native.Settings, start_time: str, tallies: Sequence[dict[str, Any]]
) -> None:
    """`tallies` holds every rank's `Tally.as_dict`."""
    calls: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for tally in tallies:
        calls.update(tally["calls"])
        sizes.update(tally["bytes"])

    def row(name: str) -> dict[str, int]:
        return {"calls": calls[name], "bytes": sizes[name]}

    schemes = [s["name"] for s in _native.scheme_table() if s["encrypts"] and not s["automatic"]]
    reduced_bytes = sum(sizes[scheme] for scheme in schemes)
    unprotected = {
        name.removeprefix(_UNPROTECTED): count
        for name, count in sorted(calls.items())
        if name.startswith(_UNPROTECTED)
    }
    report = {
        "format": _FORMAT,
        "shim_version": _native.version,
        "job_id": _native.job_id(),
        "start_time": start_time,
        "end_time": _now(),
        "command": sys.orig_argv,
        "hosts": sorted({tally["host"] for tally in tallies}),
        "ranks": len(tallies),
        "protects": "partial" if unprotected else "all",
        "authenticated": settings.is_authenticated,
        "bound_to_job": settings.is_bound_to_job(),
        "verified": settings.verify,
        "schemes": {scheme: row(scheme) for scheme in schemes},
        "offloadable": row("offloadable"),
        "offloadable_share": sizes["offloadable"] / reduced_bytes if reduced_bytes else 0.0,
        **{
            name: row(name)
            for name in ("node_local", "point_to_point", "collectives", "one_sided", "io")
        },
        "key_bits": settings.key_bits,
        "unprotected": unprotected,
        "uncovered_functions": [],
    }
    path, text = Path(os.fsdecode(settings.report_path)), json.dumps(report, indent=2) + "\n"
    if not write_whole(path, text):
        say(f"HEAR_REPORT: cannot write {path}, so here it is:\n{text}")
