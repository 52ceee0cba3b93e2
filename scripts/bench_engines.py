"""Measure the simulator itself: large runs, each also on a tenth of the hosts.

Run it with build/venv/bin/python on a quiet machine. Time is the whole `hear simulate` command, and
memory the peak of its largest process.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import hearsim
from hearsim.engines import ENGINES
from hearsim.engines.smpi.program import most_ranks

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/cg.c"
SHORT = {"allreduce.size": "16KiB", "allreduce.payload": "sampled", "allreduce.samples": 1}
RING = {"allreduce.algorithm": "ring", "allreduce.payload": "none"}
ONE_POINT = {"switch.memory": "4MiB", "host.crypto.rate": "50GB/s"}

# What it is, the scenario, its hosts, about a tenth of them, and other settings
RUNS: list[tuple[str, str, int, int, dict[str, object]]] = [
    (
        "16 KiB, one sampled packet",
        "thousand-hosts",
        2**20,
        104858,
        {**SHORT, "network.radix": 256},
    ),
    ("llama-70b, its three cases", "llama-70b", 2048, 204, {**ONE_POINT}),
    ("llama-70b, all 27 runs", "llama-70b", 2048, 204, {}),
    ("1 MiB by ring, no payload", "thousand-hosts", 8192, 819, {**RING}),
    ("1 MiB, scaled, full payload", "thousand-hosts", 1024, 102, {"allreduce.scheme": "scaled"}),
    ("1 MiB, hfp, full payload, on SST", "thousand-hosts", 1024, 102, {"engine": "sst"}),
    (
        "16 KiB, one sampled packet, on SST",
        "thousand-hosts",
        2**16,
        6554,
        {**SHORT, "engine": "sst"},
    ),
]


def measure(scenario: str, settings: dict[str, object], *program: str) -> str:
    overrides = [f"--set={key}={value}" for key, value in settings.items()]
    command = [sys.executable, "-m", "hearsim", "simulate", scenario, *overrides, "--", *program]
    started = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return f"{time.monotonic() - started:.1f} s, {usage.ru_maxrss * 1024 / 1e6:,.0f} MB"


def measure_program() -> None:
    with tempfile.TemporaryDirectory() as folder:
        hearsim.cc("-O2", EXAMPLE, "-o", program := f"{folder}/cg")
        for ranks, iterations in ((1024, 100), (102, 100), (most_ranks(), 10)):
            arguments = f"-n 1024 -t 0 -i {iterations}".split()
            figures = measure("thousand-hosts", {"network.hosts": ranks}, program, *arguments)
            print(f"cg, {iterations} iterations: measured {figures} on {ranks:,} ranks", flush=True)


def main() -> None:
    measure_program()
    for label, scenario, hosts, tenth, settings in RUNS:
        engine = ENGINES[str(settings.get("engine", "simgrid"))]
        if not engine.version():
            print(f"{label}: skipped; {engine.remedy}")
            continue
        full, small = (measure(scenario, settings | {"network.hosts": n}) for n in (hosts, tenth))
        print(f"{label}: measured {full} on {hosts:,} hosts; {small} on {tenth:,}", flush=True)


if __name__ == "__main__":
    main()
