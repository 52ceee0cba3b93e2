"""How the benchmarks start two ranks of Open MPI on this machine, each bound to a core."""

import os
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "python" / "hearsim" / "libexec" / "openmpi"
WITH_SHIM = ["-x", f"LD_PRELOAD={FOLDER}/libhear.so"]


def mpirun(transport: str) -> list[str]:
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    options = (
        f"-np 2 --bind-to core --mca pml ob1 --mca btl self,{transport} "
        "--mca btl_tcp_if_include lo --mca oob_tcp_if_include lo"
    )
    return ["mpirun.openmpi", *as_root, *options.split()]
