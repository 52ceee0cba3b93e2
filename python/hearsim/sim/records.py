"""Merging the records of a run's hosts and switches into its measurements."""

import math
from collections import Counter
from collections.abc import Sequence

from hearsim._base.units import PS_PER_S
from hearsim.engines.process import Record
from hearsim.errors import RunError
from hearsim.sim.results import Check, LinkUse, Measurements, TimeSplit

_RANKS_NAMED = 8


def _require_finished(hosts: Sequence[Record], ranks: int) -> None:
    finished = {int(rank) for host in hosts for rank in host["finished_ranks"].split()}
    if late := [rank for rank in range(ranks) if rank not in finished]:
        named = ", ".join(map(str, late[:_RANKS_NAMED]))
        more = f" and {len(late) - _RANKS_NAMED:,} more" if len(late) > _RANKS_NAMED else ""
        raise RunError(f"rank{'s' if len(late) > 1 else ''} {named}{more} did not finish")


def _total(hosts: Sequence[Record], key: str) -> int:
    return sum(int(host[key], 16) for host in hosts) % 2**64


def _disagreeing(hosts: Sequence[Record], *, one_call: bool) -> int:
    # Each element is compared by one rank; equal digests extend that to every rank's copy.
    if not _total(hosts, "imbalance"):
        return 0
    agreeing = max(Counter(host["digest"] for host in hosts).values())
    return max(len(hosts) - agreeing, 1) if one_call else 1


def _check(hosts: Sequence[Record]) -> Check:
    one_call = not any("step_ps" in host or host["job"] for host in hosts)
    disagreeing = _disagreeing(hosts, one_call=one_call)
    elements = sum(host["elements"] for host in hosts)
    errors = [host["max_error"] for host in hosts]
    finite = all(error is not None and math.isfinite(error) for error in errors)
    return {
        "elements": elements,
        "wrong": max(sum(host["wrong"] for host in hosts), disagreeing),
        "disagreeing_ranks": disagreeing,
        "max_error": float(max(errors)) if elements and finite else None,
        "digest": f"{_total(hosts, 'lead_digest'):x}" if elements else None,
    }


def _split(last: Record) -> TimeSplit:
    parts = ("compute", "host", "encrypt", "switch", "decrypt")
    compute, host, encrypt, switch, decrypt = (last[f"{part}_ps"] for part in parts)
    return {
        "compute": compute / PS_PER_S,
        "host": host / PS_PER_S,
        "encrypt": encrypt / PS_PER_S,
        "wire": (last["finish_ps"] - compute - host - encrypt - switch - decrypt) / PS_PER_S,
        "switch": switch / PS_PER_S,
        "decrypt": decrypt / PS_PER_S,
    }


def _link_use(nodes: Sequence[Record], time_ps: int) -> LinkUse:
    links = sum(node["used_links"] for node in nodes)
    if not links or not time_ps:
        return {"busiest": 0.0, "mean": 0.0}
    # Acknowledgements and background traffic can outlast the last rank.
    return {
        "busiest": min(max(node["busiest_link_ps"] for node in nodes) / time_ps, 1.0),
        "mean": min(math.fsum(node["links_busy_ps"] for node in nodes) / links / time_ps, 1.0),
    }


def step_times_ps(records: Sequence[Record]) -> list[int]:
    """The time that all ranks together spent in each step of a workload."""
    rows = (map(int, record["step_ps"].split()) for record in records if "step_ps" in record)
    return [sum(column) for column in zip(*rows, strict=True)]


def merge_records(records: Sequence[Record], ranks: int) -> Measurements:
    """Raises RunError, naming the ranks, if any is missing or unfinished."""
    hosts = sorted((record for record in records if "host" in record), key=lambda r: r["host"])
    switches = [record for record in records if "switch" in record]
    nodes = hosts + switches
    _require_finished(hosts, ranks)
    by_finish = sorted(hosts, key=lambda host: host["finish_ps"])
    last_of_job = {host["job"]: host["finish_ps"] for host in by_finish}
    return {
        "time_s": by_finish[-1]["finish_ps"] / PS_PER_S,
        "time_split_s": _split(by_finish[-1]),
        "job_times_s": [last_of_job[job] / PS_PER_S for job in sorted(last_of_job)],
        "link_use": _link_use(nodes, by_finish[-1]["finish_ps"]),
        "lost_packets": sum(node["lost_packets"] for node in nodes),
        "retransmissions": sum(node["retransmissions"] for node in nodes),
        "wire_bytes": sum(node["sent_bytes"] for node in nodes),
        "wire_packets": sum(node["sent_packets"] for node in nodes),
        "peak_switch_memory_bytes": max((s["peak_memory_bytes"] for s in switches), default=0),
        "check": _check(hosts),
    }
