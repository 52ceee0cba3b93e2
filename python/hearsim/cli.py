"""The `hear` command."""

import io
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Annotated, NoReturn, TypeVar

import typer

import hearsim
from hearsim import _native, benchmark
from hearsim.report import bench_text, terminal
from hearsim.report.formats import to_json

app = typer.Typer(
    help="Simulate homomorphically encrypted allreduce inside the network.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

ScenarioArgument = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A scenario file, or the name of a bundled one.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a dotted key. May be repeated."),
]
OutOption = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="Write JSON, CSV, plots and the output vector here."),
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
KernelOption = Annotated[
    list[str] | None,
    typer.Option(
        "--kernel", metavar="TEXT", help="Only names that hold this; * is a wildcard. Repeatable."
    ),
]
SizeOption = Annotated[
    list[str] | None,
    typer.Option(
        "--size",
        metavar="SIZE",
        help="Measure at this size and 256 KiB, not the sweep. Repeatable.",
    ),
]
TimeOption = Annotated[
    str, typer.Option("--time", metavar="TIME", help="Time for each kernel at each size.")
]
BenchOutOption = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Write JSON, CSV and a plot here.")
]

Report = TypeVar("Report", bound=Mapping[str, object])


class _Interrupt(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


def _interrupt(signal_number: int, _frame: FrameType | None) -> NoReturn:
    # A second signal must not cut the clean-up short.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    raise _Interrupt(signal_number)


def _fail(message: object, status: int) -> NoReturn:
    print(f"hear: {message}", file=sys.stderr)
    raise SystemExit(status)


@contextmanager
def _exit_status() -> Iterator[None]:
    """The one place where an exception becomes a message and an exit status."""
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, _interrupt)
    try:
        yield
    except (hearsim.InputError, _native.InputError) as error:
        _fail(error, 2)
    except hearsim.RunError as error:
        _fail(error, 1)
    except _Interrupt as interrupt:
        notes = getattr(interrupt, "__notes__", [])
        _fail("; ".join(["interrupted", *notes]), 128 + interrupt.signal_number)


def _show(report: Report, as_text: Callable[[Report], None], *, as_json: bool) -> None:
    if as_json:
        print(to_json(report), end="", flush=True)
    else:
        as_text(report)


def _require_correct(result: hearsim.Result) -> None:
    if wrong := [run["name"] for run in result["runs"] if run["check"]["wrong"]]:
        raise hearsim.RunError(f"wrong result: the check failed in {'; '.join(wrong)}")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"hearsim {hearsim.__version__}")
        raise typer.Exit


def _list_kernels(wanted: bool) -> None:
    if wanted:
        print(*benchmark.kernel_names(), sep="\n")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def simulate(
    scenario: ScenarioArgument,
    overrides: SetOption = None,
    out: OutOption = None,
    as_json: JsonFlag = False,
    threads: Annotated[int, typer.Option(metavar="N", help="SST: threads in each process.")] = 1,
    ranks: Annotated[int, typer.Option(metavar="N", help="SST: MPI processes.")] = 1,
    launcher: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="SST: what starts those processes, such as srun."),
    ] = None,
) -> None:
    """Run a scenario and report its time, traffic and error."""
    with _exit_status():
        experiment = hearsim.load_scenario(scenario, overrides or ())
        parallelism = hearsim.Parallelism(threads, ranks, launcher)
        simulation = hearsim.Simulation(experiment, out, parallelism)
        try:
            with terminal.progress_bar(simulation.experiment) as progress:
                simulation.run(progress)
        finally:
            if simulation.result["runs"]:
                _show(simulation.result, terminal.print_result, as_json=as_json)
        _require_correct(simulation.result)


@app.command()
def export_sst(
    scenario: ScenarioArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Write one file for each run here.")],
    overrides: SetOption = None,
) -> None:
    """Write a scenario as Python files that `sst` runs by itself."""
    with _exit_status():
        print(*hearsim.export_sst(hearsim.load_scenario(scenario, overrides or ()), out), sep="\n")


@app.command()
def bench(
    kernels: KernelOption = None,
    sizes: SizeOption = None,
    time: TimeOption = benchmark.DEFAULT_TIME,
    out: BenchOutOption = None,
    as_json: JsonFlag = False,
    _list: Annotated[
        bool, typer.Option("--list", callback=_list_kernels, help="Print the kernels' names.")
    ] = False,
) -> None:
    """Measure each kernel beside OpenSSL's AES-128-CTR."""
    with _exit_status():
        with terminal.labelled_bar() as progress:
            result = hearsim.bench(kernels or (), sizes or (), time, out, progress)
        _show(result, bench_text.print_bench, as_json=as_json)


@app.command()
def info(as_json: JsonFlag = False) -> None:
    """Show the version, CPU path, engines and settings."""
    with _exit_status():
        _show(hearsim.info(), terminal.print_info, as_json=as_json)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names that the locale cannot spell
    app(prog_name="hear")
