"""What the plots of a simulation share: their labels, colours and units."""

from collections.abc import Sequence

from matplotlib import colormaps
from matplotlib.colors import to_hex

from hearsim.report import ticks
from hearsim.report.metrics import (
    BANDWIDTH,
    RETRANSMISSIONS,
    SPEEDUP,
    TRAFFIC,
    Metric,
    baseline_name,
)
from hearsim.report.tables import printable
from hearsim.sim.results import RunResult

_MAX_LABEL = 48
_LEGEND_LETTERS_PER_INCH = 10
_COLOURS = [to_hex(colormaps["tab20"](i)) for i in (*range(0, 20, 2), *range(1, 20, 2))]
_UNITS = {
    BANDWIDTH: ticks.BIT_RATE,
    TRAFFIC: ticks.BYTES,
    RETRANSMISSIONS: ticks.COUNT,
    SPEEDUP: ticks.Unit(lambda ratio: f"{ratio:,.10g}x"),
}


def literal(text: str) -> str:
    """The user's text, shortened, in a form that matplotlib draws as it is."""
    text, half = printable(text), _MAX_LABEL // 2
    if len(text) > _MAX_LABEL:
        text = f"{text[:half]}\N{HORIZONTAL ELLIPSIS}{text[1 - half :]}"
    if text.startswith("_"):  # a legend would leave it out
        text = f" {text}"
    return text.replace("$", r"\$")  # matplotlib reads $...$ as mathematics


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def legend_columns(labels: Sequence[str], width_inches: float) -> int:
    """As many as fit below a plot."""
    letters = min(max(map(len, labels)), _MAX_LABEL) + 6
    return max(int(width_inches * _LEGEND_LETTERS_PER_INCH // letters), 1)


def unit_of(metric: Metric) -> ticks.Unit:
    return _UNITS.get(metric) or ticks.Unit(metric.show)


def title_of(metric: Metric, runs: Sequence[RunResult]) -> str:
    baseline = baseline_name(runs) if metric is SPEEDUP else None
    return f'{metric.title} over "{literal(baseline)}"' if baseline else metric.title
