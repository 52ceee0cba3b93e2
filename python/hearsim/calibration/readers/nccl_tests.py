"""The output of nccl-tests' `all_reduce_perf`, with or without NCCL's own log between its lines."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field

from hearsim.calibration.measurements import (
    Call,
    Job,
    Measurements,
    algorithm_named,
    seconds,
    whole_number,
)
from hearsim.errors import InputError, located

_HEADING = re.compile(r"#\s*size\s+count\s+type\s.*\bbusbw\b")
_DEVICE = re.compile(r"#\s*Rank\s+(\d+)\s.*?\bon\s+(\S+)\s+device\s")
# A row, or the start of one. Those of size 0 time no call.
_ROW = re.compile(r"[1-9]\d*(\s+\d*(\s+[a-z][a-z0-9]*(\s.*)?)?)?")
_ALGORITHM = re.compile(r"NCCL_ALGO(?: set by environment to |=)[\"']?(?:allreduce:)?([^\s\"']+)")
_TEST_NAME = re.compile(r"# Collective test starting: (\S+)")
_LOG_ENTRY = re.compile(r"\s\S+:\d+:\d+ \[\d+\] NCCL ")


@dataclass
class _Run:
    hosts: dict[str, str] = field(default_factory=dict)  # by rank
    columns: list[str] = field(default_factory=list)
    algorithm: str | None = None
    shape: tuple[int, int] | None = None  # nodes, and ranks on each


def recognises(lines: list[str]) -> bool:
    return any(_HEADING.match(line.strip()) or line.startswith("# nThread ") for line in lines)


def _shape(hosts: dict[str, str], stated: Job, base: Job) -> tuple[int, int]:
    """The list of devices is the run's own record, so it counts before anything that is stated."""
    per_host = Counter(hosts.values())
    if len(set(per_host.values())) > 1:
        raise InputError("its hosts have unequal numbers of GPUs, which a scenario cannot describe")
    if per_host:
        return len(per_host), len(hosts) // len(per_host)
    nodes, per_node = stated.nodes or base.nodes, stated.ranks_per_node or base.ranks_per_node
    if not nodes or not per_node:
        raise InputError("the list of devices is missing; give --nodes and --ranks-per-node")
    return nodes, per_node


def _require_allreduce(cell: dict[str, str], ranks: int) -> None:
    """Only an allreduce has a bus bandwidth of 2 (n - 1) / n times its algorithm's."""
    try:
        algorithm_gbs, bus_gbs = float(cell["algbw"]), float(cell["busbw"])
    except (KeyError, ValueError):
        raise InputError("the row has no numbers for algbw and busbw") from None
    has_other_shape = cell.get("redop", "none") == "none" or cell.get("root", "-1") != "-1"
    expected_gbs = algorithm_gbs * 2 * (ranks - 1) / ranks
    if has_other_shape or not math.isclose(bus_gbs, expected_gbs, rel_tol=0.02, abs_tol=0.02):
        raise InputError(f"this is no allreduce on {ranks:,} GPUs; run all_reduce_perf")


def _time(line: str, run: _Run, algorithm: str) -> tuple[Call, float]:
    """A row's call and its out-of-place time, whose columns come first."""
    cells = _LOG_ENTRY.split(line)[0].split()
    if len(cells) < len(run.columns) or not run.shape:
        raise InputError("the row is cut off; remove it, or run the benchmark again")
    cell = dict(reversed(list(zip(run.columns, cells, strict=False))))
    if cell.get("#wrong", "0") not in ("0", "N/A"):
        raise InputError("the benchmark got wrong sums, so its time is void")
    call = Call(*run.shape, algorithm, whole_number(cell["size"], "the size"))
    _require_allreduce(cell, call.ranks)
    return call, seconds(cell.get("time", ""))


def read(lines: list[str], stated: Job, base: Job) -> Measurements:
    measurements, run, was_assumed = Measurements(is_of_gpus=True), _Run(), False
    for number, line in enumerate(map(str.strip, lines), start=1):
        with located(f"line {number}"):
            if line.startswith("# nThread "):
                run = _Run(algorithm=run.algorithm)
            elif (test := _TEST_NAME.match(line)) and not test[1].startswith("all_reduce"):
                raise InputError(f"this is the output of {test[1][:40]}; run all_reduce_perf")
            elif device := _DEVICE.match(line):
                run.hosts[device[1]] = device[2]
            elif _HEADING.match(line):
                run.columns, run.shape = line[1:].split(), _shape(run.hosts, stated, base)
            elif run.columns and _ROW.fullmatch(line):
                algorithm = stated.algorithm or run.algorithm
                was_assumed |= algorithm is None
                measurements.times_s.append(_time(line, run, algorithm or "ring"))
            elif (chosen := _ALGORITHM.search(line)) and not stated.algorithm:
                with located("NCCL_ALGO (give --algorithm in its place)"):
                    run.algorithm = algorithm_named(chosen[1])
    if was_assumed:
        measurements.notes.append(
            "NCCL's algorithm was taken to be ring. For any other, give --algorithm, or run with "
            "NCCL_ALGO set and NCCL_DEBUG=INFO."
        )
    return measurements
