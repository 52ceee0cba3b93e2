"""`hear cc`, `hear cxx` and `hear fc`."""

import os
import shlex
import signal
from typing import Any

import typer
from typer.core import TyperCommand

import hearsim
from hearsim.cli.common import exit_status

_COMMANDS = {"cc": ("c", "C"), "cxx": ("cxx", "C++"), "fc": ("fortran", "Fortran")}
_SHOW = {"-show", "-showme", "--showme"}  # as MPICH's and Open MPI's wrappers take them


class _UnparsedCommand(TyperCommand):
    """Its arguments are the compiler's, unless they only ask for help."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args in (["-h"], ["--help"]):
            return super().parse_args(ctx, args)
        ctx.args = args
        return args


def _compile(context: typer.Context) -> None:
    language, _ = _COMMANDS[context.command.name or ""]
    with exit_status():
        arguments = [word for word in context.args if word not in _SHOW]
        command = hearsim.compiler_command(language, arguments)
        if arguments != context.args:
            print(shlex.join(command))
        elif not arguments:
            raise hearsim.InputError("name the files to compile")
        else:
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            os.execvp(command[0], command)


def add_compilers(app: typer.Typer) -> None:
    for name, (_, language) in _COMMANDS.items():
        text = (
            f"Compile an MPI program in {language} for the simulator.\n\n"
            "It takes the compiler's arguments. -show prints the command in place of running it."
        )
        app.command(name, cls=_UnparsedCommand, help=text)(_compile)
