"""Compiler wrappers. A program for SMPI is a shared object, of which each rank loads a copy."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from hearsim.engines.smpi.build import ENTRY, LIBRARY, require_build
from hearsim.errors import InputError, RunError

_STOP_BEFORE_LINKING = {"-c", "-E", "-S", "-M", "-MM", "-fsyntax-only"}
# The link makes a shared object, and takes MPI from our library and SimGrid's alone.
_LEFT_OUT = ("-pie", "-no-pie", "-lsimgrid", "-lmpi", "-lmpich", "-lmpi_cxx", "-lmpifort")
_QUERY_OPTIONS = ("-v", "-V", "-dump", "-print-", "--version", "--help")


@dataclass(frozen=True)
class _Language:
    compiler: str
    setting: str  # the environment variable that names another
    package: str
    flags: tuple[str, ...] = ()


LANGUAGES = {
    "c": _Language("cc", "HEAR_CC", "gcc"),
    "cxx": _Language("c++", "HEAR_CXX", "g++"),
    # SMPI's module declares no interfaces, so a function takes buffers of several types.
    "fortran": _Language(
        "gfortran", "HEAR_FC", "gfortran", ("-fallow-argument-mismatch", "-ffree-line-length-none")
    ),
}


def _links(arguments: Sequence[str]) -> bool:
    only_asks = arguments and all(word.startswith(_QUERY_OPTIONS) for word in arguments)
    return not (only_asks or _STOP_BEFORE_LINKING.intersection(arguments))


def compiler_command(language: str, arguments: Sequence[str]) -> list[str]:
    """The command that `hear cc` ("c"), `hear cxx` ("cxx") or `hear fc` ("fortran") runs."""
    if language not in LANGUAGES:
        raise InputError(f'language: "{language}" is not one of {", ".join(LANGUAGES)}')
    build, traits = require_build(), LANGUAGES[language]
    compiler = shlex.split(os.environ.get(traits.setting) or traits.compiler)
    if not shutil.which(compiler[0]):
        raise InputError(
            f"{compiler[0]} was not found; install {traits.package}, or set {traits.setting}"
        )
    # SMPI's mpi.h must come before any other MPI's that the arguments name.
    command = [*compiler, f"-I{build.include_folder / 'smpi'}", *traits.flags]
    if language != "fortran" and "clang" not in " ".join(compiler):
        # Otherwise GCC makes all ranks share the statics of inline functions and templates.
        command.append("-fno-gnu-unique")
    ending = ["-fPIC", "-idirafter", str(build.include_folder)]
    if not _links(arguments):
        return [*command, *arguments, *ending]
    return [
        *command,
        *(() if "-shared" in arguments else ("-Wl,-u,user_main_", str(ENTRY))),
        *(word for word in arguments if word not in _LEFT_OUT),
        *ending,
        *("-shared", f"-Wl,-rpath,{LIBRARY.parent}"),
        # Missing functions are found now, and each rank's copy binds to its own globals.
        "-Wl,-z,defs,-Bsymbolic",
        "-Wl," + ",".join(f"--wrap={name}" for name in build.wrapped_functions),
        # After the program's own libraries, which may wrap MPI functions, and before SMPI's.
        *("-x", "none", "-Wl,--no-as-needed", str(LIBRARY), str(build.simgrid_library), "-lm"),
    ]


def _compile(language: str, arguments: Sequence[str | os.PathLike[str]]) -> None:
    command = compiler_command(language, [os.fspath(word) for word in arguments])
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise RunError(f"{command[0]} failed:\n{done.stderr}")


def cc(*arguments: str | os.PathLike[str]) -> None:
    """Compile C for the simulator. Raises RunError with the compiler's messages."""
    _compile("c", arguments)


def cxx(*arguments: str | os.PathLike[str]) -> None:
    """The same for C++."""
    _compile("cxx", arguments)


def fc(*arguments: str | os.PathLike[str]) -> None:
    """The same for Fortran."""
    _compile("fortran", arguments)
