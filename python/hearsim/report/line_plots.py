"""A metric as lines over a swept quantity, with a panel for each value of a second swept key."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hearsim._base import units
from hearsim.report import ticks
from hearsim.report.drawing import colour, legend_columns, literal, title_of, unit_of
from hearsim.report.metrics import SPEEDUP, Metric
from hearsim.scenario import Scenario
from hearsim.scenario.experiment import run_name
from hearsim.scenario.keys import value_of
from hearsim.sim.results import RunResult

_MAX_LINES = 20
_MAX_PANELS = 12
_TICK_SPACING = 0.1  # the least share of an axis between two labelled values
_MARKERS = "osD^vPX"
_DASHES = ("-", "--", ":", "-.")
# By how a scenario's values end, in the order to try.
_SWEPT_UNITS = {
    "b/s": ticks.BIT_RATE,
    "B/s": ticks.Unit(lambda rate: units.write_rate(float(f"{rate:.4g}"))),
    "Hz": ticks.Unit(lambda hertz: units.write_frequency(float(f"{hertz:.4g}"))),
    "B": ticks.BYTES,
    "s": ticks.Unit(lambda time_ps: units.show_time(time_ps / units.PS_PER_S), whole=True),
}


@dataclass(frozen=True)
class Quantity:
    """A swept key whose values are numbers."""

    key: str
    values: list[float]  # one for each run, in base units


def swept_quantities(runs: Sequence[RunResult]) -> list[Quantity]:
    """The one with the most values comes first."""
    scenarios = [Scenario.model_validate(run["scenario"]) for run in runs]
    found = []
    for key in runs[0]["swept"]:
        values = [value_of(scenario, key) for scenario in scenarios]
        numbers = [float(v) for v in values if isinstance(v, int | float) and math.isfinite(v)]
        is_flag = any(isinstance(value, bool) for value in values)
        if len(numbers) == len(runs) and len(set(numbers)) > 1 and not is_flag:
            found.append(Quantity(key, numbers))
    return sorted(found, key=lambda quantity: -len(set(quantity.values)))


def _panel_key(runs: Sequence[RunResult], quantities: Sequence[Quantity]) -> str | None:
    """With several cases, a second swept key would crowd one panel. A numeric key is preferred."""
    if len({run["case"] for run in runs}) < 2:
        return None
    for key in (*(quantity.key for quantity in quantities), *runs[0]["swept"]):
        count = len({str(run["swept"][key]) for run in runs})
        if key != quantities[0].key and 1 < count <= _MAX_PANELS:
            return key
    return None


def _swept_unit(written: object) -> ticks.Unit:
    if not isinstance(written, str):
        return ticks.COUNT if isinstance(written, int) else ticks.NUMBER
    return next((u for end, u in _SWEPT_UNITS.items() if written.endswith(end)), ticks.NUMBER)


def _scale_x(axes: Axes, runs: Sequence[RunResult], quantity: Quantity) -> None:
    """Ticks at the swept values if enough of them stand apart, and otherwise at round ones."""
    written = {x: run["swept"][quantity.key] for run, x in zip(runs, quantity.values, strict=True)}
    low, high, log = min(written), max(written), ticks.spans(quantity.values, 8)
    position = math.log if log else float
    axes.set_xscale("log" if log else "linear")
    apart = [low]
    for x in sorted(written):
        if position(x) - position(apart[-1]) >= _TICK_SPACING * (position(high) - position(low)):
            apart.append(x)
    unit = _swept_unit(written[high])
    if len(apart) >= 3:
        ticks.set_ticks(axes.xaxis, apart, ticks.Unit(lambda x: literal(str(written[x]))))
    else:
        values = (ticks.log_ticks if log else ticks.linear_ticks)(low, high, unit)
        ticks.set_ticks(axes.xaxis, values, unit)


def _scale_y(axes: Axes, metric: Metric, values: Sequence[float]) -> None:
    unit, low, high = unit_of(metric), min(values), max(values)
    if ticks.spans(values, 30):
        marks = ticks.log_ticks(low, high, unit)
        axes.set_yscale("log")
        axes.set_ylim(min(marks[0], low / 1.2), max(marks[-1], high * 1.2))
    else:
        marks = ticks.linear_ticks(0, high, unit)
        axes.set_ylim(0, max(marks[-1], 1.05 * high))
    ticks.set_ticks(axes.yaxis, marks, unit)


def _panels(figure: Figure, count: int) -> list[Axes]:
    """In rows of equal length where the count allows. The figure takes the size for them."""
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    figure.set_size_inches((8, 4.5) if count == 1 else (1 + 3.6 * columns, 0.8 + 3 * rows))
    panels = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for place, axes in enumerate(panels):
        axes.grid(alpha=0.3)
        axes.tick_params(labelleft=place % columns == 0)
    return panels


def draw_lines(runs: Sequence[RunResult], metric: Metric, quantities: Sequence[Quantity]) -> Figure:
    """All panels have the same axes. A case has one colour, in every panel and for every metric."""
    across, panel_key = quantities[0], _panel_key(runs, quantities)
    # By the panel's title, and then by the case and the values of any further swept keys.
    points: dict[str, dict[tuple[str, str], list[tuple[float, float]]]] = {}
    for run, x in zip(runs, across.values, strict=True):
        title = f"{panel_key} = {run['swept'][panel_key]}" if panel_key else ""
        rest = {k: v for k, v in run["swept"].items() if k not in (across.key, panel_key)}
        line = points.setdefault(title, defaultdict(list))[run["case"], run_name("", rest)]
        if (y := metric.value(run)) is not None:
            line.append((x, y))
    series = list(dict.fromkeys(line for lines in points.values() for line in lines))
    cases, variants = (list(dict.fromkeys(names)) for names in zip(*series, strict=True))
    schemes = ", ".join(dict.fromkeys(run["scheme"] for run in runs))

    figure, legend = Figure(layout="constrained"), {}
    values = [y for run in runs if (y := metric.value(run)) is not None]
    for axes, (title, lines) in zip(_panels(figure, len(points)), points.items(), strict=True):
        for (case, variant), line in lines.items():
            if not line:
                continue
            shade, dash = cases.index(case), variants.index(variant)
            if len(cases) == 1:
                shade, dash = dash, 0
            (legend[", ".join(filter(None, (case, variant))) or schemes],) = axes.plot(
                *zip(*sorted(line), strict=True),
                color=colour(shade),
                linestyle=_DASHES[dash % len(_DASHES)],
                marker=_MARKERS[shade % len(_MARKERS)],
                fillstyle="none",  # curves often coincide
            )
        if metric is SPEEDUP:
            axes.axhline(1, color="grey", linewidth=0.8, zorder=1)
        axes.set_title(literal(title), fontsize="medium")
        axes.set_xlabel(literal(across.key))
        _scale_x(axes, runs, across)
        _scale_y(axes, metric, values)
        if panel_key:
            axes.tick_params(axis="x", labelsize="small", rotation=30)
    figure.suptitle(title_of(metric, runs))
    if len(legend) <= _MAX_LINES:
        labels = list(map(literal, legend))
        columns = legend_columns(labels, figure.get_figwidth())
        figure.set_figheight(figure.get_figheight() + 0.22 * math.ceil(len(labels) / columns))
        figure.legend(
            legend.values(), labels, loc="outside lower center", ncols=columns, frameon=False
        )
    return figure
