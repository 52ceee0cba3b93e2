"""A user's MPI program, and whether SMPI can run it."""

import mmap
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hearsim.engines.smpi.build import LIBRARY, require_build
from hearsim.errors import InputError
from hearsim.scenario.program import simgrid_option

_REBUILD = "build it with `hear cc`, `hear cxx` or `hear fc`"
# Each rank maps a copy of the program and a stack with its guard, and its large allocations.
_MAPS_PER_RANK = 10
_MAPS_OF_THE_PROCESS = 4090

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


def most_ranks() -> int:
    maps = int(Path("/proc/sys/vm/max_map_count").read_text("ascii"))
    return (maps - _MAPS_OF_THE_PROCESS) // _MAPS_PER_RANK


def _find(name: str) -> Path:
    path = Path(name)
    if not path.is_file() and (on_path := shutil.which(name)):
        path = Path(on_path)
    if not path.is_file():
        raise InputError(f"{name}: there is no such program; {_REBUILD}, and name it after `--`")
    return path.absolute()


def _require_ours(name: str, path: Path) -> None:
    """The libraries that a program needs are named in it."""
    try:
        with path.open("rb") as file:
            if file.read(4) != b"\x7fELF":
                raise InputError(f"{name}: it is not a compiled program; {_REBUILD}")
            with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
                is_ours, is_smpi, is_mpi = (
                    content.find(library) >= 0
                    for library in (LIBRARY.name.encode(), b"libsimgrid.so", b"libmpi")
                )
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    if is_ours:
        return
    if Path(name).name.startswith(("mpirun", "mpiexec", "smpirun", "srun")):
        raise InputError(f"{name}: the scenario gives the ranks; name the program alone")
    built = (
        "it was built with smpicc, so its reductions would not be encrypted"
        if is_smpi
        else "it was built for a real MPI, as by plain mpicc"
        if is_mpi
        else "it was not linked for the simulator"
    )
    raise InputError(f"{name}: {built}; {_REBUILD}")


def checked(program: MpiProgram | Sequence[str | Path]) -> MpiProgram:
    """With its program's full path. Raises InputError if SMPI cannot run it."""
    require_build()
    if not isinstance(program, MpiProgram):
        program = MpiProgram(program)
    if isinstance(program.command, str | os.PathLike) or not program.command:
        raise InputError("program: it is a list of the program and its arguments")
    name, *arguments = map(str, program.command)
    path = _find(name)
    _require_ours(name, path)
    try:
        cfg = [simgrid_option(option) for option in program.cfg]
    except ValueError as error:
        raise InputError(f"--cfg: {error}") from None
    return replace(program, command=[str(path), *arguments], cfg=cfg)
