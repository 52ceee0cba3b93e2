"""Times the shim against native Open MPI on two ranks of this machine, for docs/performance.md."""

import os
import statistics
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "python" / "hearsim" / "libexec" / "openmpi"
LARGE = "-m 16777216:16777216 -i 40 -x 3"

# Name, transport, HEAR_FLOAT and the benchmark's options.
CASES = [
    ("int32, 16 MiB, TCP", "tcp", "auto", LARGE),
    ("int32, 16 MiB, shared memory", "vader", "auto", LARGE),
    ("int32, 16 B, shared memory", "vader", "auto", "-m 16:16 -i 100000"),
    ("float32 hfp, 16 MiB, TCP", "tcp", "hfp", f"{LARGE} -T mpi_float"),
    ("float32 auto, 16 MiB, TCP", "tcp", "auto", f"{LARGE} -T mpi_float"),
    ("one float64, TCP", "tcp", "auto", "-m 8:8 -i 10000 -T mpi_double"),
]


def launcher(transport: str) -> list[str]:
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    options = (
        f"-np 2 --bind-to core --mca pml ob1 --mca btl self,{transport} "
        "--mca btl_tcp_if_include lo --mca oob_tcp_if_include lo -x HEAR_QUIET=1"
    )
    return ["mpirun.openmpi", *as_root, *options.split(), "-x", f"LD_PRELOAD={FOLDER}/libhear.so"]


def share(transport: str, scheme: str, options: str) -> float:
    program = ["-x", f"HEAR_FLOAT={scheme}", str(FOLDER / "hear-mpi-bench"), *options.split()]
    return float(subprocess.check_output([*launcher(transport), *program], text=True).split()[-1])


def main(runs: int) -> None:
    rounds = [[share(*case[1:]) for case in CASES] for _ in range(runs)]
    for (name, *_), shares in zip(CASES, zip(*rounds, strict=True), strict=True):
        median = statistics.median(shares)
        print(f"{name:32}{median:.2f} ({min(shares):.2f} to {max(shares):.2f})")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
