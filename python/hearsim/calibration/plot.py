"""Measured and simulated times, and the errors between them."""

import itertools
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from hearsim._base.units import show_size, show_time
from hearsim.calibration.results import Point
from hearsim.report.drawing import colour

_MOST_SERIES_NAMED = 20


def _ranks(point: Point) -> int:
    return point["nodes"] * point["ranks_per_node"]


def _draw_series(
    times: Axes, errors: Axes, points: list[Point], xs: list[int], name: str, shade: str
) -> None:
    times.plot(xs, [point["simulated_s"] for point in points], "-_", color=shade, label=name)
    times.plot(xs, [point["measured_s"] for point in points], "o", color=shade, markersize=4)
    errors.plot(xs, [point["error"] for point in points], "o", color=shade, markersize=4)
    for x, point in zip(xs, points, strict=True):
        if point["left_out_error"] is not None:
            errors.plot(x, point["left_out_error"], "x", color=shade)


def draw_calibration(points: Sequence[Point]) -> Figure:
    """Against the size, or against the ranks if those vary more."""
    by_size = len({point["bytes"] for point in points}) >= len(set(map(_ranks, points)))

    def series(point: Point) -> str:
        job = f"{point['nodes']:,} × {point['ranks_per_node']:,}"
        return f"{point['algorithm']}, {job if by_size else show_size(point['bytes'])}"

    figure = Figure(figsize=(12, 4.5), layout="constrained")
    times, errors = figure.subplots(1, 2, sharex=True)
    ordered = sorted(
        points,
        key=lambda p: (
            p["algorithm"],
            *((_ranks(p), p["nodes"]) if by_size else ()),
            p["bytes"],
            _ranks(p),
        ),
    )
    for index, (name, group) in enumerate(itertools.groupby(ordered, key=series)):
        own = list(group)
        xs = [point["bytes"] if by_size else _ranks(point) for point in own]
        _draw_series(times, errors, own, xs, name * (index < _MOST_SERIES_NAMED), colour(index))
    times.set(title="Dots are measured, and lines simulated", yscale="log", ylabel="Time")
    is_narrow = times.get_ylim()[1] < 100 * times.get_ylim()[0]
    times.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5) if is_narrow else (1,)))
    times.yaxis.set_major_formatter(FuncFormatter(lambda time_s, _: show_time(float(time_s))))
    times.yaxis.set_minor_formatter(NullFormatter())
    errors.set(title="Dots were fitted, and crosses predicted", ylabel="Error")
    errors.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    errors.axhline(0, color="black", linewidth=0.8)
    for axes in (times, errors):
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_locator(LogLocator(2, numticks=7))
        axes.set_xlabel("Size on each rank" if by_size else "Ranks")
        axes.xaxis.set_major_formatter(
            FuncFormatter(lambda x, _: show_size(float(x)) if by_size else f"{x:,.0f}")
        )
        axes.grid(alpha=0.3)
    title = "Algorithm, nodes × ranks" if by_size else "Algorithm, size"
    figure.legend(loc="outside right upper", title=title, fontsize="small", frameon=False)
    return figure
