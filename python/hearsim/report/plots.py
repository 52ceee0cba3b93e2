"""A plot per metric, as lines over a swept quantity or else bars, and stacked bars of time."""

import io
import math
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MultipleLocator, NullLocator

from hearsim._base import units
from hearsim.report.metrics import (
    METRICS,
    SPLIT_FILE,
    STEPS_FILE,
    TIME,
    TRAFFIC,
    Metric,
    time_split,
)
from hearsim.report.steps import step_rows
from hearsim.report.tables import printable
from hearsim.scenario import Scenario
from hearsim.scenario.experiment import run_name
from hearsim.scenario.keys import value_of
from hearsim.sim.results import RunResult

_MAX_BARS = 60
_MAX_LINES = 20
_MAX_TICKS = 9
_MAX_LABEL = 48
_MAX_STEPS = 10
_SPLIT_TITLE = "Where the simulated time goes"
_STEPS_TITLE = "Simulated time in each step, mean over the ranks"
_MARKERS = "osD^vPX"


def _literal(text: str) -> str:
    text, half = printable(text), _MAX_LABEL // 2
    if len(text) > _MAX_LABEL:
        text = f"{text[:half]}\N{HORIZONTAL ELLIPSIS}{text[1 - half :]}"
    if text.startswith("_"):  # a legend would leave it out
        text = f" {text}"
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
    axes.set_xticks(ticks, [_literal(labels[x]) for x in ticks])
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


def _stacked(
    runs: Sequence[RunResult], rows: Sequence[Mapping[str, float]], title: str
) -> Figure | None:
    """Times that differ too much to share an axis are drawn as shares."""
    totals = [sum(row.values()) for row in rows]
    if not any(totals) or len(runs) > _MAX_BARS:
        return None
    shares = _wide([total for total in totals if total], 30)
    parts = list(dict.fromkeys(part for row in rows for part in row))
    figure = Figure(figsize=(8, 1.8 + 0.35 * len(runs)), layout="constrained")
    figure.suptitle(title)
    axes = figure.add_subplot()
    lefts = [0.0] * len(runs)
    for index, part in enumerate(parts):
        widths = [
            row.get(part, 0) / (total if shares and total else 1)
            for row, total in zip(rows, totals, strict=True)
        ]
        if any(widths):
            axes.barh(range(len(runs)), widths, 0.6, lefts, label=_literal(part), color=f"C{index}")
            lefts = [left + width for left, width in zip(lefts, widths, strict=True)]
    for place, (end, total) in enumerate(zip(lefts, totals, strict=True)):
        axes.text(end, place, f" {TIME.show(total)}", va="center")
    axes.set_xlim(0, 1.2 * max(lefts))
    axes.set_yticks(range(len(runs)), [_literal(run["name"]) for run in runs])
    axes.invert_yaxis()
    if shares:
        axes.set_xticks([0, 0.5, 1], ["0", "50%", "100%"])
    else:
        axes.locator_params(axis="x", nbins=5)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: units.show_time(x) if x else "0"))
    axes.spines[["top", "right"]].set_visible(False)
    columns = max(70 // (min(max(map(len, parts)), _MAX_LABEL) + 4), 1)
    figure.legend(loc="outside lower center", ncols=columns, frameon=False)
    return figure


def draw_split(runs: Sequence[RunResult]) -> Figure | None:
    return _stacked(runs, [time_split(run) for run in runs], _SPLIT_TITLE)


def draw_steps(runs: Sequence[RunResult]) -> Figure | None:
    runs = [run for run in runs if run["steps"]]
    times: list[dict[str, float]] = [defaultdict(float) for _ in runs]
    for own, rows in zip(times, step_rows(runs, _MAX_STEPS), strict=True):
        for row in rows:
            own[row.label] += row.time_s
    return _stacked(runs, times, _STEPS_TITLE)


def images(runs: Sequence[RunResult]) -> Iterator[tuple[str, str, bytes]]:
    """The file name, title and PNG bytes of each plot that has something to show."""
    figures = [(metric.file, metric.title, draw(runs, metric)) for metric in METRICS]
    figures[1:1] = [
        (SPLIT_FILE, _SPLIT_TITLE, draw_split(runs)),
        (STEPS_FILE, _STEPS_TITLE, draw_steps(runs)),
    ]
    for name, title, figure in figures:
        if figure:
            image = io.BytesIO()
            # A name may hold letters that the font lacks, or crowd the layout.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                figure.savefig(image, format="png", dpi=130)
            yield name, title, image.getvalue()
