"""Predicted against measured: one panel for each comparison."""

import math

from matplotlib.figure import Figure

from hearsim.benchmarks.costs.results import FitResult

_COLUMNS = 4


def draw_fit(result: FitResult) -> Figure:
    comparisons = result["comparisons"].values()
    lines = math.ceil(len(comparisons) / _COLUMNS)
    figure = Figure(figsize=(4.4 * _COLUMNS, 3.6 * lines))
    figure.subplots_adjust(left=0.05, right=0.98, bottom=0.18 / lines, hspace=0.45, wspace=0.28)
    figure.suptitle("Dots are measured, and lines predicted")
    for index, comparison in enumerate(comparisons, start=1):
        axes = figure.add_subplot(lines, _COLUMNS, index)
        error = f"median error {comparison['median_error']:.0%}"
        axes.set_title(f"{comparison['title']}\n{error}", fontsize="medium")
        for series in dict.fromkeys(point["series"] for point in comparison["points"]):
            points = [point for point in comparison["points"] if point["series"] == series]
            xs = [point["x"] for point in points]
            (line,) = axes.plot(xs, [point["predicted_s"] * 1e6 for point in points], label=series)
            axes.plot(xs, [point["measured_s"] * 1e6 for point in points], ".", c=line.get_color())
        axes.set_xscale("log", base=2)
        if comparison["x"] == "bytes":
            axes.set_yscale("log")
        else:
            axes.set_ylim(bottom=0)
        axes.set(xlabel=comparison["x"].capitalize(), ylabel="Time (µs)")
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small", frameon=False)
    return figure
