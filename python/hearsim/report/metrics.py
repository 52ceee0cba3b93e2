"""The figures that tables and plots show for each run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

from hearsim._base import units
from hearsim.sim.results import RunResult, TimeSplit, stopped_early


@dataclass(frozen=True)
class Metric:
    file: str
    title: str
    value: Callable[[RunResult], float | None]
    show: Callable[[float], str]

    def text(self, run: RunResult) -> str:
        value = None if stopped_early(run) else self.value(run)
        return "-" if value is None else self.show(value)


def _show_ratio(ratio: float) -> str:
    if 0.1 <= ratio < 10:
        return f"{ratio:.2f}x"
    return f"{ratio:.3g}x" if ratio < 100 else f"{ratio:,.0f}x"


TIME = Metric("time.png", "Simulated time", lambda run: run["time_s"], units.show_time)
SPEEDUP = Metric(
    "speedup.png",
    "Simulated speed-up",
    lambda run: run["speedup"],
    _show_ratio,
)
BANDWIDTH = Metric(
    "bandwidth.png",
    "Simulated bandwidth per rank",
    lambda run: run["bandwidth_bytes_per_s"],
    units.show_bit_rate,
)
TRAFFIC = Metric(
    "traffic.png", "Simulated bytes on the wire", lambda run: run["wire_bytes"], units.show_size
)
ERROR = Metric(
    "error.png",
    "Largest error",
    lambda run: run["check"]["max_error"],
    lambda error: f"{error:.1e}" if error else "exact",
)
RETRANSMISSIONS = Metric(
    "retransmissions.png",
    "Simulated retransmissions",
    lambda run: run["retransmissions"],
    lambda count: f"{count:,.10g}",
)
METRICS = (TIME, SPEEDUP, BANDWIDTH, TRAFFIC, ERROR, RETRANSMISSIONS)

SPLIT_FILE = "split.png"
STEPS_FILE = "steps.png"
PARTS = tuple(TimeSplit.__annotations__)


def baseline_name(runs: Sequence[RunResult]) -> str | None:
    """The one run that all are compared with, or else the case that those runs belong to."""
    names = {run["baseline"] for run in runs}
    baselines = [run for run in runs if run["name"] in names]
    if not baselines:
        return None
    return baselines[0]["name" if len(baselines) == 1 else "case"]


def time_split(run: RunResult) -> dict[str, float]:
    return cast(dict[str, float], run["time_split_s"])
