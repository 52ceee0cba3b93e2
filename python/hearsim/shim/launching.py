"""Handing the shim and its settings to the ranks, in each launcher's own way."""

import os
import re
import secrets
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hearsim.errors import InputError
from hearsim.shim import libraries
from hearsim.shim.command_line import Part, read_parts
from hearsim.shim.libraries import MPIS


@dataclass(frozen=True)
class Launch:
    """A checked job: run `command` in `environment`."""

    mpi: str
    shim: Path
    command: list[str]
    environment: dict[str, str]


def prepare_launch(
    command: Sequence[str | os.PathLike[str]],
    mpi: str | None = None,
    shim: str | os.PathLike[str] | None = None,
) -> Launch:
    """Check a command of mpirun, mpiexec or srun, and add the shim to it. No job is started.

    `shim` is a libhear.so to use in place of the installed one.
    """
    if mpi is not None:
        libraries.require_known(mpi)
    if not command:
        raise InputError("a command is missing, as in: hear launch -- mpirun -np 4 ./app")
    launcher, *arguments = (os.fspath(word) for word in command)
    style = _style_of(launcher)
    parts = read_parts(arguments)
    mpi = _agreed_mpi(mpi, launcher, style, parts)
    shim = libraries.shim_path(mpi) if shim is None else Path(shim).resolve()
    libraries.require_loadable(shim, mpi)

    # The launcher runs without LD_PRELOAD, since srun would let its own value override --export.
    environment = dict(os.environ)
    others = re.findall(r"[^\s:]+", environment.pop("LD_PRELOAD", ""))
    # The shim is listed first. It finds any PMPI tool among the other preloads by itself.
    preload = ":".join([str(shim), *(path for path in others if Path(path).name != shim.name)])
    named = " ".join([*environment, *arguments])
    if "HEAR_KEY_FILE" in named:
        # MPICH's launcher gives a run no id that the key exchange could be bound to.
        environment["HEAR_LAUNCH_ID"] = secrets.token_hex(16)
    if style == "openmpi" and "HEAR_UNPROTECTED" in named:
        # The job may be allowed to spawn, and Open MPI 5 otherwise keeps -x from its children.
        environment["PRTE_MCA_rmaps_default_inherit"] = "1"
    settings = sorted(name for name in environment if name.startswith("HEAR_"))

    words = [launcher]
    for index, part in enumerate(parts):
        if index > 0:
            words.append(":")
        if style == "slurm":
            words += _for_srun(part, preload)
            continue
        if style == "openmpi":
            for export in (f"LD_PRELOAD={preload}", *settings):
                words += ["-x", export]
        elif index == 0:
            words += ["-genv", "LD_PRELOAD", preload]
            for name in settings:
                if environment[name]:
                    words += ["-genv", f"{name}={environment[name]}"]
        words += part.words
    return Launch(mpi, shim, words, environment)


def launch(
    command: Sequence[str | os.PathLike[str]],
    mpi: str | None = None,
    shim: str | os.PathLike[str] | None = None,
) -> int:
    """Run a job under the shim. Returns the launcher's status, negative for a signal."""
    job = prepare_launch(command, mpi, shim)
    with subprocess.Popen(job.command, env=job.environment) as process:
        try:
            return process.wait()
        except BaseException:
            process.terminate()  # unlike a kill, this lets the launcher end its ranks
            process.wait()
            raise


def _style_of(launcher: str) -> str:
    name = Path(launcher).name
    if not name.startswith(("mpirun", "mpiexec", "orterun", "srun")):
        raise InputError(f"{launcher} is not a launcher; start with mpirun, mpiexec or srun")
    if shutil.which(launcher) is None:
        remedy = "install Slurm, or use mpirun" if name == "srun" else libraries.INSTALL_AN_MPI
        raise InputError(f"{launcher} was not found; {remedy}")
    style = "slurm" if name.startswith("srun") else libraries.mpi_of_launcher(launcher)
    if style is None:
        raise InputError(
            f"{launcher} belongs to none of Open MPI, MPICH and Intel MPI; give the ranks "
            "LD_PRELOAD=$(hear shim-path --mpi NAME) in its own way"
        )
    return style


def _agreed_mpi(asked: str | None, launcher: str, style: str, parts: list[Part]) -> str:
    claims = [(asked, "--mpi asks for")] if asked else []
    if style in MPIS:
        claims.append((style, f"{launcher} belongs to"))
    claims += [(part.mpi, f"{part.program} is linked to") for part in parts if part.mpi]
    if not claims:
        raise InputError("the program does not show its MPI; pass --mpi openmpi or --mpi mpich")
    mpi, source = claims[0]
    for other, other_source in claims[1:]:
        if other != mpi:
            raise InputError(
                f"{source} {MPIS[mpi]}, but {other_source} {MPIS[other]}; use one MPI throughout"
            )
    return mpi


def _for_srun(part: Part, preload: str) -> list[str]:
    """The words for srun, with one --export that holds the user's list and the preload.

    srun obeys only its last --export. The list must begin with ALL, which passes on HEAR_*.
    """
    if "," in preload:
        raise InputError(f"srun --export cannot hold the comma in {preload}; move that library")
    exported, kept = "ALL", []
    options = iter(part.words[: part.option_count])
    for word in options:
        name, equals, value = word.partition("=")
        if not (name.startswith("--exp") and "--export".startswith(name)):
            kept.append(word)
            continue
        exported = value if equals else next(options, "")
        if exported.partition(",")[0].upper() != "ALL":
            raise InputError(
                f"--export={exported} would drop the shim or its settings; begin the list with ALL"
            )
    return [f"--export={exported},LD_PRELOAD={preload}", *kept, *part.words[part.option_count :]]
