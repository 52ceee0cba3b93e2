"""Measure the simulator itself: large allreduces, also on a tenth of the hosts, and a workload.

Run it with build/venv/bin/python on a quiet machine. Time is the whole `hear simulate` command, and
memory the peak of its largest process.
"""

import os
import subprocess
import sys
import time

from hearsim.engines import ENGINES

# Engine, hosts, size, packet, payload
RUNS = [
    ("simgrid", 1024, "1MiB", "4KiB", "full"),
    ("sst", 1024, "1MiB", "1KiB", "full"),
    ("sst", 65536, "64KiB", "4KiB", "sampled"),
    ("simgrid", 65536, "16KiB", "4KiB", "sampled"),
]


def measure(scenario: str, settings: dict[str, object]) -> str:
    overrides = [f"--set={key}={value}" for key, value in settings.items()]
    command = [sys.executable, "-m", "hearsim", "simulate", scenario, *overrides]
    started = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return f"{time.monotonic() - started:.1f} s, {usage.ru_maxrss * 1024 / 1e6:,.0f} MB"


def main() -> None:
    for engine, hosts, size, packet, payload in RUNS:
        label = f"{engine}, {hosts:,} hosts, {size}, {packet} packets, {payload} payload"
        if not ENGINES[engine].version():
            print(f"{label}: skipped; {ENGINES[engine].remedy}")
            continue
        settings = {
            "engine": engine,
            "network.packet": packet,
            "allreduce.size": size,
            "allreduce.payload": payload,
        }
        full, tenth = (
            measure("thousand-hosts", settings | {"network.hosts": n}) for n in (hosts, hosts // 10)
        )
        print(f"{label}: measured {full}; a tenth of the hosts {tenth}", flush=True)
    for algorithm in ("inc", "rabenseifner"):
        both = measure("resnet-152", {"allreduce.algorithm": algorithm})
        print(f"ResNet-152, 8 hosts of 32 ranks, {algorithm}, plain and masked: measured {both}")


if __name__ == "__main__":
    main()
