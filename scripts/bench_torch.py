"""Time the backend "hear" against plain Gloo, in turns within one job on this machine's loopback.

GLOO_SOCKET_IFNAME=lo torchrun --standalone --nproc-per-node 2 scripts/bench_torch.py
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
import train

SCHEMES = ("scaled", "auto")
ROUNDS = 21
Action = Callable[[], object]


def make_groups() -> dict[str, dist.ProcessGroup]:
    """In a job whose default group is plain, each encrypted group reads the settings anew."""
    groups = {"gloo": dist.new_group(backend="gloo")}
    for scheme in SCHEMES:
        os.environ.update(HEAR_FLOAT=scheme, HEAR_QUIET="1")
        groups[scheme] = dist.new_group(backend="hear")
    return groups


def time_s(action: Action, repeats: int) -> float:
    dist.barrier()
    start = time.perf_counter()
    for _ in range(repeats):
        action()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    dist.barrier()
    return (time.perf_counter() - start) / repeats


def compare(title: str, actions: dict[str, Action], repeats: int) -> None:
    """Prints the median time, and the median and range of its ratio to Gloo's in the same round."""
    for action in actions.values():
        time_s(action, 2)
    samples = [
        {name: time_s(each, repeats) for name, each in actions.items()} for _ in range(ROUNDS)
    ]
    cells = []
    for name in actions:
        ratios = [sample[name] / sample["gloo"] for sample in samples]
        cell = f"{name} {statistics.median(sample[name] for sample in samples) * 1e3:.4g} ms"
        spread = f" = {statistics.median(ratios):.2f}x ({min(ratios):.2f}-{max(ratios):.2f})"
        cells.append(cell if name == "gloo" else cell + spread)
    if dist.get_rank() == 0:
        print(f"{title}: {', '.join(cells)}", flush=True)


def all_reduce(size_bytes: int, device: str, group: dist.ProcessGroup) -> Action:
    # Each sum doubles the values. They start low, so that they stay finite for 220 calls.
    tensor = torch.randn(size_bytes // 4, device=device) * 1e-30
    return lambda: dist.all_reduce(tensor, dist.ReduceOp.SUM, group)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["calls", "training"])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args()
    dist.init_process_group("gloo")
    groups = make_groups()

    if options.only != "training":
        for title, size_bytes in (("25 MiB", 25 << 20), ("1 MiB", 1 << 20), ("4 B", 4)):
            actions = {
                name: all_reduce(size_bytes, options.device, group)
                for name, group in groups.items()
            }
            compare(f"all_reduce of {title}", actions, 8)
    if options.only != "calls":
        for batch in (1, 2, 8):
            shape = f"--width 256 --layers 8 --context 64 --batch {batch}"
            model = train.parse([*shape.split(), "--device", options.device])
            steps = {name: train.Training(model, group).step for name, group in groups.items()}
            compare(f"DDP step, {64 * batch} tokens a rank", steps, 3)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
