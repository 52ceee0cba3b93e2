"""Simulate homomorphically encrypted allreduce inside the network."""

# This file loads no module as it runs, so that the `hear` command handles Ctrl-C from its start.
import _thread

TYPE_CHECKING = False

# Python reports a deadlock if two threads import a package and one of its modules at once.
_IMPORT_LOCK = _thread.RLock()

_NAMES_BY_MODULE = {
    "benchmarks.bench_results": ("BenchResult",),
    "benchmarks.benchmark": ("bench",),
    "benchmarks.costs.fitting": ("fit",),
    "benchmarks.costs.libraries": ("bench_gcm",),
    "calibration.calibrating": ("calibrate",),
    "engines.parallelism": ("Parallelism",),
    "engines.smpi.compilers": ("cc", "compiler_command", "cxx", "fc"),
    "engines.smpi.program": ("MpiProgram",),
    "errors": ("AuthenticationError", "InputError", "PadReuseError", "RunError"),
    "host": (
        "Call",
        "Ciphertext",
        "Communicator",
        "Plan",
        "allreduce",
        "combine",
        "local_communicators",
    ),
    "installation": ("info",),
    "scenario": ("Scenario",),
    "scenario.experiment": ("Experiment", "load_scenario"),
    "shim": ("keygen", "launch", "prepare_launch", "shim_path"),
    "sim.results": ("Result", "RunResult"),
    "sim.sst_export": ("export_sst",),
    "simulation": ("Simulation", "simulate"),
}

if TYPE_CHECKING:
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
    from hearsim.host import (
        Call,
        Ciphertext,
        Communicator,
        Plan,
        allreduce,
        combine,
        local_communicators,
    )
    from hearsim.installation import info
    from hearsim.scenario import Scenario
    from hearsim.scenario.experiment import Experiment, load_scenario
    from hearsim.shim import keygen, launch, prepare_launch, shim_path
    from hearsim.sim.results import Result, RunResult
    from hearsim.sim.sst_export import export_sst
    from hearsim.simulation import Simulation, simulate
else:

    def __getattr__(name: str) -> object:
        """Import a public name, or a submodule, on its first use."""
        from importlib import import_module
        from importlib.util import find_spec

        if name == "__version__":
            return import_module("hearsim._native").version
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                with _IMPORT_LOCK:
                    globals()[name] = getattr(import_module(f"hearsim.{module}"), name)
                return globals()[name]
        # PyTorch is optional, and importing its backend registers it, so that is never implied.
        if (
            name.isidentifier()
            and name[:2] != "__"
            and name != "torch"
            and find_spec(f"hearsim.{name}")
        ):
            with _IMPORT_LOCK:
                return import_module(f"hearsim.{name}")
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
