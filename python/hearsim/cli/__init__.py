"""The `hear` command."""

import io
import sys
from typing import Annotated

import typer

import hearsim
from hearsim.cli.bench import bench
from hearsim.cli.calibrate import calibrate
from hearsim.cli.common import JsonFlag, exit_status, show
from hearsim.cli.compilers import add_compilers
from hearsim.cli.costs import bench_gcm, fit
from hearsim.cli.info import print_info
from hearsim.cli.precision import precision_app
from hearsim.cli.security import app as security
from hearsim.cli.shim import keygen, launch, shim_path
from hearsim.cli.simulate import export_sst, simulate

app = typer.Typer(
    help="Simulate homomorphically encrypted allreduce inside the network, or run it under MPI.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"hearsim {hearsim.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


app.command()(simulate)
add_compilers(app)
app.command()(calibrate)
app.command()(export_sst)
app.command()(bench)
app.command()(bench_gcm)
app.command()(fit)
app.command(context_settings={"allow_interspersed_args": False})(launch)
app.command()(shim_path)
app.command()(keygen)
app.add_typer(security, name="security")
app.add_typer(precision_app, name="precision")


@app.command()
def info(as_json: JsonFlag = False) -> None:
    """Show the version, CPU path, engines, MPI shims and settings."""
    with exit_status():
        show(hearsim.info(), print_info, as_json=as_json)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names that the locale cannot spell
    app(prog_name="hear")
