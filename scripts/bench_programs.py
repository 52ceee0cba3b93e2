"""Prints how much the shim slows three real programs, on two ranks of this machine under Open MPI.

Times are those of the whole job, start-up included. Arguments: the number of runs (3), and the
transport, tcp (the default) or vader.
"""

import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from loopback import WITH_SHIM, mpirun

ROOT = Path(__file__).resolve().parents[1]
INPUTS = runpy.run_path(str(ROOT / "python" / "tests" / "mpi_programs" / "inputs.py"))


def prepare(folder: Path) -> dict[str, tuple[list[str], str]]:
    """Writes the inputs, and returns each program's command and the words that show success."""
    xdlu = next(Path("/usr/lib").glob("*/scalapack/openmpi-tests/xdlu"), None)
    if xdlu is None:
        sys.exit("install scalapack-mpi-test, hpcc, lammps and lammps-examples")
    lines = xdlu.with_name("LU.dat").read_text().splitlines()
    (grids,) = (index for index, line in enumerate(lines) if "process grids" in line)
    lines[grids : grids + 3] = ["2", "1 2", "2 1"]
    (folder / "LU.dat").write_text("\n".join(lines) + "\n")
    (folder / "hpccinf.txt").write_text(INPUTS["hpcc_input"](500, 80, 1, 2))
    return {
        "HPC Challenge, N = 500": (["hpcc"], "Success=1"),
        "LAMMPS, melt": (["lmp", "-in", INPUTS["MELT"]], "Total wall time"),
        "ScaLAPACK, xdlu": ([str(xdlu)], " 120 tests completed and passed"),
    }


def seconds(command: list[str], success: str, folder: Path, transport: str, shim: bool) -> float:
    launcher = [*mpirun(transport), "-x", "OMP_NUM_THREADS=1", "-x", "OPENBLAS_NUM_THREADS=1"]
    launcher += WITH_SHIM if shim else []
    written = folder / "hpccoutf.txt"
    written.write_text("")
    start = time.perf_counter()
    done = subprocess.run([*launcher, *command], cwd=folder, capture_output=True, text=True)
    elapsed = time.perf_counter() - start
    succeeded = done.returncode == 0 and success in done.stdout + written.read_text()
    if not succeeded or ("are encrypted" in done.stderr) != shim:
        sys.exit(f"{command[0]} failed, or the shim was not loaded:\n{done.stderr}")
    return elapsed


def main(runs: int, transport: str) -> None:
    print(f"{f'Median of {runs}, {transport}':24}{'Native':>9}{'Shim':>9}  Slowdown")
    with tempfile.TemporaryDirectory() as folder:
        for name, program in prepare(Path(folder)).items():
            pairs = [
                [seconds(*program, Path(folder), transport, shim) for shim in (False, True)]
                for _ in range(runs)
            ]
            native, sealed = map(statistics.median, zip(*pairs, strict=True))
            print(f"{name:24}{native:7.2f} s{sealed:7.2f} s  {sealed / native:.2f}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3, sys.argv[2] if sys.argv[2:] else "tcp")
