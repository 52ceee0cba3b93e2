"""What `hear fit` and `hear bench-gcm` print on a terminal."""

from collections.abc import Mapping
from typing import Any

from rich.table import Table

from hearsim._base.units import show_size, show_time
from hearsim.benchmarks.costs.results import FitResult, GcmResult
from hearsim.report.terminal import plain_console, plain_table


def _parameters(parameters: Mapping[str, Any]) -> Table:
    table = plain_table(["Fitted"], ["Range", "alpha", "1/beta or A\nGB/s", "B\nGB/s", "Waking"])
    for name, title in {
        "transfer": "Native message",
        "gap": "Gap between chunks",
        "cpu": "CPU time of a chunk",
        "pairs": "Multiple pairs",
        "seal": "Seal",
        "open": "Open",
    }.items():
        if (model := parameters[name]) is None:
            continue
        ranges, gain = model.get("one_thread", model), model.get("gain")
        for key, side in (("small", "to"), ("large", "over")):
            beta = ranges[key]["beta_s_per_byte"] * 1e9
            table.add_row(
                title if key == "small" else "",
                f"{side} {show_size(ranges['limit_bytes'])}",
                show_time(ranges[key]["alpha_s"]),
                f"{1 / beta:.2f}" if beta else "no limit",
                f"{gain / beta:.2f}" if beta and gain is not None else "",
                "" if gain is None else show_time(model["wake_s"]),
            )
    return table


def print_fit(result: FitResult) -> None:
    console = plain_console()
    console.soft_wrap = True  # the line of settings is for pasting
    errors = plain_table(["Predicted against measured"], ["Points", "Median error", "Worst"])
    for row in result["comparisons"].values():
        figures = f"{row['median_error']:.1%}", f"{row['worst_error']:+.1%}"
        errors.add_row(row["title"], str(len(row["points"])), *figures)
    console.print(_parameters(result["parameters"]), "", errors, "", soft_wrap=False)

    size, best = show_size(result["size_bytes"]), result["best"]
    if tuned := result["tuned"]:
        console.print(
            f"Tuned ping-pong of {size}, k = {tuned['chunks']} and t = {tuned['threads']}:\n"
            f"  measured {show_time(tuned['measured_s'])}\n"
            f"  predicted {show_time(tuned['predicted_s'])} ({tuned['error']:+.1%})\n"
            f"  predicted with free overlap {show_time(tuned['free_overlap_s'])}"
            f" ({tuned['free_overlap_error']:+.1%})"
        )
    console.print(
        f"Best for {size}: k = {best['chunks']} and t = {best['threads']},"
        f" predicted {show_time(best['predicted_s'])}."
    )
    if best["chunks"] > 1:
        console.print(f"A chunk's transfer takes CPU time for {best['cpu_share']:.0%} of its gap.")
    if result["parameters"]["seal"]["gain"] is None:
        console.print("Only one thread was measured; bind each rank to more cores to try more.")
    console.print("\n# Leave out HEAR_CHUNKS to keep this chunk length at every message size.")
    console.print(" ".join(f"{name}={value}" for name, value in result["settings"].items()))


def print_gcm(result: GcmResult) -> None:
    console = plain_console()
    sizes = dict.fromkeys(rate["size_bytes"] for rate in result["rates"])
    table = plain_table(
        ["Measured GB/s, one core"], [show_size(s).replace(" ", "\n") for s in sizes]
    )
    rows: dict[str, list[str]] = {}
    for rate in result["rates"]:
        steps = {"seal": rate["seal_bytes_per_s"], "open": rate["open_bytes_per_s"]}
        for step, bytes_per_s in steps.items():
            title = f"{rate['library']} {rate['key_bits']} {step}"
            rows.setdefault(title, []).append(f"{bytes_per_s / 1e9:.3f}")
    for title, figures in rows.items():
        table.add_row(title, *figures)
    console.print(table)
    for name, package in result["absent"].items():
        console.print(f"{name} is left out; install it (Debian: {package}) and rebuild hearsim.")
