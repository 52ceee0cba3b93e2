"""The result format. docs/results.md explains each field."""

from typing import Any, NotRequired, TypedDict

FORMAT = 1


class Check(TypedDict):
    elements: int
    wrong: int
    disagreeing_ranks: int
    max_error: float | None
    digest: str | None


class TimeSplit(TypedDict):
    compute: float
    host: float
    encrypt: float
    wire: float
    switch: float
    decrypt: float


class LinkUse(TypedDict):
    busiest: float
    mean: float


class StepResult(TypedDict):
    name: str
    kind: str
    repeats: int
    time_s: float
    scheme: str | None
    algorithm: str | None
    hierarchical: bool


class ProgramResult(TypedDict):
    command: list[str]
    cfg: list[str]
    exit_status: int | None
    failure: str | None
    stdout: str
    stderr: str


class Measurements(TypedDict):
    time_s: float
    time_split_s: TimeSplit
    job_times_s: list[float]
    link_use: LinkUse
    lost_packets: int
    retransmissions: int
    wire_bytes: int
    wire_packets: int
    scale_up_bytes: int
    check: Check


class RunResult(Measurements):
    name: str
    case: str
    swept: dict[str, Any]
    scheme: str
    leak: str
    speedup: float | None
    baseline: str | None
    bandwidth_bytes_per_s: float | None
    bus_bandwidth_bytes_per_s: float | None
    peak_switch_memory_bytes: int
    line_rate_switch_memory_bytes: int
    abridged: bool
    steps: list[StepResult]
    ideal: list[str]
    notes: list[str]
    model: dict[str, Any]
    scenario: dict[str, Any]
    wall_s: float
    program: NotRequired[ProgramResult]


def stopped_early(run: RunResult) -> bool:
    """Its program did not run to its end, so none of its figures means anything."""
    return "program" in run and run["program"]["failure"] is not None


def trouble_of_program(run: RunResult) -> str | None:
    if "program" not in run or not (stopped_early(run) or run["program"]["exit_status"]):
        return None
    return run["program"]["failure"] or f"it exited with status {run['program']['exit_status']}"


class Result(TypedDict):
    format: int
    version: str
    complete: bool
    runs: list[RunResult]
