"""Simulate homomorphically encrypted allreduce inside the network."""

from hearsim._native import version as __version__
from hearsim.bench_results import BenchResult
from hearsim.benchmark import bench
from hearsim.errors import InputError, RunError
from hearsim.experiment import Experiment, load_scenario
from hearsim.installation import info
from hearsim.results import Result, RunResult
from hearsim.scenario import Scenario
from hearsim.simulation import Simulation, simulate

__all__ = [
    "BenchResult",
    "Experiment",
    "InputError",
    "Result",
    "RunError",
    "RunResult",
    "Scenario",
    "Simulation",
    "__version__",
    "bench",
    "info",
    "load_scenario",
    "simulate",
]
