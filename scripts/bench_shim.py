"""Times the shim against native Open MPI on two ranks of this machine, for docs/performance.md.

`bench_shim.py [RUNS]` times reductions, `bench_shim.py messages [RUNS]` sealed messages, and
`bench_shim.py patterns [RUNS]` streams of messages, one-sided calls and collective writes.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence

from loopback import FOLDER, WITH_SHIM, mpirun

import hearsim

LARGE = "-m 16777216:16777216 -i 40 -x 3"

# Name, transport, HEAR_FLOAT and the benchmark's options.
CASES = [
    ("int32, 16 MiB, TCP", "tcp", "auto", LARGE),
    ("int32, 16 MiB, shared memory", "vader", "auto", LARGE),
    ("int32, 16 B, shared memory", "vader", "auto", "-m 16:16 -i 100000"),
    ("float32 scaled, 16 MiB, TCP", "tcp", "scaled", f"{LARGE} -T mpi_float"),
    ("float64 scaled, 16 MiB, TCP", "tcp", "scaled", f"{LARGE} -T mpi_double"),
    ("float32 aligned, 16 MiB, TCP", "tcp", "aligned", f"{LARGE} -T mpi_float"),
    ("float32 hfp, 16 MiB, TCP", "tcp", "hfp", f"{LARGE} -T mpi_float"),
    ("float32 auto, 16 MiB, TCP", "tcp", "auto", f"{LARGE} -T mpi_float"),
    ("one float64, TCP", "tcp", "auto", "-m 8:8 -i 10000 -T mpi_double"),
    ("one float64 scaled, TCP", "tcp", "scaled", "-m 8:8 -i 10000 -T mpi_double"),
]

MIB = 2**20
# Name, transport and the pattern as hear-pattern-bench takes it.
PATTERNS = [
    ("256 messages of 8 B, shared memory", "vader", "window:256:8"),
    ("256 messages of 2 KiB, shared memory", "vader", "window:256:2048"),
    ("16,384 messages of 2 KiB, shared memory", "vader", "window:16384:2048"),
    ("16 messages of 1 MiB, TCP", "tcp", f"window:16:{MIB}"),
    ("1 MiB puts, TCP", "tcp", f"put:{MIB}"),
    ("1 MiB gets, TCP", "tcp", f"get:{MIB}"),
    ("64 MiB write in two blocks, TCP", "tcp", f"write:{64 * MIB}:{32 * MIB}"),
    ("64 MiB write in blocks of 1 KiB, TCP", "tcp", f"write:{64 * MIB}:1024"),
]


def launcher(transport: str) -> list[str]:
    return [*mpirun(transport), "-x", "HEAR_QUIET=1", *WITH_SHIM]


def share(transport: str, scheme: str, options: str) -> float:
    program = ["-x", f"HEAR_FLOAT={scheme}", str(FOLDER / "hear-mpi-bench"), *options.split()]
    return float(subprocess.check_output([*launcher(transport), *program], text=True).split()[-1])


def spread(values: Sequence[float], form: str = ".2f") -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def reductions(runs: int = 5) -> None:
    rounds = [[share(*case[1:]) for case in CASES] for _ in range(runs)]
    for (name, *_), shares in zip(CASES, zip(*rounds, strict=True), strict=True):
        print(f"{name:32}{spread(shares)}")


def messages(runs: int = 3) -> None:
    sections = "ping_pong,pairs,stencil,allgather,cipher,stream"
    program = [str(FOLDER / "hear-message-bench"), "--json", "--batches", "9", "--only", sections]
    command = [*launcher("tcp"), *program]
    results = [json.loads(subprocess.check_output(command)) for _ in range(runs)]
    fits = [hearsim.fit(result, "4 MiB")["tuned"] for result in results]

    def ratio(section: str, size: int, name: str) -> str:
        rows = [row for result in results for row in result[section] if row["bytes"] == size]
        return spread([row[name] for row in rows])

    def error(name: str) -> str:
        return spread([fit[name] for fit in fits if fit], "+.0%")

    lines = {
        "4 MiB ping-pong, over naive": ratio("ping_pong", 2**22, "over_naive"),
        "  share of native": ratio("ping_pong", 2**22, "share_of_native"),
        "  error of the model": error("error"),
        "  and with free overlap": error("free_overlap_error"),
        "16 B ping-pong, share of native": ratio("ping_pong", 16, "share_of_native"),
    }
    for name, section in (("pairs", "pairs"), ("stencil", "stencil"), ("all-gather", "allgather")):
        naive, native = (ratio(section, 2**20, key) for key in ("over_naive", "share_of_native"))
        lines[f"1 MiB {name}, over naive"] = f"{naive}, share of native {native}"
    for name, figures in lines.items():
        print(f"{name:34}{figures}")


def pattern_share(transport: str, pattern: str) -> float:
    def seconds(command: list[str]) -> list[str]:
        # Open MPI's component for windows over TCP, which Debian leaves out by default.
        words = [*command, "--mca", "osc", "pt2pt", str(FOLDER / "hear-pattern-bench"), pattern]
        with tempfile.TemporaryDirectory() as folder:
            return subprocess.check_output(words, text=True, cwd=folder).split()[1:]

    native, protected = seconds(launcher(transport))
    if native == "-":  # that component refuses the shim's thread level
        native, _ = seconds(mpirun(transport))
    return float(native) / float(protected)


def patterns(runs: int = 5) -> None:
    for name, transport, pattern in PATTERNS:
        print(f"{name:42}{spread([pattern_share(transport, pattern) for _ in range(runs)])}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["messages"]:
        messages(*map(int, sys.argv[2:]))
    elif sys.argv[1:2] == ["patterns"]:
        patterns(*map(int, sys.argv[2:]))
    else:
        reductions(*map(int, sys.argv[1:]))
