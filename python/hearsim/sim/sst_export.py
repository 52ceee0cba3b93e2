"""Writing a scenario's runs as files for users who start SST themselves."""

import os
import re
from pathlib import Path

from hearsim._base.output_folder import OutputFolder
from hearsim.engines.sst.script import sst_script
from hearsim.errors import located
from hearsim.scenario.experiment import Experiment
from hearsim.sim.preparation import prepare


def export_sst(experiment: Experiment, out: str | os.PathLike[str]) -> list[Path]:
    """Write one self-contained SST Python file for each run, and return their paths.

    A run's input goes beside its file, as raw values. SST need not be installed.
    """
    prepared = []
    for run in experiment.runs:
        with located(experiment.where(run)):
            prepared.append(prepare(run))
    folder = OutputFolder(Path(out))
    paths = []
    for number, one in enumerate(prepared, 1):
        words = re.findall(r"[A-Za-z0-9]+", one.run.name)
        stem = "-".join([f"run{number}", *words])[:100]
        input_name = f"{stem}.input" if one.input else None
        if one.input and input_name:
            folder.save(input_name, one.input.write_to)
        script = sst_script(one.spec, input_beside=input_name).encode()
        paths.append(folder.save(f"{stem}.py", script))
    return paths
