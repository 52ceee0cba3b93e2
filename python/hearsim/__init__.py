"""Simulate homomorphically encrypted allreduce inside the network."""

from importlib import import_module
from typing import TYPE_CHECKING

from hearsim._native import version as __version__
from hearsim.benchmarks.bench_results import BenchResult
from hearsim.benchmarks.benchmark import bench
from hearsim.benchmarks.costs.fitting import fit
from hearsim.benchmarks.costs.libraries import bench_gcm
from hearsim.calibration.calibrating import calibrate
from hearsim.engines.parallelism import Parallelism
from hearsim.engines.smpi.compilers import cc, compiler_command, cxx, fc
from hearsim.engines.smpi.program import MpiProgram
from hearsim.errors import AuthenticationError, InputError, PadReuseError, RunError
from hearsim.installation import info
from hearsim.scenario import Scenario
from hearsim.scenario.experiment import Experiment, load_scenario
from hearsim.shim import keygen, launch, prepare_launch, shim_path
from hearsim.sim.results import Result, RunResult
from hearsim.sim.sst_export import export_sst
from hearsim.simulation import Simulation, simulate

if TYPE_CHECKING:
    from hearsim.host import (
        Call,
        Ciphertext,
        Communicator,
        Plan,
        allreduce,
        combine,
        local_communicators,
    )
else:

    def __getattr__(name: str) -> object:
        """Load the host library on first use, because it imports NumPy."""
        if name in __all__:
            return getattr(import_module("hearsim.host"), name)
        raise AttributeError(f"module 'hearsim' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "AuthenticationError",
    "BenchResult",
    "Call",
    "Ciphertext",
    "Communicator",
    "Experiment",
    "InputError",
    "MpiProgram",
    "PadReuseError",
    "Parallelism",
    "Plan",
    "Result",
    "RunError",
    "RunResult",
    "Scenario",
    "Simulation",
    "__version__",
    "allreduce",
    "bench",
    "bench_gcm",
    "calibrate",
    "cc",
    "combine",
    "compiler_command",
    "cxx",
    "export_sst",
    "fc",
    "fit",
    "info",
    "keygen",
    "launch",
    "load_scenario",
    "local_communicators",
    "prepare_launch",
    "shim_path",
    "simulate",
]
