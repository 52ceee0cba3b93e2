"""Reading a launcher's command line: its programs, and whatever would undo the preload."""

import re
import shutil
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from hearsim.errors import InputError
from hearsim.shim.libraries import loads_shared_mpi, mpi_of_binary, names_mpi_init

_TAKE_TWO_VALUES = {"mca", "gmca", "omca", "prtemca", "pmixmca", "genv", "env"}
_NAME_A_DIRECTORY = {"wd", "wdir", "path", "chdir", "D"}
# Files of further options, in which the environment could be set unseen.
_NAME_AN_OPTION_FILE = {"app", "configfile", "tune", "am"}


@dataclass(frozen=True)
class Part:
    """The words for one program of a colon-separated command."""

    words: list[str]
    option_count: int  # an upper bound on the leading words that are the launcher's options
    program: Path | None  # the first executable among the words that is linked to an MPI
    mpi: str | None


def read_parts(arguments: Sequence[str]) -> list[Part]:
    groups: list[list[str]] = [[]]
    for word in arguments:
        if word == ":":
            groups.append([])
        else:
            groups[-1].append(word)
    if not all(groups):
        raise InputError("a program is missing, as in: hear launch -- mpirun -np 4 ./app")
    return [_read_part(words) for words in groups]


def _read_part(words: list[str]) -> Part:
    option_count, program, mpi = len(words), None, None
    for index, path in _executables(words):
        mpi = mpi_of_binary(path)
        previous = words[index - 1] if index else ""
        if mpi or not previous.startswith("-") or "=" in previous:
            option_count = min(option_count, index)
        if mpi:
            program = path
            _refuse_privileged(path)
            break
        if path.name == "env":
            _refuse_emptied_environment(words[index + 1 :])
        if names_mpi_init(path):
            _refuse_static_mpi(path)
            _refuse_privileged(path)
    for word in words:
        if re.search(r"\bLD_PRELOAD\b|^-[ux]LD_PRELOAD\b", word):
            raise InputError(
                f"{word!r} could replace or drop the shim; set LD_PRELOAD for `hear launch` "
                "itself, which keeps it"
            )
    for word in words[:option_count]:
        if _option_name(word) in _NAME_AN_OPTION_FILE:
            raise InputError(f"{word} could drop the shim; put its options on the command line")
    return Part(words, option_count, program, mpi)


def _option_name(word: str) -> str | None:
    return word.lstrip("-").partition("=")[0] if word.startswith("-") else None


def _executables(words: list[str]) -> Iterator[tuple[int, Path]]:
    """Every word that names an executable: a wrapper such as numactl may precede the program."""
    folders: list[Path] = []
    values_until = -1
    for index, word in enumerate(words):
        if index <= values_until:
            continue
        name = _option_name(word)
        if name in _TAKE_TWO_VALUES and "=" not in word:
            values_until = index + (1 if "=" in "".join(words[index + 1 : index + 2]) else 2)
        elif name in _NAME_A_DIRECTORY:
            folders.append(Path(word.partition("=")[2] or "".join(words[index + 1 : index + 2])))
        elif name is None:
            places = [*(str(folder / word) for folder in folders), word, f"./{word}"]
            if found := next(filter(None, map(shutil.which, places)), None):
                yield index, Path(found)


def _refuse_emptied_environment(arguments: list[str]) -> None:
    for word in takewhile(lambda word: shutil.which(word) is None, arguments):
        if re.fullmatch(r"-|-[v0]*i\w*|--ignore-e[\w-]*", word):
            raise InputError(f"`env {word}` would drop the shim; leave it out")


def _refuse_static_mpi(program: Path) -> None:
    if not loads_shared_mpi(program):
        raise InputError(
            f"{program} is not linked to a shared Open MPI or MPICH, so the shim cannot stand in "
            "for its MPI; link it dynamically"
        )


def _refuse_privileged(program: Path) -> None:
    if program.stat().st_mode & (stat.S_ISUID | stat.S_ISGID):
        raise InputError(f"{program} is setuid or setgid, so the loader would ignore the shim")
