"""The commands of the MPI shim."""

import os
import signal
from pathlib import Path
from typing import Annotated

import typer

from hearsim import shim
from hearsim.cli.common import exit_status
from hearsim.errors import InputError

MpiOption = Annotated[
    str | None,
    typer.Option(
        "--mpi",
        metavar="NAME",
        help="openmpi, or mpich for it and Intel MPI. Default: the launcher's MPI.",
    ),
]


def keygen(file: Annotated[Path, typer.Argument(help="The file to create.")]) -> None:
    """Write a pre-shared key for HEAR_KEY_FILE."""
    with exit_status():
        shim.keygen(file)


def shim_path(mpi: MpiOption = None) -> None:
    """Print the path of the MPI shim, for LD_PRELOAD."""
    with exit_status():
        print(shim.shim_path(mpi))


def launch(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- COMMAND...", help="mpirun, mpiexec or srun, with arguments."),
    ] = None,
    mpi: MpiOption = None,
    shim_file: Annotated[
        Path | None,
        typer.Option(
            "--shim", metavar="FILE", help="A libhear.so to use in place of the installed one."
        ),
    ] = None,
) -> None:
    """Run an MPI job with its traffic encrypted."""
    ignored = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) == signal.SIG_IGN]
    with exit_status():
        job = shim.prepare_launch(command or [], mpi, shim_file)
        # The launcher replaces this process, so signals and the exit status are its own.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these
            signal.signal(number, signal.SIG_DFL)
        for number in ignored:
            signal.signal(number, signal.SIG_IGN)
        try:
            os.execvpe(job.command[0], job.command, job.environment)
        except OSError as error:
            raise InputError(f"{job.command[0]} cannot be run: {error.strerror}") from None
