"""Error against wire size and by tensor, and the paper's Figure 3."""

import math
from collections import Counter
from itertools import cycle
from typing import Any, cast

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from hearsim._base import schemes
from hearsim._base.labels import printable
from hearsim.precision.results import (
    Choice,
    Recommendation,
    Report,
    Row,
    Scale,
    Statistic,
    block_of,
    by_setting,
    figure,
    scheme_label,
    statistic_label,
    worst_tensors,
)
from hearsim.precision.subjects import NATIVE, SCHEMES

_MOST_PANELS = 24
_MOST_TENSOR_PANELS = 4
_MOST_TENSORS = 30
_LONGEST_NAME = 48
_SCALE_NAMES = {"error_of_result": "|result|", "error_of_magnitudes": "sum of magnitudes"}
_MARKERS = dict(zip(SCHEMES, cycle("xovD*^Ps<>h"), strict=False))
# By the first word of the leak, in colours that stay apart for the colour-blind.
_LEAK_COLOURS = {"nothing": "#009e73", "a": "#0072b2", "mantissa": "#cc79a7", "ratios": "#d55e00"}


def _colour(leak: str) -> str:
    return _LEAK_COLOURS.get(leak.split()[0], "black")


def _style(scheme: str) -> dict[str, Any]:
    """Hollow, and large enough to surround the native point, if the hosts reduce."""
    in_network = schemes.SCHEMES[scheme].homomorphic
    return {
        "marker": _MARKERS[scheme],
        "markersize": 7 if in_network else 9,
        "fillstyle": "full" if in_network else "none",
    }


def _error_title(scale: Scale, statistic: Statistic) -> str:
    if statistic == "l2":
        return "L2 error"
    return f"{statistic_label(statistic).capitalize()} error / {_SCALE_NAMES[scale]}"


def _winners(choice: Choice) -> dict[str, Row]:
    cheapest, private = choice["cheapest"], choice["cheapest_without_leak"]
    winners = {
        "cheapest": cheapest,
        "cheapest without a leak": None if private == cheapest else private,
    }
    return {role: row for role, row in winners.items() if row}


def _mark_winners(axes: Axes, choice: Choice, scale: Scale, statistic: Statistic) -> None:
    for (role, row), marker in zip(_winners(choice).items(), "os", strict=False):
        # A logarithmic axis has no place for an error of 0, so that is marked on its lower edge.
        error = figure(row, scale, statistic)
        axes.plot(
            [row["wire_bytes"] or 0],
            [error or 0],
            transform=axes.transData if error else axes.get_xaxis_transform(),
            marker=marker,
            markersize=17,
            markeredgewidth=1.8,
            fillstyle="none",
            linestyle="",
            color="black",
            clip_on=False,
            label=f"{role}: {scheme_label(row)}{'' if error else ', with no error'}",
        )


def _label_ends(axes: Axes, curve: list[Row], errors: list[float], suffix: str) -> None:
    """HFP's curves are steep, and are labelled at their sides. The others' labels avoid those."""
    steep = schemes.SCHEMES[curve[0]["scheme"]].needs_fpu
    offsets = {0: (-10, -2), len(curve) - 1: (10, -2)} if steep else {len(curve) - 1: (0, 8)}
    for index, offset in ({0: (10, 4)} | offsets).items():
        row = curve[index]
        axes.annotate(
            ("" if row["gamma"] is None else f"γ={row['gamma']}") + suffix,
            (row["wire_bytes"] or 0, errors[index]),
            offset,
            textcoords="offset points",
            horizontalalignment="right" if offset[0] < 0 else "left",
            color=_colour(str(row["leak"])),
            fontsize=8,
        )


def _wire_panel(axes: Axes, rows: list[Row], scale: Scale, statistic: Statistic) -> None:
    # Each curve runs over gamma, for one scheme, block and delta.
    series: dict[tuple[str, int | None, int | None], list[Row]] = {}
    absent: dict[str, dict[str, None]] = {}
    for row in rows:
        if error := figure(row, scale, statistic):
            series.setdefault((row["scheme"], block_of(row), row["delta"]), []).append(row)
        else:
            why = "cannot hold it" if row["refused"] else "no error" if error == 0 else "not finite"
            absent.setdefault(why, {})[row["scheme"]] = None
    curves = Counter(scheme for scheme, _, _ in series)
    for (scheme, block, delta), curve in series.items():
        sizes = [row["wire_bytes"] or 0 for row in curve]
        errors = [figure(row, scale, statistic) or 0 for row in curve]
        colour = _colour(str(curve[0]["leak"]))
        axes.plot(sizes, errors, color=colour, linestyle=":", **_style(scheme))
        suffix = f" block={block}" if block else "" if delta is None else f" δ={delta}"
        _label_ends(axes, curve, errors, suffix if curves[scheme] > 1 else "")
    if series:
        axes.set_yscale("log")
        axes.margins(x=0.1)
    all_sizes = [row["wire_bytes"] or 0 for curve in series.values() for row in curve]
    if all_sizes and max(all_sizes) > 3 * min(all_sizes):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(2, (1, 1.5), numticks=20))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda size, _: f"{size:g}"))
        axes.xaxis.set_minor_locator(NullLocator())
    remarks = "".join(
        f"\n{why}: "
        + ", ".join(f"{name} (some settings)" if curves[name] else name for name in names)
        for why, names in absent.items()
    )
    axes.set_xlabel(f"Wire bytes per element{remarks}")
    axes.set_ylabel(_error_title(scale, statistic))
    axes.grid(alpha=0.3)


def _draw_wire(rows: list[Row], recommendation: Recommendation | None) -> Figure:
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
        if recommendation is None:
            _wire_panel(axes, group, "error_of_magnitudes", "mean")
            continue
        budget = recommendation["budget"]
        _wire_panel(axes, group, budget["scale"], budget["statistic"])
        if budget["error"]:
            axes.axhline(budget["error"], color="grey", linestyle="--", label="budget")
        choice = recommendation["by_dtype"][group[0]["dtype"]]
        _mark_winners(axes, choice, budget["scale"], budget["statistic"])
        if budget["error"] or choice["cheapest"]:
            axes.legend(markerscale=0.6)
    leaks = dict.fromkeys((row["scheme"], row["leak"]) for row in rows)
    handles = [
        Line2D(
            [],
            [],
            color=_colour(leak),
            linestyle="",
            label=f"{scheme} leaks {leak}"
            + (
                "; its error is relative to a block"
                if schemes.SCHEMES[scheme].block_relative
                else ""
            ),
            **_style(scheme),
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
            colour = "black" if row["scheme"] == NATIVE.scheme else "#d55e00"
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


def _as_recommendation(report: Report) -> Recommendation | None:
    return cast(Recommendation, report) if report["study"] == "recommend" else None


def draw(report: Report) -> Figure:
    if report["study"] == "figure3":
        return _draw_figure3(report["rows"])
    return _draw_wire(report["rows"], _as_recommendation(report))


def _tensor_panel(axes: Axes, rows: list[Row], scale: Scale, statistic: Statistic) -> None:
    tensors, shown = rows[0]["tensors"], worst_tensors(rows, scale, statistic, _MOST_TENSORS)
    for row, colour in zip(rows, cycle(colormaps["tab10"](range(10))), strict=False):
        errors = [figure(row["tensors"][index], scale, statistic) or math.nan for index in shown]
        style: dict[str, Any] = _style(row["scheme"]) | {
            "color": colour,
            "label": scheme_label(row),
        }
        axes.plot(errors, range(len(shown)), linestyle="", **style)
    if any(figure(row["tensors"][index], scale, statistic) for row in rows for index in shown):
        axes.set_xscale("log")
    names = [printable(tensors[index]["name"]) for index in shown]
    names = [name if len(name) <= _LONGEST_NAME else "…" + name[-_LONGEST_NAME:] for name in names]
    axes.set_yticks(range(len(shown)), names, parse_math=False, fontsize="small")
    axes.set_ylim(len(shown) - 0.5, -0.5)
    part = f", in the worst {len(shown)} of {len(tensors):,} tensors" * (len(shown) < len(tensors))
    axes.set_xlabel(_error_title(scale, statistic) + part)
    axes.grid(alpha=0.3)


def draw_tensors(report: Report) -> Figure:
    """The L2 error of each tensor, or for a recommendation the budget's error of its choices."""
    recommendation = _as_recommendation(report)
    settings = by_setting([row for row in report["rows"] if row["tensors"]])
    shown = list(settings.items())[:_MOST_TENSOR_PANELS]
    heights = [max(1.4 + 0.22 * min(len(g[0]["tensors"]), _MOST_TENSORS), 4) for _, g in shown]
    page = Figure(figsize=(11, sum(heights)), layout="constrained")
    if len(shown) < len(settings):
        page.suptitle(f"The first {len(shown)} of {len(settings)} settings")
    panels = page.subplots(len(shown), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (title, rows) in zip(panels, shown, strict=True):
        axes.set_title(title, parse_math=False)
        if recommendation is None:
            _tensor_panel(axes, rows, "error_of_result", "l2")
        else:
            budget, choice = recommendation["budget"], recommendation["by_dtype"][rows[0]["dtype"]]
            chosen = list(_winners(choice).values()) or [choice["most_precise"] or rows[0]]
            _tensor_panel(axes, chosen, budget["scale"], budget["statistic"])
            if budget["error"]:
                axes.axvline(budget["error"], color="grey", linestyle="--", label="budget")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    return page
