"""Fit piz-daint.toml and the `sharp` preset to measured.toml, and print the values.

Run it with build/venv/bin/python. It minimises the squares of log(simulated / measured), always
from the same first guesses.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from measured import LONG_BYTES, SHORT_BYTES, Point, Settings, piz_daint_points, sharp_points
from numpy.typing import NDArray

STEPS = 4
PROBE = 0.15  # wide, because ranks that take turns on a link make the time a little jagged


@dataclass(frozen=True)
class Parameter:
    keys: tuple[str, ...]
    guess: float
    unit: str


def settings_of(parameters: Sequence[Parameter], logs: NDArray[np.float64]) -> dict[str, str]:
    return {
        key: f"{float(f'{value:.3g}'):g} {parameter.unit}"
        for parameter, value in zip(parameters, np.exp(logs), strict=True)
        for key in parameter.keys
    }


def fit(
    points: Sequence[Point], *parameters: Parameter, given: Settings | None = None
) -> dict[str, str]:
    """Gauss-Newton steps on the parameters' logarithms."""

    def misses(logs: NDArray[np.float64]) -> NDArray[np.float64]:
        settings = {**(given or {}), **settings_of(parameters, logs)}
        return np.log([point.simulated_us(settings) / point.measured_us for point in points])

    logs = np.log([parameter.guess for parameter in parameters])
    for _ in range(STEPS):
        here = misses(logs)
        slopes = [(misses(logs + PROBE * axis) - here) / PROBE for axis in np.eye(len(logs))]
        logs -= np.linalg.lstsq(np.transpose(slopes), here, rcond=None)[0].clip(-0.7, 0.7)
    return settings_of(parameters, logs)


def fit_piz_daint() -> dict[str, str]:
    """The rates hardly touch 16 B, nor the gap 16 MiB, so the two fits are independent."""
    return fit(piz_daint_points(SHORT_BYTES), Parameter(("host.gap",), 100, "ns")) | fit(
        piz_daint_points(LONG_BYTES),
        Parameter(("network.bandwidth",), 100, "Gb/s"),
        Parameter(("host.reduce", "host.local_bandwidth"), 2, "GB/s"),
    )


def fit_sharp() -> dict[str, str]:
    alus = [f"switch.alu.{name}" for name in ("native", "add", "xor")]
    hosts = fit(
        sharp_points("hosts"),
        Parameter(("network.latency",), 100, "ns"),
        Parameter(("host.reduce",), 1, "GB/s"),
    )
    return hosts | fit(
        sharp_points("inc"),
        Parameter(tuple(f"{alu}.latency" for alu in alus), 500, "ns"),
        Parameter(tuple(f"{alu}.rate" for alu in alus), 5, "GB/s"),
        given=hosts,
    )


if __name__ == "__main__":
    for title, fitter in (("sharp", fit_sharp), ("piz-daint", fit_piz_daint)):
        print(f"# {title}", *(f'{key} = "{value}"' for key, value in fitter().items()), sep="\n")
