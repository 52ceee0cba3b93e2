"""Fit the bundled machines to the times in measured/, and rewrite their scenarios.

Run it with build/venv/bin/python, for all machines or for those that are named. It prints the
errors for docs/validation.md and draws their plots.
"""

import shutil
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import hearsim
from hearsim.calibration.results import Errors

ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Recipe:
    question: str
    # What is known of the machine, or assumed, and so is not fitted.
    held: dict[str, object] = field(default_factory=dict)


RECIPES = {
    "leonardo": Recipe("How long does an allreduce in host memory take on Leonardo?"),
    "lumi": Recipe(
        "How long does an allreduce in host memory take on LUMI?",
        # Times on one node count cannot show it, so this is Leonardo's.
        {"network.congestion": 0.08},
    ),
    "b200-cluster": Recipe("How long does NCCL's allreduce take on servers of eight B200?"),
    "h100-server": Recipe(
        "How long does NCCL's allreduce take inside an H100 server?", {"host.nics": 8}
    ),
    "piz-daint": Recipe(
        "How long does native MPI's allreduce take on Piz Daint?",
        {
            "host.memory_bandwidth": "100 GB/s",
            "host.rates.masked.encrypt": "9 GB/s",  # libhear's, as published
            "host.rates.masked.decrypt": "18 GB/s",
        },
    ),
    "sharp-128": Recipe("How long does an allreduce take on 128 hosts with streaming SHARP?"),
}
# The released `piz-daint` is of this call, and its users set only what differs from it.
CALLS = {"piz-daint": {"hosts": "4", "ranks": "36", "size": '"16 MiB"'}}


def cells(errors: Errors | None) -> str:
    assert errors
    return f"{errors['points']} | {errors['median']:.0%} | {errors['worst']:.0%}"


def with_call(scenario: str, call: dict[str, str]) -> str:
    lines = (line.partition(" = ") for line in scenario.splitlines())
    return "".join(f"{key}{equals}{call.get(key, value)}\n" for key, equals, value in lines)


def fit(name: str, scratch: Path) -> str:
    recipe, out = RECIPES[name], scratch / f"{name}.toml"
    result = hearsim.calibrate(ROOT / f"scripts/measured/{name}.csv", out=out, held=recipe.held)
    heading = (
        f"# {recipe.question}\n# scripts/fit_bundled.py writes this file; see docs/validation.md.\n"
    )
    scenario = with_call(out.read_text("utf-8"), CALLS.get(name, {}))
    (ROOT / "sim-configs" / out.name).write_text(heading + scenario, "utf-8")
    shutil.copy(out.with_suffix(".png"), ROOT / f"docs/images/{name}.png")
    return f"| `{name}` | {cells(result['fitted'])} | {cells(result['left_out'])} |"


if __name__ == "__main__":
    print("| Machine | Fitted points | Median | Worst | Predicted points | Median | Worst |")
    with tempfile.TemporaryDirectory() as folder:
        for machine in sys.argv[1:] or RECIPES:
            print(fit(machine, Path(folder)), flush=True)
