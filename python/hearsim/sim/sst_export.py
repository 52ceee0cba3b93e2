"""Writing a scenario's runs as files for users who start SST themselves."""

import os
import re
from pathlib import Path

from hearsim._base.output_folder import OutputFolder
from hearsim.engines.sst.script import sst_script
from hearsim.errors import located
from hearsim.scenario.experiment import Experiment
from hearsim.sim.preparation import prepare


def _stem(number: int, run_name: str) -> str:
    return "-".join([f"run{number}", *re.findall(r"[A-Za-z0-9]+", run_name)])[:100]


def export_sst(experiment: Experiment, out: str | os.PathLike[str]) -> list[Path]:
    """Write one self-contained SST Python file for each run, and return their paths.

    A run's input goes beside its file, as raw values. SST need not be installed.
    """
    prepared = []
    for run in experiment.runs:
        with located(experiment.where(run)):
            prepared.append(prepare(run))
    folder = OutputFolder(Path(out))
    stems = [_stem(number, one.run.name) for number, one in enumerate(prepared, 1)]
    paths = []
    with folder.lock():
        earlier, own = folder.results_of("export-sst"), {f"{stem}.py" for stem in stems}
        folder.warn_of_replacing([name for name in earlier if name in own])
        folder.warn_of_keeping(
            [name for name in earlier if name not in own] + folder.results_of_others("export-sst")
        )
        for stem, one in zip(stems, prepared, strict=True):
            input_name = f"{stem}.input" if one.input else None
            if one.input and input_name:
                folder.save(input_name, one.input.write_to)
            script = sst_script(one.spec, input_beside=input_name).encode()
            paths.append(folder.save(f"{stem}.py", script))
    return paths
