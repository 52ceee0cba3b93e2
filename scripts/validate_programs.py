"""Prints how well recordings of LAMMPS and HPC Challenge predict their time on this machine.

For each transport of Open MPI, on two ranks: allreduce is measured without the shim, `hear
calibrate` fits a machine to that, and each program is run in turn without the shim and under
HEAR_RECORD. Every recording is then simulated, without encryption, on the fitted machine.

Allreduces of two ranks cannot tell moving a byte from copying and adding it. So the rate of a long
message comes from a ping-pong, and is given to `hear calibrate`, unless --allreduce-only is set.

Both times are those of the slower rank, from the return of MPI_Init to the call of MPI_Finalize.
They are medians. Run it on an idle machine, with the Python that has hearsim.
"""

import argparse
import re
import runpy
import statistics
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from loopback import FOLDER, WITH_SHIM, mpirun

import hearsim

PROGRAMS_FOLDER = Path(__file__).resolve().parents[1] / "python" / "tests" / "mpi_programs"
INPUTS = runpy.run_path(str(PROGRAMS_FOLDER / "inputs.py"))
TIMEOUT_S = 600


class Transport(NamedTuple):
    title: str
    btl: str
    hosts: int  # in the model, for the two ranks
    bandwidth_key: str


class Program(NamedTuple):
    title: str
    command: list[str]
    success: str  # words in its output


TRANSPORTS = {
    "shared-memory": Transport("shared memory", "vader", 1, "host.local_bandwidth"),
    "tcp": Transport("loopback TCP", "tcp", 2, "network.bandwidth"),
}
PROGRAMS = {
    "lammps": Program("LAMMPS, melt", ["lmp", "-in", INPUTS["MELT"]], "Total wall time"),
    "hpcc": Program("HPC Challenge, N = 500", ["hpcc"], "Success=1"),
}


def output_of(words: list[str], folder: Path) -> str:
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=TIMEOUT_S)
    if done.returncode != 0:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def compiled(name: str, folder: Path, *options: str) -> Path:
    source = PROGRAMS_FOLDER / f"{name}.c"
    output_of(["mpicc.openmpi", "-O2", *options, str(source), "-o", name], folder)
    return folder / name


@dataclass(frozen=True)
class Machine:
    """Two ranks of this machine, and the folder in which they run."""

    transport: Transport
    folder: Path

    def launch(self, words: list[str]) -> str:
        threads = ["-x", "OMP_NUM_THREADS=1", "-x", "OPENBLAS_NUM_THREADS=1"]
        return output_of([*mpirun(self.transport.btl), *threads, *words], self.folder)

    def measure_bandwidth(self, runs: int) -> str:
        """As a setting of the scenario."""
        program = compiled("ping_pong", self.folder)
        printed = "".join(self.launch([str(program)]) for _ in range(runs))
        bytes_per_s = statistics.median(map(float, re.findall(r"(\d+) B/s", printed)))
        return f"{self.transport.bandwidth_key}={bytes_per_s / 1e9:.3f}GB/s"

    def calibrate(self, runs: int, known: list[str]) -> Path:
        """`hear calibrate` takes the median of each size's times."""
        benchmark = [str(FOLDER / "hear-mpi-bench"), "-m", "8:4194304", "-T", "mpi_float"]
        printed = "".join(self.launch(benchmark) for _ in range(runs))
        placement = f"{self.transport.hosts},{2 // self.transport.hosts}"
        rows = ["nodes,ranks_per_node,algorithm,bytes,time_us"]
        for size, time_us in re.findall(r"^(\d+) +([\d.]+)$", printed, re.MULTILINE):
            rows.append(f"{placement},default,{size},{time_us}")
        (self.folder / "allreduce.csv").write_text("\n".join(rows) + "\n")
        words = [sys.executable, "-P", "-m", "hearsim", "calibrate", "allreduce.csv"]
        words += [f"--set={setting}" for setting in known]
        output_of([*words, "--out", "machine.toml"], self.folder)
        return self.folder / "machine.toml"

    def run(self, program: Program, options: list[str]) -> str:
        written = self.folder / "hpccoutf.txt"
        written.write_text("")
        printed = self.launch([*options, *program.command])
        if program.success not in printed + written.read_text():
            sys.exit(f"{program.title} failed:\n{printed}")
        return printed

    def measure_s(self, program: Program, timer: Path) -> float:
        printed = self.run(program, ["-x", f"LD_PRELOAD={timer}"])
        return max(map(float, re.findall(r"init to finalize: ([\d.]+) s", printed)))

    def record(self, program: Program) -> Path:
        job = self.folder / f"{program.command[0]}.toml"
        self.run(program, [*WITH_SHIM, "-x", f"HEAR_RECORD={job}"])
        return self.folder / str(tomllib.loads(job.read_text())["workload"]["trace"])

    def simulate(self, calibration: Path, recording: Path) -> tuple[float, float]:
        """The time, and the share of its critical path that is not computation."""
        overrides = {
            "workload.trace": recording,
            "network.hosts": self.transport.hosts,
            "host.ranks": 2 // self.transport.hosts,
            "allreduce.scheme": "plain",
            "allreduce.algorithm": "hosts",
            "allreduce.payload": "none",
        }
        (run,) = hearsim.simulate(hearsim.load_scenario(calibration, overrides))["runs"]
        return run["time_s"], 1 - run["time_split_s"]["compute"] / run["time_s"]


def show(times_s: list[float]) -> str:
    return f"{statistics.median(times_s):.3f} s ({min(times_s):.3f} to {max(times_s):.3f})"


def row(machine: Machine, calibration: Path, program: Program, timer: Path, runs: int) -> str:
    pairs = [(machine.measure_s(program, timer), machine.record(program)) for _ in range(runs)]
    measured_s = [time_s for time_s, _ in pairs]
    results = [machine.simulate(calibration, recording) for _, recording in pairs]
    simulated_s, shares = map(list, zip(*results, strict=True))
    error = statistics.median(simulated_s) / statistics.median(measured_s) - 1
    cells = [program.title, machine.transport.title, show(measured_s), show(simulated_s)]
    return f"| {' | '.join(cells)} | {error:+.0%} | {statistics.median(shares):.0%} |"


def main(arguments: argparse.Namespace, folder: Path) -> None:
    timer = compiled("init_to_finalize", folder, "-shared", "-fPIC")
    print(f"Median and range of {arguments.runs} runs, from MPI_Init to MPI_Finalize.\n")
    print("| Program | Transport | Measured | Simulated | Error | Communication (simulated) |")
    print("|---|---|---|---|---|---|")
    for name in arguments.transport or TRANSPORTS:
        machine = Machine(TRANSPORTS[name], folder / name)
        machine.folder.mkdir(exist_ok=True)
        (machine.folder / "hpccinf.txt").write_text(INPUTS["hpcc_input"](500, 80, 1, 2))
        known = [] if arguments.allreduce_only else [machine.measure_bandwidth(arguments.runs)]
        calibration = machine.calibrate(arguments.runs, known)
        for program in arguments.program or PROGRAMS:
            print(row(machine, calibration, PROGRAMS[program], timer, arguments.runs), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each program, each way (5)")
    parser.add_argument("--transport", action="append", choices=TRANSPORTS, help="default: both")
    parser.add_argument("--program", action="append", choices=PROGRAMS, help="default: both")
    parser.add_argument("--allreduce-only", action="store_true", help="measure no ping-pong")
    parser.add_argument("--keep", type=Path, help="a folder for the calibrations and recordings")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        chosen = (given.keep or Path(scratch)).absolute()
        chosen.mkdir(parents=True, exist_ok=True)
        main(given, chosen)
