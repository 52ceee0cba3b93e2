"""One run of a program on SMPI, and what became of it."""

import json
import os
import signal
import subprocess
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from hearsim.engines.launch import Job
from hearsim.engines.process import Record, end_process_group, tail_of
from hearsim.engines.smpi.build import LAUNCHER
from hearsim.engines.smpi.options import SimgridOptions
from hearsim.engines.smpi.program import CheckedProgram
from hearsim.errors import InputError, RunError, Stopped

STREAMS = ("stdout", "stderr")

_POLL_S = 0.05
_LOG_PREFIX = "SimGrid: "
_LOGGING = (
    "root.thresh:warning",
    "smpi_utils.thresh:info",  # the reports that options such as smpi/display-timing ask for
    f"root.fmt:{_LOG_PREFIX.replace(' ', '%e')}%m%n",
    "no_loc",  # a backtrace of an unlinked copy of the program names nothing
)


@dataclass(frozen=True)
class Outcome:
    """The program's output is in the job's scratch folder, under the names in STREAMS."""

    records: list[Record]
    exit_status: int | None  # as a shell gives it; None if the program never exited
    failure: str | None  # why it did not run to its end
    failure_ps: int = 0


def _command(job: Job, program: CheckedProgram, options: SimgridOptions) -> list[str]:
    return [
        *map(str, (LAUNCHER, job.write_spec(), job.scratch, options.flops_per_s)),
        "scenario" if options.has_scenario_latencies else "simgrid",
        *(f"--log={setting}" for setting in _LOGGING),
        *(f"--cfg={name}:{value}" for name, value in options.cfg.items()),
        "--",
        *map(str, program.command),
    ]


def _environment(job: Job, program: CheckedProgram) -> dict[str, str]:
    """SMPI finds a private library by name, and leaves its copies in the scratch folder."""
    folders = [
        job.scratch,
        *filter(None, [os.environ.get("LD_LIBRARY_PATH")]),
        *(library.parent for library in program.private_libraries),
    ]
    environment = os.environ | {
        "LD_LIBRARY_PATH": ":".join(map(str, folders)),
        "GFORTRAN_UNBUFFERED_PRECONNECTED": "y",
    }
    environment.pop("SMPI_PRETEND_CC", None)
    return environment


def _wait(job: Job, program: CheckedProgram, command: list[str]) -> int:
    """However this ends, it leaves no process behind."""
    with ExitStack() as stack:
        try:
            stdin = stack.enter_context(Path(program.stdin or os.devnull).open("rb"))
        except OSError as error:
            raise InputError(f"{program.stdin}: {error.strerror}") from None
        stdout, stderr = (stack.enter_context((job.scratch / name).open("ab")) for name in STREAMS)
        written = {name: stack.enter_context((job.scratch / name).open("rb")) for name in STREAMS}
        process = subprocess.Popen(
            command,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            process_group=0,
            env=_environment(job, program),
        )
        stack.callback(end_process_group, process)
        while process.returncode is None:
            if job.stop and job.stop.is_set():
                raise Stopped
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_S)
            for name, file in written.items():
                while program.echo and (chunk := file.read(2**16)):
                    program.echo(name, chunk)
        return process.returncode


def _simgrid_messages(job: Job) -> list[str]:
    with (job.scratch / "stderr").open("rb") as log:
        lines = tail_of(log).splitlines()
    messages = (line.removeprefix(_LOG_PREFIX) for line in lines if line.startswith(_LOG_PREFIX))
    return [message for message in messages if "backtrace" not in message.lower()]


def _crash(job: Job, record: Record) -> str:
    number, rank = record["signal"], record["rank"]
    if number == signal.SIGABRT and (messages := _simgrid_messages(job)):
        message = messages[-1]
        if "dlopen failed" in message:
            raise InputError(f"SMPI cannot load the program: {message}")
        return f"SimGrid stopped {f'rank {rank}' if rank >= 0 else 'it'}: {message}"
    cause = f"signal {number} ({signal.strsignal(number)})"
    if rank < 0:
        return (
            f"it died of {cause} outside any rank, as when a message's buffer is not valid "
            "or a second thread calls MPI"
        )
    return f"rank {rank} died of {cause}"


def _outcome(job: Job, records: list[Record], engine_status: int) -> Outcome:
    exit_status = next((each["exit_status"] for each in records if "exit_status" in each), None)
    for record in records:
        if "failure" in record:
            return Outcome(records, exit_status, record["failure"], record["time_ps"])
        if "signal" in record:
            return Outcome(records, 128 + record["signal"], _crash(job, record), record["time_ps"])
        if "ended_process" in record:
            failure = f"a library that rank {record['rank']} called ended the whole process"
            return Outcome(records, record["ended_process"], failure, record["time_ps"])
    if exit_status is not None:
        return Outcome(records, exit_status, None)
    if engine_status >= 0:
        return Outcome(records, engine_status, "a rank ended the whole process")
    cause = "; perhaps it ran out of memory" if engine_status == -signal.SIGKILL else ""
    return Outcome(records, 128 - engine_status, f"it was killed by signal {-engine_status}{cause}")


def run_program(job: Job, program: CheckedProgram, options: SimgridOptions) -> Outcome:
    """Raises InputError or RunError where the scenario or the simulator is at fault."""
    status = _wait(job, program, _command(job, program, options))
    path = job.scratch / "records"
    records = list(map(json.loads, path.read_bytes().splitlines())) if path.is_file() else []
    has_started = any("started" in record for record in records)
    for record in records:
        if "error" in record and (has_started or record["bad_input"]):
            raise (InputError if record["bad_input"] else RunError)(record["error"])
    if not has_started:
        errors = [record["error"].splitlines()[0] for record in records if "error" in record]
        if messages := errors or _simgrid_messages(job):
            raise InputError(f"program.cfg: SimGrid did not start: {messages[-1]}")
        raise RunError(f"SimGrid ended with status {status} before the program began")
    return _outcome(job, records, status)
