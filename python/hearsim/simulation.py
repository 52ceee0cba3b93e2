"""Running the runs of an experiment, one engine process each."""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hearsim import _native
from hearsim.engine_process import Record
from hearsim.engines import ENGINES, Job
from hearsim.errors import InputError, RunError, located
from hearsim.experiment import Experiment
from hearsim.parallelism import SERIAL, Parallelism
from hearsim.preparation import PreparedRun, check_memory, prepare
from hearsim.report.folder import OutputFolder
from hearsim.results import FORMAT, Result
from hearsim.run_result import run_result

Progress = Callable[[int, float], None]
"""Called with the index of the current run and the fraction of it that is done."""


def _measure(prepared: PreparedRun, job: Job, vector: Path | None) -> list[Record]:
    if vector:
        job.spec["allreduce.output"] = str(vector)
    try:
        if prepared.input:
            with (job.scratch / "input").open("wb") as file:
                prepared.input.write_to(file)
            job.spec["allreduce.input"] = file.name
        return ENGINES[prepared.scenario.engine].run(job)
    except OSError as error:
        raise RunError(
            f"cannot write in {job.scratch.parent}: {error.strerror}; set TMPDIR to another place"
        ) from None


class Simulation:
    """An experiment whose runs have all been validated.

    `result` grows as runs finish, so it still holds them after an error or an interrupt.
    """

    def __init__(
        self,
        experiment: Experiment,
        out: str | os.PathLike[str] | None = None,
        parallelism: Parallelism = SERIAL,
    ) -> None:
        self.experiment = experiment
        self.result: Result = {
            "format": FORMAT,
            "version": _native.version,
            "complete": False,
            "runs": [],
        }
        self._prepared: list[PreparedRun] = []
        for run in experiment.runs:
            with located(experiment.where(run)):
                self._prepared.append(prepare(run))
                check_memory(self._prepared[-1], parallelism)
                ENGINES[run.scenario.engine].require(parallelism)
        if parallelism != SERIAL and all(run.scenario.engine != "sst" for run in experiment.runs):
            raise InputError("--threads, --ranks and --launcher are for SST; add --set engine=sst")
        self._parallelism = parallelism
        self._folder = None if out is None else OutputFolder(Path(out))

    def run(self, progress: Progress = lambda index, fraction: None) -> Result:
        """Run whatever has not finished yet."""
        runs = self.result["runs"]
        try:
            for index in range(len(runs), len(self._prepared)):
                progress(index, 0.0)
                self._run_one(self._prepared[index], partial(progress, index))
                if self._folder:
                    self._folder.checkpoint(self.result)
            self.result["complete"] = True
        finally:
            if self._folder and runs:
                self._folder.save_tables(self.result)
        if self._folder:
            self._folder.save_plots(self.result)
        return self.result

    def _run_one(self, prepared: PreparedRun, on_progress: Callable[[float], None]) -> None:
        call = prepared.scenario.allreduce
        keep_vector = (
            self._folder
            and len(self._prepared) == 1
            and call.payload == "full"
            and not prepared.steps
        )
        started = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="hearsim-") as scratch:
            vector = Path(scratch, "output") if keep_vector else None
            with located(self.experiment.where(prepared.run)):
                job = Job(dict(prepared.spec), Path(scratch), self._parallelism, on_progress)
                records = _measure(prepared, job, vector)
                self.result["runs"].append(
                    run_result(prepared, records, time.monotonic() - started)
                )
            if self._folder and vector:
                self._folder.save_vector(vector, call.dtype)


def simulate(
    experiment: Experiment,
    out: str | os.PathLike[str] | None = None,
    parallelism: Parallelism = SERIAL,
) -> Result:
    """Run everything and return what `hear simulate --json` prints; write files under `out`.

    Raises InputError or RunError. A wrong result raises nothing: see each run's `check`.
    """
    return Simulation(experiment, out, parallelism).run()
