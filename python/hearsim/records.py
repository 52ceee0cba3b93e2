"""Merging the records of a run's hosts and switches into its measurements."""

import math
from collections import Counter
from collections.abc import Sequence

from hearsim.engine_process import Record
from hearsim.errors import RunError
from hearsim.results import Check, Measurements
from hearsim.units import PS_PER_S

_RANKS_NAMED = 8


def _require_finished(hosts: Sequence[Record], ranks: int) -> None:
    finished = {host["rank"] for host in hosts if host["finished"]}
    if late := [rank for rank in range(ranks) if rank not in finished]:
        named = ", ".join(map(str, late[:_RANKS_NAMED]))
        more = f" and {len(late) - _RANKS_NAMED:,} more" if len(late) > _RANKS_NAMED else ""
        raise RunError(f"rank{'s' if len(late) > 1 else ''} {named}{more} did not finish")


def _check(hosts: Sequence[Record]) -> Check:
    # Each element is compared by one rank; equal digests extend that to every rank's copy.
    digest, agreeing = Counter(host["digest"] for host in hosts).most_common(1)[0]
    disagreeing = len(hosts) - agreeing
    elements = sum(host["elements"] for host in hosts)
    errors = [host["max_error"] for host in hosts]
    finite = all(error is not None and math.isfinite(error) for error in errors)
    return {
        "elements": elements,
        "wrong": max(sum(host["wrong"] for host in hosts), disagreeing),
        "disagreeing_ranks": disagreeing,
        "max_error": float(max(errors)) if elements and finite else None,
        "digest": digest if elements else None,
    }


def merge_records(records: Sequence[Record], ranks: int) -> Measurements:
    """Raises RunError, naming the ranks, if any is missing or unfinished."""
    hosts = sorted((record for record in records if "rank" in record), key=lambda r: r["rank"])
    switches = [record for record in records if "switch" in record]
    _require_finished(hosts, ranks)
    return {
        "time_s": max(host["finish_ps"] for host in hosts) / PS_PER_S,
        "wire_bytes": sum(node["sent_bytes"] for node in hosts + switches),
        "wire_packets": sum(node["sent_packets"] for node in hosts + switches),
        "peak_switch_memory_bytes": max((s["peak_memory_bytes"] for s in switches), default=0),
        "check": _check(hosts),
    }
