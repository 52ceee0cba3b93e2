"""Simulate homomorphically encrypted allreduce inside the network."""

from hearsim._native import version as __version__
from hearsim.errors import InputError, RunError
from hearsim.experiment import Experiment, load_scenario
from hearsim.installation import info
from hearsim.results import Result, RunResult
from hearsim.scenario import Scenario
from hearsim.simulation import Simulation, simulate

__all__ = [
    "Experiment",
    "InputError",
    "Result",
    "RunError",
    "RunResult",
    "Scenario",
    "Simulation",
    "__version__",
    "info",
    "load_scenario",
    "simulate",
]
