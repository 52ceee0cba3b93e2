"""SimGrid's options for a run: ours, then the platform file's, and then the user's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from hearsim.errors import InputError
from hearsim.scenario import Scenario

_DEFAULT_FLOPS_PER_S = 1e9

_OURS = {
    # SimGrid's default model imitates TCP. These settings leave only bandwidth and latency.
    "network/model": "CM02",
    "network/crosstraffic": "0",
    "network/TCP-gamma": "1e30",
    "surf/precision": "1e-12",
    "smpi/privatization": "dlopen",
    # A failed test or probe takes 100 us by default, far longer than a message.
    "smpi/test": "1e-7",
    "smpi/iprobe": "1e-7",
}
# Most of SMPI's default algorithms send to all ranks at once.
_ALGORITHMS = {
    "smpi/barrier": "ompi_bruck",
    "smpi/bcast": "binomial_tree",
    "smpi/gather": "ompi_binomial",
    "smpi/scatter": "ompi_binomial",
    "smpi/allgather": "mpich",
    "smpi/alltoall": "ring",
    "smpi/alltoallv": "ring",
}
_SMPI_MODEL_FACTORS = {"smpi/lat-factor", "smpi/bw-factor"}
_OWN_LATENCIES = {"network/model", "network/latency-factor", *_SMPI_MODEL_FACTORS}
_FIXED = {
    "smpi/np": "the scenario gives the ranks",
    "smpi/hostfile": "host.placement places the ranks",
    "smpi/replay": "workload.trace replays traces",
    "smpi/tmpdir": "TMPDIR says where the program's copies go",
    "contexts/nthreads": "all ranks share one model, on one thread",
}


@dataclass(frozen=True)
class SimgridOptions:
    cfg: dict[str, str]
    flops_per_s: float  # of a simulated rank
    has_scenario_latencies: bool  # otherwise the user's network model times the messages

    @property
    def measures_computation(self) -> bool:
        return self.cfg["smpi/simulate-computation"] not in ("no", "off", "false", "0")


def simgrid_options(
    scenario: Scenario, given: Mapping[str, str], libraries: Iterable[Path]
) -> SimgridOptions:
    """Each rank gets its own copy of the `libraries`."""
    for name in given.keys() & _FIXED.keys():
        raise InputError(f"program.cfg: {name} cannot be set, since {_FIXED[name]}")
    settings = scenario.program
    speed = scenario.host.speed or _DEFAULT_FLOPS_PER_S
    cfg = _OURS | {
        "smpi/simulate-computation": "yes" if settings.computation == "measured" else "no",
        "smpi/host-speed": f"{speed / settings.speedup!r}f",
    }
    if names := ";".join(library.name for library in libraries):
        cfg["smpi/privatize-libs"] = names
    if "smpi/coll-selector" not in given:
        cfg |= _ALGORITHMS
    if given.keys() & _SMPI_MODEL_FACTORS:
        cfg["network/model"] = "SMPI"
    return SimgridOptions(cfg | dict(given), speed, not given.keys() & _OWN_LATENCIES)
