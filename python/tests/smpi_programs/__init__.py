"""MPI programs for the simulator, and running them there."""

from pathlib import Path

import hearsim

FOLDER = Path(__file__).parent
EXAMPLE = FOLDER.parents[2] / "examples" / "cg.c"


def built(source, folder):
    path = FOLDER / source
    compiler = {".c": hearsim.cc, ".cpp": hearsim.cxx, ".f90": hearsim.fc, ".f": hearsim.fc}
    compiler[path.suffix]("-O1", path, "-o", folder / path.stem)
    return folder / path.stem


def run_with(settings, *command, out=None):
    """One run on 4 hosts, without computation, unless the settings say otherwise."""
    defaults = {"network.hosts": 4, "program.computation": "none"}
    experiment = hearsim.load_scenario({}, defaults | settings)
    (run,) = hearsim.simulate(experiment, out, program=list(map(str, command)))["runs"]
    return run


def output_of(settings, *command):
    program = run_with(settings, *command)["program"]
    assert (program["exit_status"], program["failure"]) == (0, None), program
    return program["stdout"]
