"""One plot per metric: lines over a swept quantity where there is one, and bars otherwise."""

import math
from collections import defaultdict
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MultipleLocator, NullLocator

from hearsim.experiment import run_name
from hearsim.keys import value_of
from hearsim.report.metrics import TRAFFIC, Metric
from hearsim.results import RunResult
from hearsim.scenario import Scenario

_MAX_BARS = 60
_MAX_LINES = 20
_MAX_TICKS = 9
_MARKERS = "osD^vPX"


def _literal(text: str) -> str:
    return text.replace("$", r"\$")  # matplotlib reads $...$ as mathematics


def _wide(values: Sequence[float], ratio: float) -> bool:
    return min(values) > 0 and max(values) >= ratio * min(values)


def _swept_quantity(runs: Sequence[RunResult]) -> tuple[str, list[float]] | None:
    """The numeric swept key with the most values, and its value in each run."""
    scenarios = [Scenario.model_validate(run["scenario"]) for run in runs]
    candidates = []
    for key in runs[0]["swept"]:
        values = [value_of(scenario, key) for scenario in scenarios]
        numbers = [float(v) for v in values if isinstance(v, int | float) and math.isfinite(v)]
        if len(numbers) == len(runs) and len(set(numbers)) > 1:
            candidates.append((key, numbers))
    return max(candidates, key=lambda candidate: len(set(candidate[1])), default=None)


def _scale_values(axes: Axes, metric: Metric, values: Sequence[float]) -> None:
    binary = metric is TRAFFIC
    if _wide(values, 30):
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(base=4 if binary else 10))
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        axes.set_ylim(0, 1.1 * max(values))
        if binary:
            axes.yaxis.set_major_locator(MultipleLocator(2 ** round(math.log2(max(values) / 5))))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: metric.show(y) if y else "0"))


def _lines(runs: Sequence[RunResult], metric: Metric, key: str, xs: Sequence[float]) -> Figure:
    series: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for run, x in zip(runs, xs, strict=True):
        others = {name: value for name, value in run["swept"].items() if name != key}
        series[run_name(run["case"], others) or run["scheme"]].append((x, metric.value(run) or 0))

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.add_subplot(xlabel=key, ylabel=metric.title)
    for index, (name, points) in enumerate(series.items()):
        axes.plot(
            *zip(*sorted(points), strict=True),
            marker=_MARKERS[index % len(_MARKERS)],
            fillstyle="none",  # curves often coincide
            label=_literal(name),
        )
    if _wide(xs, 8):
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    labels = {x: str(run["swept"][key]) for run, x in zip(runs, xs, strict=True)}
    ticks = sorted(labels)[:: math.ceil(len(labels) / _MAX_TICKS)]
    axes.set_xticks(ticks, [labels[x] for x in ticks])
    _scale_values(axes, metric, [y for points in series.values() for _, y in points])
    axes.grid(alpha=0.3)
    if len(series) <= _MAX_LINES:
        figure.legend(loc="outside right upper", frameon=False)
    return figure


def _bars(runs: Sequence[RunResult], metric: Metric) -> Figure:
    figure = Figure(figsize=(8, 1 + 0.35 * len(runs)), layout="constrained")
    axes = figure.add_subplot(title=metric.title)
    bars = axes.barh(range(len(runs)), [metric.value(run) or 0 for run in runs], height=0.6)
    axes.bar_label(bars, [metric.text(run) for run in runs], padding=4)
    axes.set_yticks(range(len(runs)), [_literal(run["name"]) for run in runs])
    axes.set_xticks([])
    axes.invert_yaxis()
    axes.margins(x=0.18)
    for side in ("top", "right", "bottom"):
        axes.spines[side].set_visible(False)
    return figure


def draw(runs: Sequence[RunResult], metric: Metric) -> Figure | None:
    """None if there is nothing to show, or too much to read."""
    runs = [run for run in runs if metric.value(run) is not None]
    if not any(metric.value(run) for run in runs):
        return None
    if quantity := _swept_quantity(runs):
        return _lines(runs, metric, *quantity)
    return _bars(runs, metric) if len(runs) <= _MAX_BARS else None
