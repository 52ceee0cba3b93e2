"""Throughput over message size: one panel for each family of kernels, with OpenSSL in each."""

import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from hearsim._base import units
from hearsim.benchmarks.bench_results import BenchResult, Measurement

# A kernel belongs to the first family that matches.
_FAMILIES = {
    "Masked sum and xor": r"int\d+-(sum|xor)-(en|de)crypt",
    "Other integer kernels, and SHA-1 pads": r"int|bool",
    "HFP sum": r"float(32|64)-hfp(-gamma2)?-(encrypt|decrypt|add)",
    "Other HFP kernels": r".*-hfp-",
    "Float sums on integer lanes": r"b?float\d+-(?!add)",
    "Sealed messages and plain addition": r"",
}
_LINE_STYLES = {"decrypt": "--", "open": "--", "add": ":", "exponents": ":"}
_COLUMNS = 3
_MAX_TICKS = 7


def _family(name: str) -> str:
    return next(title for title, pattern in _FAMILIES.items() if re.match(pattern, name))


def _panel(axes: Axes, rows: Sequence[Measurement]) -> None:
    curves: dict[str, list[tuple[int, float]]] = defaultdict(list)
    aes_ctr: dict[int, list[float]] = defaultdict(list)
    for row in rows:
        curves[row["name"]].append((row["size_bytes"], row["bytes_per_s"] / 1e9))
        aes_ctr[row["size_bytes"]].append(row["aes_ctr_bytes_per_s"] / 1e9)

    sizes = sorted(aes_ctr)
    reference = [statistics.median(aes_ctr[size]) for size in sizes]
    axes.plot(sizes, reference, "k.-", linewidth=2.5, label="OpenSSL AES-128-CTR")
    colours: dict[str, str] = {}
    for name, points in curves.items():
        stem, _, step = name.rpartition("-")
        axes.plot(
            *zip(*points, strict=True),
            color=colours.setdefault(stem, f"C{len(colours)}"),
            linestyle=_LINE_STYLES.get(step, "-"),
            marker=".",
            label=name,
        )
    axes.set(xscale="log", yscale="log", ylabel="Plaintext GB/s")
    ticks = sizes[:: math.ceil(len(sizes) / _MAX_TICKS)]
    axes.set_xticks(ticks, [units.show_size(size) for size in ticks], fontsize="small")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(FuncFormatter(lambda rate, _: f"{rate:g}"))
    axes.grid(alpha=0.3)
    axes.legend(
        loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=2, fontsize="small", frameon=False
    )


def draw_bench(result: BenchResult) -> Figure:
    sizes = Counter(row["name"] for row in result["sweep"])
    curves = [row for row in result["sweep"] if sizes[row["name"]] > 1] or result["sweep"]
    families = {
        title: rows
        for title in _FAMILIES
        if (rows := [row for row in curves if _family(row["name"]) == title])
    }
    columns = min(len(families), _COLUMNS)
    lines = math.ceil(len(families) / columns)
    figure = Figure(figsize=(5.6 * columns, 5.2 * lines), layout="constrained")
    figure.suptitle(f"{result['cpu']}, one core, {result['cpu_path']} path")
    first = None
    for index, (title, rows) in enumerate(families.items(), start=1):
        axes = figure.add_subplot(lines, columns, index, title=title, sharey=first)
        first = first or axes
        _panel(axes, rows)
    return figure
