"""Print the tables of docs/validation.md, and draw its plot. Run it with build/venv/bin/python."""

from collections.abc import Iterable
from pathlib import Path

from matplotlib.figure import Figure
from measured import (
    LONG_BYTES,
    MEASURED,
    SHORT_BYTES,
    piz_daint_points,
    piz_daint_settings,
    runs_of,
    sharp_points,
    time_us,
)

IMAGE = Path(__file__).resolve().parents[1] / "docs/images/validation.png"
SIZES = {SHORT_BYTES: "16 B", LONG_BYTES: "16 MiB"}
HOSTS = (2, 3, 4, 6, 8, 12, 16, 24, 32)


def table(header: str, rows: Iterable[Iterable[object]]) -> None:
    print(f"\n| {header} |\n{'|---' * (header.count('|') + 1)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def compared(measured: float | None, simulated: float) -> list[str]:
    digits = ",.0f" if simulated > 1000 else ".2f"
    if measured is None:
        return ["", f"{simulated:{digits}}", "prediction"]
    return [f"{measured:{digits}}", f"{simulated:{digits}}", f"{simulated / measured - 1:+.0%}"]


def full_nodes() -> None:
    figure, rows = Figure(figsize=(8, 3), layout="constrained"), []
    for axes, (size, label) in zip(figure.subplots(1, 2), SIZES.items(), strict=True):
        measured = {p.settings["network.hosts"]: p.measured_us for p in piz_daint_points(size)}
        times = {n: time_us("piz-daint", piz_daint_settings(size, n)) for n in HOSTS}
        rows += [[label, n, *compared(measured.get(n), times[n])] for n in (2, 4, 8, 16, 32)]
        axes.plot(HOSTS, list(times.values()), ".-", label="simulated")
        axes.plot(list(measured), list(measured.values()), "o", label="measured, and fitted to")
        axes.set_xscale("log", base=2)
        axes.set_xticks(HOSTS, map(str, HOSTS))
        axes.set(title=label, xlabel="Nodes of 36 ranks", ylabel="Time (µs)", ylim=(0, None))
        axes.legend(loc="lower right")
    figure.savefig(IMAGE, dpi=90)
    table("Size | Nodes | Measured (µs) | Simulated (µs) | Error", rows)


def partly_filled_nodes() -> None:
    rows = (
        [label, point.settings["host.ranks"], *compared(point.measured_us, point.simulated_us())]
        for size, label in SIZES.items()
        for point in piz_daint_points(size, full_nodes=False)
    )
    table("Size | Ranks per node | Measured (µs) | Simulated (µs) | Error", rows)


def libhear() -> None:
    native = {p.settings["network.hosts"]: p.measured_us for p in piz_daint_points(LONG_BYTES)}
    rows = []
    for row in MEASURED["libhear"]:
        hosts = row["hosts"]
        plain, masked = (
            time_us("piz-daint", {"network.hosts": hosts, "allreduce.scheme": scheme})
            for scheme in ("plain", "masked")
        )
        best, worst = (pick(row["us"]) / native[hosts] for pick in (min, max))
        rows.append([hosts, f"{worst:.2f}", *compared(best, masked / plain)])
    table("Nodes | Measured slowdown, worst block | Best block | Predicted | Error", rows)


def training() -> None:
    rows = []
    for row in MEASURED["training"]:
        native, masked = (run["time_s"] for run in runs_of(row["scenario"], {}))
        slowdown = compared(row["libhear_s"] / row["native_s"], masked / native)
        rows.append([row["scenario"], *compared(row["native_s"] * 1e3, native * 1e3), *slowdown])
    header = "Native, measured (ms) | Predicted (ms) | Error | Slowdown, measured | Predicted"
    table(f"Scenario | {header} | Error", rows)


def sharp() -> None:
    rows = (
        [*point.settings.values(), *compared(point.measured_us, point.simulated_us())]
        for point in sharp_points("hosts", "inc")
    )
    table("Size | Algorithm | Published (µs) | Simulated (µs) | Error", rows)


def grouping() -> None:
    rows = (
        [
            parts,
            *(f"{time_us('piz-daint', settings | {'network.hosts': n}):,.0f}" for n in (2, 8, 16)),
        ]
        for parts in (1, 4, 16, 64)
        for settings in [{"network.segment_parts": parts}]
    )
    table("`segment_parts` | 2 nodes (µs) | 8 nodes (µs) | 16 nodes (µs)", rows)


if __name__ == "__main__":
    for section in (full_nodes, partly_filled_nodes, libhear, training, sharp, grouping):
        section()
