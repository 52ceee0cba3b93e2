"""Run the conjugate-gradient example under each scheme and γ, and draw docs/convergence.md's plot.

Run it with build/venv/bin/python.
"""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

import hearsim
from hearsim.sim.results import RunResult

ROOT = Path(__file__).resolve().parents[1]
REFERENCES = {"plain": "--", "auto": ":"}


@dataclass(frozen=True)
class Solve:
    case: str
    gamma: int
    converged: bool
    iterations: int
    time_ms: float


def read_solve(run: RunResult) -> Solve:
    output = run["program"]["stdout"]
    found = re.match(r"(converged|stopped) after (\d+) iterations and (\S+) s", output)
    if not found:
        raise SystemExit(f"{run['name']}: {run['program']['failure'] or output}")
    print(f"{run['name']}: {output}", end="", flush=True)
    gamma = run["scenario"]["allreduce"]["gamma"]
    return Solve(run["case"], gamma, found[1] == "converged", int(found[2]), float(found[3]) * 1e3)


def draw(axes: Axes, solves: list[Solve], quantity: str, label: str) -> None:
    for number, case in enumerate(dict.fromkeys(solve.case for solve in solves)):
        own = [solve for solve in solves if solve.case == case]
        if case in REFERENCES:
            value = getattr(own[0], quantity)
            axes.axhline(value, color="0.4", linestyle=REFERENCES[case], label=case)
            continue
        for converged, style, name in ((True, "o-", case), (False, "x", f"{case}, wrong solution")):
            points = [(s.gamma, getattr(s, quantity)) for s in own if s.converged == converged]
            if points:
                axes.plot(*zip(*points, strict=True), style, color=f"C{number}", label=name)
    axes.set(xlabel="γ", ylabel=label, xticks=sorted({solve.gamma for solve in solves}))
    axes.set_ylim(0, 1.1 * max(getattr(solve, quantity) for solve in solves))


def main() -> None:
    sweep = hearsim.load_scenario(ROOT / "examples/cg.toml")
    references = hearsim.load_scenario(
        {
            "network": {"hosts": sweep.runs[0].scenario.network.hosts},
            "program": {"computation": "none"},
            "case": [{"name": name, "allreduce": {"scheme": name}} for name in REFERENCES],
        }
    )
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "cg")
        hearsim.cc("-O2", ROOT / "examples/cg.c", "-o", program)
        solves = [
            read_solve(run)
            for experiment in (sweep, references)
            for run in hearsim.simulate(experiment, program=[program, "-n", "64"])["runs"]
        ]
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    draw(left, solves, "iterations", "Iterations")
    draw(right, solves, "time_ms", "Simulated time to solution (ms)")
    figure.legend(
        *left.get_legend_handles_labels(),
        loc="outside lower center",
        ncols=6,
        frameon=False,
        fontsize="small",
    )
    figure.savefig(ROOT / "docs/images/convergence.png", dpi=100)


if __name__ == "__main__":
    main()
