"""Running the runs of an experiment, one engine process each."""

import os
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event, Lock

from hearsim import _native
from hearsim._base import memory
from hearsim._base.pool import Task, run_tasks, usable_cores
from hearsim.engines import ENGINES, Job
from hearsim.engines.launch import require_fabric
from hearsim.engines.parallelism import SERIAL, Parallelism
from hearsim.engines.smpi.program import CheckedProgram, MpiProgram, checked
from hearsim.engines.smpi.running import STREAMS, run_program
from hearsim.errors import InputError, RunError, located
from hearsim.report import trace
from hearsim.report.folder import ResultFolder
from hearsim.report.page import Source
from hearsim.scenario.experiment import Experiment
from hearsim.sim.abridging import run_abridged
from hearsim.sim.baselines import Baselines
from hearsim.sim.live_preparation import options_for, prepare_for_program
from hearsim.sim.live_result import result_of_program
from hearsim.sim.preparation import PreparedRun, check_memory, prepare
from hearsim.sim.records import Totals, add_up
from hearsim.sim.results import FORMAT, Result, RunResult
from hearsim.sim.run_result import run_result
from hearsim.sim.run_store import Finished, RunStore, file_digest
from hearsim.sim.timeline import TRACED_RANKS, Timeline, take_timeline

Progress = Callable[[int, float], None]
"""Called with the index of a run and the fraction of it that is done. Runs may take turns."""

Command = MpiProgram | Sequence[str | Path]
_Outcome = tuple[RunResult, Timeline, list[str]]  # with the names of the timeline's steps

_PROCESS_BYTES = 64 * 2**20  # allowed for an engine's own code and libraries
_START_EVENTS = 10_000  # allowed for starting an engine


def _default_jobs(parallelism: Parallelism) -> int:
    # A launcher places its ranks as if it had the machine to itself.
    if parallelism.launcher or parallelism.ranks > 1:
        return 1
    return max(usable_cores() // parallelism.threads, 1)


def _measure(prepared: PreparedRun, job: Job) -> tuple[Totals, Timeline]:
    engine = ENGINES[prepared.scenario.engine]
    try:
        if prepared.input:
            with (job.scratch / "input").open("wb") as file:
                prepared.input.write_to(file)
            job.spec["allreduce.input"] = file.name
        if prepared.abridgement:
            return run_abridged(prepared.abridgement, engine, job)
        records = engine.run(job)
    except OSError as error:
        raise RunError(
            f"cannot write in {job.scratch.parent}: {error.strerror}; set TMPDIR to another place"
        ) from None
    return add_up(records, prepared.plan["ranks"]), take_timeline(records)


class Simulation:
    """An experiment whose runs have all been validated.

    `result` grows as runs finish, so it still holds them after an error or an interrupt.
    `reused` counts the runs that `out` already held.
    """

    def __init__(
        self,
        experiment: Experiment,
        out: str | os.PathLike[str] | None = None,
        parallelism: Parallelism = SERIAL,
        *,
        jobs: int | None = None,
        fresh: bool = False,
        program: Command | None = None,
    ) -> None:
        if jobs is not None and jobs < 1:
            raise InputError("--jobs: it must be at least 1")
        self.experiment = experiment
        self.result: Result = {
            "format": FORMAT,
            "version": _native.version,
            "complete": False,
            "runs": [],
        }
        self._program = None if program is None else checked(program)
        self._prepared: list[PreparedRun] = []
        for run in experiment.runs:
            with located(experiment.where(run)):
                self._prepared.append(
                    prepare_for_program(run, self._program) if self._program else prepare(run)
                )
                check_memory(self._prepared[-1], parallelism)
                require_fabric(run.scenario.network.fabric)
                ENGINES[run.scenario.engine].require(parallelism)
        if parallelism != SERIAL and all(run.scenario.engine != "sst" for run in experiment.runs):
            raise InputError("--threads, --ranks and --launcher are for SST; add --set engine=sst")
        self._parallelism = parallelism
        # Runs of a program would disturb each other's measurements, and write the same files.
        self._jobs = jobs or (1 if self._program else _default_jobs(parallelism))
        self._folder = None if out is None else ResultFolder(Path(out))
        # What a program reads is unknown, so its runs are never reused.
        self._store = None if out is None or self._program else RunStore(Path(out))
        self._source = Source.read(experiment.source)
        self._finished: dict[int, RunResult] = {}
        self._baselines = Baselines(experiment)
        self._timelines: dict[int, tuple[list[str], Timeline]] = {}
        self._writing = Lock()
        self._vector_digest: str | None = None  # of the result vector under `out`, if it is ours
        if self._folder:
            with self._folder.lock():
                if self._store and fresh:
                    self._store.clear()
                self._resume()
        self.reused = len(self._finished)

    def work_left(self) -> list[float]:
        """For each run its estimated events, with its engine's start; 0 if it has finished."""
        return [
            0 if index in self._finished else prepared.events + _START_EVENTS
            for index, prepared in enumerate(self._prepared)
        ]

    def run(self, progress: Progress = lambda index, fraction: None) -> Result:
        """Run whatever has not finished yet. Raises InputError if `out` is being written to."""
        if not self._folder:
            return self._run_unfinished(progress)
        with self._folder.lock():
            if self._vector_digest and self._vector_digest != file_digest(self._folder.vector):
                # Another command replaced the vector since it was found, so the run is repeated.
                self._finished.clear()
                self._vector_digest, self.reused = None, 0
            self._folder.start(list(self._finished.values()), keep_vector=bool(self._vector_digest))
            return self._run_unfinished(progress)

    def _run_unfinished(self, progress: Progress) -> Result:
        tasks = []
        for index, prepared in enumerate(self._prepared):
            if index in self._finished:
                progress(index, 1.0)
            else:
                memory_bytes = prepared.memory_bytes + _PROCESS_BYTES
                work = (
                    partial(self._run_program, index, self._program)
                    if self._program
                    else partial(self._run_one, prepared)
                )
                tasks.append(Task(index, memory_bytes, work))
        try:
            run_tasks(tasks, self._jobs, memory.available_bytes(), progress, self._on_finish)
            self.result["complete"] = True
        finally:
            if self._folder and self._finished:
                self._folder.save_tables(self.result)
        if self._folder:
            timelines = (
                (self._finished[index]["name"], steps, timeline)
                for index, (steps, timeline) in sorted(self._timelines.items())
            )
            self._folder.save_trace(trace.trace(timelines, len(self._prepared)))
            plots = self._folder.save_plots(self.result)
            self._folder.save_page(self.result, self._source, plots)
        return self.result

    def _keeps_vector(self, prepared: PreparedRun) -> bool:
        full = prepared.scenario.allreduce.payload == "full"
        return bool(self._folder) and len(self._prepared) == 1 and full and not prepared.steps

    def _resume(self) -> None:
        if not (self._store and self._folder):
            return
        for index, prepared in enumerate(self._prepared):
            if not (finished := self._store.load(self._store.key(prepared))):
                continue
            if self._keeps_vector(prepared):
                digest = file_digest(self._folder.vector)
                if not digest or digest != finished["vector_digest"]:
                    continue
                self._vector_digest = digest
            run = run_result(prepared, finished["totals"], finished["wall_s"])
            self._add(index, run, finished["timeline"], prepared.steps)

    def _add(self, index: int, run: RunResult, timeline: Timeline, steps: list[str]) -> None:
        self._finished[index] = run
        self._baselines.compare(index, self._finished)
        if index < trace.MAX_RUNS:
            self._timelines[index] = steps, timeline
        self.result["runs"][:] = [self._finished[place] for place in sorted(self._finished)]

    def _on_finish(self, index: int, outcome: _Outcome) -> None:
        self._add(index, *outcome)
        if self._folder:
            with self._writing:
                self._folder.checkpoint(self.result)

    def _run_program(
        self, index: int, program: CheckedProgram, on_progress: Callable[[float], None], stop: Event
    ) -> _Outcome:
        """Runs on a worker thread. Runs that go side by side show their output as each ends."""
        prepared, echo, started = self._prepared[index], program.echo, time.monotonic()
        spec = prepared.spec | {"run.traced_ranks": TRACED_RANKS if self._folder else 0}
        heading = f"== {prepared.run.name} ==\n".encode() if len(self._prepared) > 1 else b""
        if self._jobs > 1:
            program = replace(program, echo=None)
        elif echo:
            echo("stdout", heading)
        with (
            tempfile.TemporaryDirectory(prefix="hearsim-") as folder,
            located(self.experiment.where(prepared.run)),
        ):
            job = Job(spec, Path(folder), self._parallelism, on_progress, stop)
            outcome = run_program(job, program, options_for(prepared, program))
            wall_s = time.monotonic() - started
            run, steps = result_of_program(prepared, program, outcome, job.scratch, wall_s)
            with self._writing:
                for stream in STREAMS:
                    if self._folder:
                        self._folder.save_output(index + 1, job.scratch / stream)
                    if echo and not program.echo:
                        text = (job.scratch / stream).read_bytes()
                        echo(stream, heading + text if stream == "stdout" else text)
        return run, take_timeline(outcome.records), steps

    def _run_one(
        self, prepared: PreparedRun, on_progress: Callable[[float], None], stop: Event
    ) -> _Outcome:
        """Runs on a worker thread."""
        key = self._store.key(prepared) if self._store else ""
        spec = prepared.spec | {"run.traced_ranks": TRACED_RANKS if self._folder else 0}
        started, vector_digest = time.monotonic(), None
        with tempfile.TemporaryDirectory(prefix="hearsim-") as scratch:
            vector = Path(scratch, "output") if self._keeps_vector(prepared) else None
            spec["run.output"] = vector and str(vector)
            if vector and not prepared.scenario.allreduce.size:
                vector.touch()  # an engine has no element to write
            with located(self.experiment.where(prepared.run)):
                job = Job(spec, Path(scratch), self._parallelism, on_progress, stop)
                totals, timeline = _measure(prepared, job)
                run = run_result(prepared, totals, time.monotonic() - started)
            if self._folder and vector:
                self._folder.save_vector(vector, prepared.scenario.allreduce.dtype)
                self._vector_digest = vector_digest = file_digest(self._folder.vector)
        if self._store and key == self._store.key(prepared):  # else the input changed meanwhile
            finished = Finished(
                totals=totals,
                timeline=timeline,
                wall_s=run["wall_s"],
                vector_digest=vector_digest,
            )
            self._store.save(key, finished)
        return run, timeline, prepared.steps


def simulate(
    experiment: Experiment,
    out: str | os.PathLike[str] | None = None,
    parallelism: Parallelism = SERIAL,
    *,
    jobs: int | None = None,
    fresh: bool = False,
    program: Command | None = None,
) -> Result:
    """Run everything and return what `hear simulate --json` prints; write files under `out`.

    At most `jobs` runs go at once. Runs that `out` holds are reused, unless `fresh` is set.
    A `program` and its arguments replace the scenario's calls. Raises InputError or RunError.
    A wrong result or a program that fails raises nothing: see each run's `check` and `program`.
    """
    return Simulation(experiment, out, parallelism, jobs=jobs, fresh=fresh, program=program).run()
