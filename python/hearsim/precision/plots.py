"""Error against wire size, and the paper's Figure 3."""

import math
from typing import cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from hearsim.precision.results import (
    Budget,
    Recommendation,
    Report,
    Row,
    Scale,
    Statistic,
    by_setting,
    figure,
)

_MOST_PANELS = 24
_SCALE_NAMES = {"error_of_result": "|result|", "error_of_magnitudes": "sum of magnitudes"}
_MARKERS = {
    "plain": "x",
    "hfp": "o",
    "hfp-log": "v",
    "fixed": "D",
    "exact": "*",
    "aligned": "^",
    "sealed": "s",
}
# By the first word of the leak, in colours that stay apart for the colour-blind.
_LEAK_COLOURS = {"nothing": "#009e73", "a": "#0072b2", "mantissa": "#cc79a7", "ratios": "#d55e00"}


def _colour(leak: str) -> str:
    return _LEAK_COLOURS.get(leak.split()[0], "black")


def _wire_panel(axes: Axes, rows: list[Row], scale: Scale, statistic: Statistic) -> None:
    series: dict[tuple[str, str], list[tuple[float, float, int | None]]] = {}
    absent: dict[str, dict[str, None]] = {}
    for row in rows:
        if (error := figure(row, scale, statistic)) and row["wire_bytes"]:
            point = (row["wire_bytes"], error, row["gamma"])
            series.setdefault((row["scheme"], str(row["leak"])), []).append(point)
        else:
            why = "cannot hold it" if row["refused"] else "no error" if error == 0 else "not finite"
            absent.setdefault(why, {})[row["scheme"]] = None
    for (scheme, leak), points in series.items():
        sizes, errors, _ = zip(*points, strict=True)
        axes.plot(
            sizes,
            errors,
            marker=_MARKERS[scheme],
            color=_colour(leak),
            linestyle=":",
            markersize=9 if scheme == "sealed" else 7,
            fillstyle="none" if scheme == "sealed" else "full",
        )
        # The first label goes to the left and the last to the right, clear of the other curve's.
        for (size, error, gamma), side in {points[0]: -1, points[-1]: 1}.items():
            if gamma is not None:
                axes.annotate(
                    f"γ={gamma}",
                    (size, error),
                    (7 * side, -2),
                    textcoords="offset points",
                    horizontalalignment="left" if side > 0 else "right",
                    color=_colour(leak),
                    fontsize=8,
                )
    if series:
        axes.set_yscale("log")
        axes.margins(x=0.1)
    all_sizes = [size for points in series.values() for size, _, _ in points]
    if all_sizes and max(all_sizes) > 3 * min(all_sizes):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(2, (1, 1.5), numticks=20))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda size, _: f"{size:g}"))
        axes.xaxis.set_minor_locator(NullLocator())
    remarks = "".join(f"\n{why}: {', '.join(schemes)}" for why, schemes in absent.items())
    axes.set_xlabel(f"Wire bytes per element{remarks}")
    axes.set_ylabel(f"{statistic.capitalize()} error / {_SCALE_NAMES[scale]}")
    axes.grid(alpha=0.3)


def _draw_wire(rows: list[Row], budget: Budget | None) -> Figure:
    settings = by_setting(rows)
    shown = list(settings.items())[:_MOST_PANELS]
    columns = 1 if len(shown) == 1 else 2 if len(shown) <= 4 else 3
    lines = math.ceil(len(shown) / columns)
    page = Figure(figsize=(max(8.5, 5.6 * columns), 4 * lines + 1.4), layout="constrained")
    if len(shown) < len(settings):
        page.suptitle(f"The first {len(shown)} of {len(settings)} settings")
    for index, (title, group) in enumerate(shown, start=1):
        axes = page.add_subplot(lines, columns, index)
        axes.set_title(title, parse_math=False)
        if budget is None:
            _wire_panel(axes, group, "error_of_magnitudes", "mean")
            continue
        _wire_panel(axes, group, budget["scale"], budget["statistic"])
        if budget["error"]:
            axes.axhline(budget["error"], color="grey", linestyle="--", label="budget")
            axes.legend()
    leaks = dict.fromkeys((row["scheme"], row["leak"]) for row in rows)
    handles = [
        Line2D(
            [],
            [],
            marker=_MARKERS[scheme],
            color=_colour(leak),
            linestyle="",
            fillstyle="none" if scheme == "sealed" else "full",
            label=f"{scheme} leaks {leak}",
        )
        for scheme, leak in leaks
        if leak
    ]
    page.legend(handles=handles, loc="outside lower center", ncols=2, frameon=False)
    return page


def _draw_figure3(rows: list[Row]) -> Figure:
    page = Figure(figsize=(12, 7), layout="constrained")
    page.suptitle(
        "Error relative to the result: median, 99th percentile and worst"
        f" of {rows[0]['trials']:,} trials"
    )
    for index, (title, group) in enumerate(by_setting(rows).items(), start=1):
        axes = page.add_subplot(2, 3, index, yscale="log", xlim=(-0.5, len(group) - 0.5))
        axes.set_title(title.removesuffix(", exponential"))
        for place, row in enumerate(group):
            colour = "black" if row["scheme"] == "plain" else "#d55e00"
            statistics: tuple[Statistic, ...] = ("median", "p99", "worst")
            errors = [figure(row, "error_of_result", each) or math.nan for each in statistics]
            axes.plot([place] * len(errors), errors, color=colour, linewidth=1)
            for error, marker in zip(errors, "o_.", strict=True):
                axes.plot(place, error, marker=marker, color=colour, markersize=9)
        labels = [
            "native" if row["gamma"] is None else f"γ={row['gamma']}\nδ={row['delta']}"
            for row in group
        ]
        axes.set_xticks(range(len(group)), labels)
        axes.grid(alpha=0.3, axis="y")
    return page


def draw(report: Report) -> Figure:
    if report["study"] == "figure3":
        return _draw_figure3(report["rows"])
    budget = cast(Recommendation, report)["budget"] if report["study"] == "recommend" else None
    return _draw_wire(report["rows"], budget)
