"""A plot per metric, as lines over a swept quantity or else bars, and stacked bars of time."""

import io
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hearsim.report import ticks
from hearsim.report.drawing import colour, legend_columns, literal, title_of, unit_of
from hearsim.report.line_plots import draw_lines, swept_quantities
from hearsim.report.metrics import (
    METRICS,
    SPLIT_FILE,
    STEPS_FILE,
    TIME,
    Metric,
    time_split,
)
from hearsim.report.steps import step_rows
from hearsim.sim.results import RunResult

_MAX_BARS = 60
_MAX_STEPS = 10
_SPLIT_TITLE = "Where the simulated time goes"
_STEPS_TITLE = "Simulated time in each step, mean over the ranks; steps may overlap"


def _bars(runs: Sequence[RunResult], metric: Metric) -> Figure:
    figure = Figure(figsize=(8, 1.3 + 0.35 * len(runs)), layout="constrained")
    figure.suptitle(title_of(metric, runs))
    axes = figure.add_subplot()
    values = [metric.value(run) or 0 for run in runs]
    bars = axes.barh(range(len(runs)), values, height=0.6)
    axes.bar_label(bars, [metric.text(run) for run in runs], padding=4)
    _scale_bars(axes, runs, max(values), unit_of(metric))
    return figure


def _scale_bars(axes: Axes, runs: Sequence[RunResult], longest: float, unit: ticks.Unit) -> None:
    """With room for a label beside the longest bar."""
    marks = ticks.linear_ticks(0, longest, unit)
    ticks.set_ticks(axes.xaxis, marks, unit)
    axes.tick_params(axis="x", labelsize="small")
    axes.set_xlim(0, max(marks[-1], 1.2 * longest))
    axes.set_yticks(range(len(runs)), [literal(run["name"]) for run in runs])
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)


def draw(runs: Sequence[RunResult], metric: Metric) -> Figure | None:
    """None if there is nothing to show, or too much to read."""
    shown = [run for run in runs if metric.value(run) is not None]
    if not any(metric.value(run) for run in shown):
        return None
    if quantities := swept_quantities(runs):
        return draw_lines(runs, metric, quantities)
    return _bars(shown, metric) if len(shown) <= _MAX_BARS else None


def _stacked(
    runs: Sequence[RunResult], rows: Sequence[Mapping[str, float]], title: str
) -> Figure | None:
    """Times that differ too much to share an axis are drawn as shares."""
    totals = [sum(row.values()) for row in rows]
    if not any(totals) or len(runs) > _MAX_BARS:
        return None
    shares = ticks.spans([total for total in totals if total], 30)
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
            axes.barh(
                range(len(runs)), widths, 0.6, lefts, label=literal(part), color=colour(index)
            )
            lefts = [left + width for left, width in zip(lefts, widths, strict=True)]
    for place, (end, total) in enumerate(zip(lefts, totals, strict=True)):
        axes.text(end, place, f" {TIME.show(total)}", va="center")
    _scale_bars(axes, runs, max(lefts), ticks.SHARE if shares else ticks.SECONDS)
    columns = legend_columns(parts, figure.get_figwidth())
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
