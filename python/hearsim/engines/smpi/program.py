"""A user's MPI program, and whether SMPI can run it."""

import mmap
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hearsim.engines.smpi.build import LIBRARY, require_build
from hearsim.errors import InputError
from hearsim.scenario.program import simgrid_option

_REBUILD = "build it with `hear cc`, `hear cxx` or `hear fc`"
# Each rank maps a copy of the program and a stack with its guard, and its large allocations.
_MAPS_PER_RANK = 10
_MAPS_PER_LIBRARY = 5
_MAPS_OF_THE_PROCESS = 4090
_RENAMED_LETTERS = 7  # SMPI names a library's copy with the rank in place of these

Echo = Callable[[str, bytes], None]
"""Called with "stdout" or "stderr", and what the program has written there."""


@dataclass(frozen=True)
class MpiProgram:
    """A command whose program was built with `hear cc`, `hear cxx` or `hear fc`.

    `cfg` are SimGrid options that win over the scenario's. Each run opens `stdin` anew.
    """

    command: Sequence[str | Path]
    cfg: Sequence[str] = ()
    stdin: str | os.PathLike[str] | None = None
    echo: Echo | None = None


@dataclass(frozen=True)
class CheckedProgram(MpiProgram):
    """The command has the program's full path."""

    private_libraries: Sequence[Path] = ()  # of which each rank needs its own copy


def most_ranks(private_libraries: int = 0) -> int:
    maps = int(Path("/proc/sys/vm/max_map_count").read_text("ascii"))
    return (maps - _MAPS_OF_THE_PROCESS) // (_MAPS_PER_RANK + _MAPS_PER_LIBRARY * private_libraries)


def _find(name: str) -> Path:
    path = Path(name)
    if not path.is_file() and (on_path := shutil.which(name)):
        path = Path(on_path)
    if not path.is_file():
        raise InputError(f"{name}: there is no such program; {_REBUILD}, and name it after `--`")
    return path.absolute()


def _mentions(path: Path, word: str) -> bool:
    """Whether a binary contains the word, as it does the names of what it links against."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        return content.find(word.encode()) >= 0


def _require_ours(name: str, path: Path) -> None:
    with path.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            raise InputError(f"{name}: it is not a compiled program; {_REBUILD}")
    if _mentions(path, LIBRARY.name):
        return
    if Path(name).name.startswith(("mpirun", "mpiexec", "smpirun", "srun")):
        raise InputError(f"{name}: the scenario gives the ranks; name the program alone")
    built = (
        "it was built with smpicc, so its reductions would not be encrypted"
        if _mentions(path, "libsimgrid.so")
        else "it was built for a real MPI, as by plain mpicc"
        if _mentions(path, "libmpi")
        else "it was not linked for the simulator"
    )
    raise InputError(f"{name}: {built}; {_REBUILD}")


def _private_libraries(name: str, path: Path) -> list[Path]:
    """The program's own MPI libraries, and Fortran's if its table of open files is in use."""
    listing = subprocess.run(["ldd", path], capture_output=True, check=False).stdout
    found = re.findall(r"^\t(?:\S+ => )?(/.*) \(0x", os.fsdecode(listing), re.MULTILINE)
    libraries = [library for library in map(Path, found) if library.name != LIBRARY.name]
    for real in (library for library in libraries if library.name.startswith("libmpi")):
        raise InputError(
            f"{name}: it needs a real MPI, {real.name}; build every library that calls MPI with "
            "`hear cc`, `hear cxx` or `hear fc`"
        )
    own = [library for library in libraries if _mentions(library, LIBRARY.name)]
    if any(_mentions(binary, "_gfortran_st_open") for binary in (path, *own)):
        own += [library for library in libraries if library.name.startswith("libgfortran")]
    if len({library.name[_RENAMED_LETTERS:] for library in own}) < len(own):
        raise InputError(
            f"{name}: SMPI cannot tell apart its copies of "
            f"{', '.join(library.name for library in own)}; link them statically"
        )
    return own


def checked(program: MpiProgram | Sequence[str | Path]) -> CheckedProgram:
    """Raises InputError if SMPI cannot run it."""
    require_build()
    if not isinstance(program, MpiProgram):
        program = MpiProgram(program)
    if isinstance(program.command, str | os.PathLike) or not program.command:
        raise InputError("program: it is a list of the program and its arguments")
    name, *arguments = map(str, program.command)
    path = _find(name)
    try:
        _require_ours(name, path)
        libraries = _private_libraries(name, path)
    except OSError as error:
        raise InputError(f"{error.filename or name}: {error.strerror}") from None
    try:
        cfg = [simgrid_option(option) for option in program.cfg]
    except ValueError as error:
        raise InputError(f"--cfg: {error}") from None
    return CheckedProgram([str(path), *arguments], cfg, program.stdin, program.echo, libraries)
