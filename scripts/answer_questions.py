"""Run the scenarios of docs/questions.md, print their times, and draw its plots.

Run it with build/venv/bin/python.
"""

import shutil
import tempfile
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

import hearsim
from hearsim.sim.results import RunResult

IMAGES = Path(__file__).resolve().parents[1] / "docs/images"


def draw_sweep(axes: Axes, runs: list[RunResult]) -> None:
    (key,) = runs[0]["swept"]
    for case in dict.fromkeys(run["case"] for run in runs):
        own = [run for run in runs if run["case"] == case]
        values = [str(run["swept"][key]) for run in own]
        axes.plot(values, [run["time_s"] * 1e6 for run in own], "o-", label=case or "hfp")
    axes.set(xlabel=key, ylabel="Simulated time (µs)")
    if key == "allreduce.size":
        axes.set_yscale("log")
    else:
        axes.set_ylim(0, 1.1e6 * max(run["time_s"] for run in runs))
    axes.legend(fontsize="small")


def draw_cases(axes: Axes, runs: list[RunResult]) -> None:
    scale, unit = (1e3, "ms") if runs[0]["steps"] else (1e6, "µs")
    bars = axes.barh([run["case"] for run in runs], [run["time_s"] * scale for run in runs])
    axes.bar_label(bars, fmt="%.0f", padding=2)
    axes.margins(x=0.12)
    axes.invert_yaxis()
    axes.set_xlabel(f"Simulated time ({unit})")


def draw_gamma(axes: Axes, runs: list[RunResult]) -> None:
    for run in runs:
        point = (run["time_s"] * 1e6, run["check"]["max_error"] or 0)
        axes.plot(*point, "o", color="C0")
        label = f"γ = {run['swept']['allreduce.gamma']}"
        axes.annotate(label, point, xytext=(5, 3), textcoords="offset points")
    axes.margins(0.15)
    axes.set(xlabel="Simulated time (µs)", ylabel="Largest error", yscale="log")


def draw_errors(axes: Axes, runs: list[RunResult]) -> None:
    for case in dict.fromkeys(run["case"] for run in runs):
        own = [run for run in runs if run["case"] == case]
        decades = [run["swept"]["allreduce.decades"] for run in own]
        axes.plot(decades, [run["check"]["max_error"] or 0 for run in own], "o-", label=case)
    axes.set(xlabel="Powers of ten between elements", ylabel="Largest error", yscale="log")
    axes.legend(fontsize="small")


QUESTIONS = {
    "in-network": draw_sweep,
    "small-elements": draw_errors,
    "gamma": draw_gamma,
    "fpu-or-integer": draw_cases,
    "switch-memory": draw_sweep,
    "training-step": draw_cases,
    "packet-loss": draw_sweep,
}


def copy_llama_plot() -> None:
    with tempfile.TemporaryDirectory() as folder:
        hearsim.simulate(hearsim.load_scenario("llama-70b"), out=folder)
        shutil.copyfile(Path(folder, "speedup.png"), IMAGES / "question-llama-70b.png")


def main() -> None:
    copy_llama_plot()
    for name, draw in QUESTIONS.items():
        runs = hearsim.simulate(hearsim.load_scenario(name))["runs"]
        for run in runs:
            print(f"{name}: {run['name']}: {run['time_s'] * 1e6:,.1f} us", end=", ")
            print(f"{run['wire_bytes']:,} B, error {run['check']['max_error']}", flush=True)
        figure = Figure(figsize=(6, 3), layout="constrained")
        draw(figure.subplots(), runs)
        figure.savefig(IMAGES / f"question-{name}.png", dpi=90)


if __name__ == "__main__":
    main()
