"""One plot for each command."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hearsim.security.text import figure_text, format_text
from hearsim.security.work import Report


def _bars(axes: Axes, title: str, bars: Sequence[tuple[str, float, str]]) -> None:
    """Each bar is a name, a length and the text at its end."""
    names, lengths, labels = zip(*bars, strict=True)
    axes.bar_label(axes.barh(names, lengths, height=0.6), labels, padding=3, fontsize="small")
    axes.set_title(title, fontsize="medium")
    axes.set_xlim(0, 1.6 * max(lengths) or 1)
    axes.invert_yaxis()


def _map(figure: Figure, report: Report) -> None:
    bars = [("Blind guess", 1.0, "1"), ("MAP", report["advantage"], figure_text(report))]
    if paper := report["paper"]:
        ratio = paper["mean"] / paper["blind"]
        bars.append(("MAP in the paper", ratio, f"{ratio:.2f}"))
    _bars(figure.subplots(), "Success in guessing a mantissa, over a blind guess", bars)


def _distinguish(figure: Figure, report: Report) -> None:
    bars = [("{:g} and {:g}".format(*report["pair"]), report["advantage"], figure_text(report))]
    if worst := report["worst"]:
        name = "Worst pair:\n{:g} and {:g}".format(*worst["pair"])
        bars.append((name, worst["advantage"], f"{worst['advantage']:.4f}, counted"))
    bars.append(("Certainty", 1.0, "1"))
    _bars(figure.subplots(), "Advantage in telling two mantissas apart", bars)


def _product(figure: Figure, report: Report) -> None:
    axes = figure.subplots()
    for noise in ("uniform", "log-uniform"):
        rows = [row for row in report["rows"] if row["noise"] == noise]
        ranks, measured = [row["ranks"] for row in rows], [row["advantage"] for row in rows]
        errors = [2 * row["standard_error"] for row in rows]
        axes.errorbar(ranks, measured, errors, fmt="o", label=f"{noise} noise, ±2 standard errors")
        if noise == "uniform":
            axes.plot(ranks, [row["predicted"] for row in rows], "C0-", label="closed form")
    axes.set(xscale="log", xlabel="Ranks in the product")
    axes.set_ylabel("Advantage for {:g} against {:g}".format(*report["pair"]))
    axes.set_xticks(ranks, [f"{count:,}" for count in ranks])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()


def _noise(figure: Figure, report: Report) -> None:
    rows, (top, middle, bottom) = report["rows"], figure.subplots(3)
    for axes, key, title in ((top, "map", "MAP"), (middle, "distinguish", "Distinguishing")):
        bars = [(row["noise"], row[key]["advantage"], figure_text(row[key])) for row in rows]
        _bars(axes, f"{title} advantage", bars)
    rates = {row["noise"]: row["encrypt_bytes_per_s"] / 1e9 for row in rows}
    bars = [(noise, rate, f"{rate:.3g}") for noise, rate in rates.items()]
    _bars(bottom, "Encryption of the float32 sum, GB/s", bars)


def _audit(figure: Figure, report: Report) -> None:
    titles = {
        "known rank": "Knows one rank's input: % of other nonzero values read",
        "zeros": "Exploits zeros: % of nonzero values read",
        "equality": "Compares ciphertexts: % of all-zero columns found",
        "trailing zeros": "Reads trailing zero bits: % of counts right",
    }
    figure.set_size_inches(11, 5.5)
    for axes, (observer, title) in zip(figure.subplots(2, 2).flat, titles.items(), strict=True):
        rows = [row for row in report["rows"] if row["observer"] == observer]
        labels = [f"{r['share']:.1%}" if r["values"] else "nothing to find" for r in rows]
        bars = [(r["scheme"], 100 * r["share"], text) for r, text in zip(rows, labels, strict=True)]
        _bars(axes, title, bars)
        axes.axvline(100 * rows[0]["chance"], color="C3", linestyle="--", label="chance")
        axes.set_xlim(0, 116)
        axes.legend(loc="lower right")


def draw(name: str, report: Report) -> Figure:
    plots = {
        "map": _map,
        "distinguish": _distinguish,
        "product": _product,
        "noise": _noise,
        "audit": _audit,
    }
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    figure.suptitle(format_text(report))
    plots[name](figure, report)
    return figure
