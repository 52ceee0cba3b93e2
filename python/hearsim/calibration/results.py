"""What `hear calibrate --json` prints."""

from collections.abc import Callable
from typing import Any, Literal, TypedDict

FORMAT = 1

Progress = Callable[[str, float], None]
"""Called with what is under way, and the fraction of it that is done."""

Status = Literal["fitted", "undetermined", "unused"]


class ParameterRow(TypedDict):
    key: str
    value: str | float | None  # as the scenario holds it; None if it is unused
    status: Status
    remark: str


class Point(TypedDict):
    nodes: int
    ranks_per_node: int
    algorithm: str
    bytes: int
    measured_s: float
    simulated_s: float  # on the written scenario, which was fitted to all points
    error: float  # simulated over measured, less one
    left_out_s: float | None  # simulated on a second fit, if that did not see this point
    left_out_error: float | None


class Errors(TypedDict):
    points: int
    median: float  # of their magnitudes
    worst: float


class Calibration(TypedDict):
    format: int
    version: str
    scenario_file: str | None
    plot_file: str | None
    scenario: dict[str, Any]  # by dotted key
    parameters: list[ParameterRow]
    undetermined: list[str]
    points: list[Point]
    fitted: Errors
    left_out: Errors | None
    notes: list[str]
