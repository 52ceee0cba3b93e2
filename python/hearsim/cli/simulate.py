"""The commands that take a scenario."""

import sys
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import hearsim
from hearsim.cli.common import JsonFlag, exit_status, show
from hearsim.report import progress, terminal
from hearsim.sim.results import trouble_of_program

ScenarioArgument = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A scenario file, or the name of a bundled one.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a dotted key. May be repeated."),
]
OutOption = Annotated[
    Path | None,
    typer.Option(
        "--out", metavar="DIR", help="Write the results here, and reuse the runs it holds."
    ),
]


def _require_correct(result: hearsim.Result) -> None:
    if wrong := [run["name"] for run in result["runs"] if run["check"]["wrong"]]:
        raise hearsim.RunError(f"wrong result: the check failed in {'; '.join(wrong)}")

    if failed := [(run["name"], why) for run in result["runs"] if (why := trouble_of_program(run))]:
        name, why = failed[0]
        where = f' in {len(failed):,} of {len(result["runs"]):,} runs, first in "{name}"'
        raise hearsim.RunError(
            f"the program failed{where if len(result['runs']) > 1 else ''}: {why}"
        )


def _echo(stream: str, text: bytes) -> None:
    file = sys.stdout if stream == "stdout" else sys.stderr
    file.buffer.write(text)
    file.flush()


def _program_input(runs: int) -> Path | None:
    """Every run can read a redirected file, but only one a pipe."""
    stdin = Path("/dev/stdin")
    return stdin if stdin.is_file() or (stdin.is_fifo() and runs == 1) else None


def simulate(
    scenario: ScenarioArgument,
    command: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[-- PROGRAM [ARGS]...]",
            help="An MPI program from `hear cc`, to run in place of the scenario's calls.",
        ),
    ] = None,
    overrides: SetOption = None,
    out: OutOption = None,
    as_json: JsonFlag = False,
    threads: Annotated[int, typer.Option(metavar="N", help="SST: threads in each process.")] = 1,
    ranks: Annotated[int, typer.Option(metavar="N", help="SST: MPI processes.")] = 1,
    launcher: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="SST: what starts those processes, such as srun."),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="The most runs at once. Default: one per core.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse no run that --out holds.")] = False,
    details: Annotated[
        bool, typer.Option("--details", help="Also print the time split and the network's use.")
    ] = False,
    cfg: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME:VALUE", help="A SimGrid option for the program. May be repeated."
        ),
    ] = None,
) -> None:
    """Run a scenario and report its time, traffic and error."""
    started_s = time.monotonic()
    with exit_status():
        experiment = hearsim.load_scenario(scenario, overrides or ())
        parallelism = hearsim.Parallelism(threads, ranks, launcher)
        program = None
        if command:
            stdin = _program_input(len(experiment.runs))
            program = hearsim.MpiProgram(command, cfg or (), stdin, None if as_json else _echo)
        elif cfg:
            raise hearsim.InputError("--cfg: it is for a program; name one after `--`")
        simulation = hearsim.Simulation(
            experiment, out, parallelism, jobs=jobs, fresh=fresh, program=program
        )
        if simulation.reused:
            print(
                f"hear: reusing {simulation.reused:,} of {len(experiment.runs):,} runs from {out}; "
                "--fresh runs them again",
                file=sys.stderr,
            )
        names = [run.name for run in experiment.runs]
        tracker = progress.Tracker(names, simulation.work_left(), started_s)
        try:
            with nullcontext() if program and program.echo else progress.showing(tracker):
                simulation.run(tracker.update)
        finally:
            if simulation.result["runs"]:
                if program and program.echo:
                    print()
                as_text = partial(terminal.print_result, details=details)
                show(simulation.result, as_text, as_json=as_json)
        _require_correct(simulation.result)


def export_sst(
    scenario: ScenarioArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Write one file for each run here.")],
    overrides: SetOption = None,
) -> None:
    """Write a scenario as Python files that `sst` runs by itself."""
    with exit_status():
        print(*hearsim.export_sst(hearsim.load_scenario(scenario, overrides or ()), out), sep="\n")
