"""The measurements in measured.toml, each beside the run that simulates it."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import hearsim
from hearsim.sim.results import RunResult

MEASURED = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
SHORT_BYTES, LONG_BYTES = 16, 2**24

Settings = Mapping[str, object]


def runs_of(scenario: str, settings: Settings) -> list[RunResult]:
    return hearsim.simulate(hearsim.load_scenario(scenario, settings))["runs"]


def time_us(scenario: str, settings: Settings) -> float:
    (run,) = runs_of(scenario, settings)
    return run["time_s"] * 1e6


@dataclass(frozen=True)
class Point:
    scenario: str
    settings: Settings
    measured_us: float

    def simulated_us(self, changes: Settings | None = None) -> float:
        return time_us(self.scenario, {**self.settings, **(changes or {})})


def piz_daint_settings(size_bytes: int, hosts: int, ranks: int = 36) -> dict[str, object]:
    return {"allreduce.size": f"{size_bytes} B", "network.hosts": hosts, "host.ranks": ranks}


def piz_daint_points(size_bytes: int, *, full_nodes: bool = True) -> list[Point]:
    """Only those of full nodes are fitted."""
    return [
        Point("piz-daint", piz_daint_settings(size_bytes, row["hosts"], row["ranks"]), row["us"])
        for row in MEASURED["native"]
        if row["bytes"] == size_bytes and (row["ranks"] == 36) == full_nodes
    ]


def sharp_points(*algorithms: str) -> list[Point]:
    return [
        Point(
            "sharp",
            {"allreduce.size": f"{row['bytes']} B", "allreduce.algorithm": row["algorithm"]},
            row["us"],
        )
        for row in MEASURED["sharp"]
        if row["algorithm"] in algorithms
    ]
