"""Adding up the records of a run's hosts and switches. A record may stand for many nodes."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import TypedDict

from hearsim._base.units import PS_PER_S
from hearsim.engines.process import Record
from hearsim.errors import RunError
from hearsim.sim.results import Check, LinkUse, Measurements, TimeSplit

_RANKS_NAMED = 4
_CAUSES = ("compute", "host", "encrypt", "switch", "decrypt")  # as the core's Cause
_COUNTERS = ("sent_bytes", "sent_packets", "scale_up_bytes", "lost_packets", "retransmissions")


class Totals(TypedDict):
    ranks: int  # that ran
    job_finish_ps: list[float]
    spent_ps: list[float]  # by cause, on the critical path of the last rank
    step_ps: list[float]  # by step, of all ranks together
    busy_ps: list[float]  # by resource of a host, of all ranks together
    link_busy_ps: list[float]  # of the busiest link, and the mean of those that were used
    counters: dict[str, float]
    check: Check


def _require_finished(hosts: Sequence[Record], ranks: int) -> None:
    late = ranks - sum(host["finished_rank_count"] for host in hosts)
    if not late:
        return
    waiting = [text for host in hosts for text in host["waiting"]][:_RANKS_NAMED]
    unnamed = late - len(waiting)
    more = [f"{unnamed:,} {'more ' if waiting else ''}did not report"] if unnamed else []
    if len(waiting) == _RANKS_NAMED and unnamed:
        more = [f"and {unnamed:,} more"]
    raise RunError(f"{late:,} of {ranks:,} ranks did not finish: {'; '.join(waiting + more)}")


def _sum_of_hex(hosts: Sequence[Record], key: str) -> int:
    return sum(int(host[key], 16) for host in hosts) % 2**64


def _disagreeing(hosts: Sequence[Record]) -> int:
    """How many ranks hold another result than the rest; 1 if some do and cannot be counted.

    Only one rank compares each element with the reference. Equal digests extend that check to every
    rank's copy, and the hosts' `imbalance` values then add up to 0.
    """
    if not _sum_of_hex(hosts, "imbalance"):
        return 0
    if any("step_ps" in host or host["job"] for host in hosts):
        return 1
    by_digest = Counter[str]()
    for host in hosts:
        by_digest[host["digest"]] += host["nodes"]
    return max(by_digest.total() - max(by_digest.values()), 1)


def _check(hosts: Sequence[Record]) -> Check:
    disagreeing = _disagreeing(hosts)
    elements = sum(host["elements"] for host in hosts)
    errors = [host["max_error"] for host in hosts]
    finite = all(error is not None and math.isfinite(error) for error in errors)
    return {
        "elements": elements,
        "wrong": max(sum(host["wrong"] for host in hosts), disagreeing),
        "disagreeing_ranks": disagreeing,
        "max_error": float(max(errors)) if elements and finite else None,
        "digest": f"{_sum_of_hex(hosts, 'lead_digest'):x}" if elements else None,
    }


def joined_checks(checks: Sequence[Check]) -> Check:
    """The check of an abridged run, from the checks of its short runs."""
    done = [check for check in checks if check["elements"]]
    errors = [check["max_error"] for check in done if check["max_error"] is not None]
    digest = sum(int(check["digest"] or "0", 16) for check in done) % 2**64
    return {
        "elements": sum(check["elements"] for check in checks),
        "wrong": sum(check["wrong"] for check in checks),
        "disagreeing_ranks": max(check["disagreeing_ranks"] for check in checks),
        "max_error": max(errors) if done and len(errors) == len(done) else None,
        "digest": f"{digest:x}" if done else None,
    }


def add_up(records: Sequence[Record], ranks: int) -> Totals:
    """Raises RunError unless `ranks` ranks have finished, and says what the others wait for."""
    hosts = sorted((record for record in records if "host" in record), key=lambda r: r["host"])
    nodes = hosts + [record for record in records if "switch" in record]
    _require_finished(hosts, ranks)
    by_finish = sorted(hosts, key=lambda host: host["finish_ps"])
    last_of_job = {host["job"]: host["finish_ps"] for host in by_finish}
    step_rows = (map(int, host.get("step_ps", "").split()) for host in hosts)
    used_links = max(sum(node["used_links"] for node in nodes), 1)
    return {
        "ranks": ranks,
        "job_finish_ps": [last_of_job[job] for job in sorted(last_of_job)],
        "spent_ps": [by_finish[-1][f"{cause}_ps"] for cause in _CAUSES],
        "step_ps": [sum(column) for column in zip_longest(*step_rows, fillvalue=0)],
        "busy_ps": [math.fsum(c) for c in zip(*(host["busy_ps"] for host in hosts), strict=True)],
        "link_busy_ps": [
            max(node["busiest_link_ps"] for node in nodes),
            math.fsum(node["links_busy_ps"] for node in nodes) / used_links,
        ],
        "counters": {name: sum(node[name] for node in nodes) for name in _COUNTERS},
        "check": _check(hosts),
    }


def totals_of_stopped_run(ranks: int, time_ps: int) -> Totals:
    return {
        "ranks": ranks,
        "job_finish_ps": [time_ps],
        "spent_ps": [0] * len(_CAUSES),
        "step_ps": [],
        "busy_ps": [],
        "link_busy_ps": [0, 0],
        "counters": dict.fromkeys(_COUNTERS, 0),
        "check": _check([]),
    }


def _split(totals: Totals) -> TimeSplit:
    compute, host, encrypt, switch, decrypt = totals["spent_ps"]
    return {
        "compute": compute / PS_PER_S,
        "host": host / PS_PER_S,
        "encrypt": encrypt / PS_PER_S,
        "wire": (max(totals["job_finish_ps"]) - sum(totals["spent_ps"])) / PS_PER_S,
        "switch": switch / PS_PER_S,
        "decrypt": decrypt / PS_PER_S,
    }


def _link_use(totals: Totals) -> LinkUse:
    # Acknowledgements and background traffic can outlast the last rank.
    time_ps = max(totals["job_finish_ps"])
    busiest, mean = (
        min(busy / time_ps, 1.0) if time_ps else 0.0 for busy in totals["link_busy_ps"]
    )
    return {"busiest": busiest, "mean": mean}


def measurements(totals: Totals) -> Measurements:
    counters = {name: round(count) for name, count in totals["counters"].items()}
    return {
        "time_s": max(totals["job_finish_ps"]) / PS_PER_S,
        "time_split_s": _split(totals),
        "job_times_s": [time_ps / PS_PER_S for time_ps in totals["job_finish_ps"]],
        "link_use": _link_use(totals),
        "lost_packets": counters["lost_packets"],
        "retransmissions": counters["retransmissions"],
        "wire_bytes": counters["sent_bytes"],
        "wire_packets": counters["sent_packets"],
        "scale_up_bytes": counters["scale_up_bytes"],
        "check": totals["check"],
    }
