"""Train examples/train.py under each scheme and γ, and draw docs/pytorch.md's plot and table.

Run it with torchrun on four processes, with GLOO_SOCKET_IFNAME=lo and nothing else on loopback.
"""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch.distributed as dist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "examples"))
import train  # noqa: E402

STEPS = 200
DTYPES = ("float32", "bfloat16", "float16")
CASES = (
    ("gloo", 0),
    ("auto", 0),
    ("scaled", 0),
    ("scaled", 5),
    ("scaled", 16),
    ("hfp", 0),
    ("hfp", 2),
    ("hfp", 8),
)
SMOOTHED_STEPS = 10


@dataclass(frozen=True)
class Run:
    name: str
    losses: np.ndarray
    bytes_per_step: float  # of one rank


def loopback_bytes() -> int:
    """Sent so far, headers included, once all ranks have got here."""
    dist.barrier()
    (line,) = (line for line in Path("/proc/net/dev").read_text().splitlines() if " lo:" in line)
    return int(line.split()[9])


def run(dtype: str, scheme: str, gamma: int) -> Run:
    if scheme == "gloo":
        name, group = "plain Gloo", dist.new_group(backend="gloo")
    else:
        # In a job whose default group is plain, each encrypted group reads the settings anew.
        os.environ.update(HEAR_FLOAT=scheme, HEAR_GAMMA=str(gamma), HEAR_QUIET="1")
        name = scheme if scheme == "auto" else f"{scheme}, γ = {gamma}"
        group = dist.new_group(backend="hear")
    training = train.Training(train.parse(["--dtype", dtype, "--steps", str(STEPS)]), group)
    before = loopback_bytes()
    losses = np.array(list(training.losses()))
    sent = loopback_bytes() - before
    dist.destroy_process_group(group)
    return Run(name, losses, sent / STEPS / dist.get_world_size())


def smoothed(values: np.ndarray) -> np.ndarray:
    return values.reshape(-1, SMOOTHED_STEPS).mean(axis=1)


def draw(dtype: str, runs: list[Run], loss: Axes, gap: Axes, traffic: Axes) -> None:
    steps = np.arange(1, STEPS // SMOOTHED_STEPS + 1) * SMOOTHED_STEPS
    colours = ["black", "C2", "#08306b", "#3182bd", "#9ecae1", "#a50f15", "#fb6a4a", "#fcbba1"]
    for each, colour in zip(runs, colours, strict=True):
        is_plain = each is runs[0]
        style = {"linestyle": ":", "zorder": 3} if is_plain else {}
        loss.plot(steps, smoothed(each.losses), color=colour, label=each.name, **style)
        if not is_plain:
            gap.plot(steps, smoothed(abs(each.losses - runs[0].losses)), color=colour)
    sizes_kib = [each.bytes_per_step / 1024 for each in runs]
    bars = traffic.barh([each.name for each in runs], sizes_kib, color=colours)
    traffic.bar_label(bars, fmt="%.0f", padding=2, fontsize="small")
    traffic.margins(x=0.15)
    traffic.invert_yaxis()
    traffic.set_xlabel("KiB that a rank sends in a step")
    loss.set(title=dtype, xlabel="Step")
    gap.set_yscale("symlog", linthresh=1e-7)  # some distances are 0
    gap.set(xlabel="Step", ylim=(0, 1e-2))


def main() -> None:
    dist.init_process_group("gloo")
    runs = {dtype: [run(dtype, *case) for case in CASES] for dtype in DTYPES}
    if dist.get_rank() == 0:
        figure = Figure(figsize=(10, 8), layout="constrained")
        axes = figure.subplots(3, len(DTYPES), sharey="row")
        for dtype, column in zip(DTYPES, axes.T, strict=True):
            draw(dtype, runs[dtype], *column)
        axes[0, 0].set_ylabel("Loss")
        axes[1, 0].set_ylabel("Distance from plain Gloo's loss")
        axes[0, 0].legend(frameon=False, fontsize="small")
        figure.savefig(ROOT / "docs/images/training.png", dpi=100)
        for cases in zip(*runs.values(), strict=True):
            cells = [f"{smoothed(each.losses)[-1]:.4f}" for each in cases]
            print(f"| {cases[0].name} | {' | '.join(cells)} |")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
