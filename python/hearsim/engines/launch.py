"""The discrete-event engines, and how each is started."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

from hearsim import _native
from hearsim.engines.parallelism import Parallelism
from hearsim.engines.process import Record, read_records, run_engine
from hearsim.errors import InputError

LIBEXEC = Path(_native.__file__).parent / "libexec"


def _isolated_environment(scratch: Path) -> dict[str, str]:
    """An environment in which a lone Open MPI process leaves no daemon and no files behind."""
    return os.environ | {"TMPDIR": str(scratch), "OMPI_MCA_ess_singleton_isolated": "1"}


@dataclass(frozen=True)
class Job:
    spec: dict[str, Any]
    scratch: Path
    parallelism: Parallelism
    on_progress: Callable[[float], None]
    stop: Event | None = None

    def write_spec(self) -> Path:
        path = self.scratch / "spec"
        path.write_text(json.dumps(self.spec))
        return path


@dataclass(frozen=True)
class Engine:
    """A program that takes a spec file and prints the records."""

    name: str
    program: Path
    remedy: str
    library: Path | None = None

    def require(self, parallelism: Parallelism) -> None:
        if not self.program.is_file():
            raise InputError(f"engine: {self.name} is not part of this build; {self.remedy}")

    def run(self, job: Job) -> list[Record]:
        command = [str(self.program), str(job.write_spec())]
        return run_engine(command, job.on_progress, stop=job.stop)

    def version(self) -> str | None:
        """None if the engine is absent or does not start."""
        try:
            with tempfile.TemporaryDirectory(prefix="hearsim-") as scratch:
                text = subprocess.check_output(
                    [self.program, "--version"],
                    stderr=subprocess.DEVNULL,
                    text=True,
                    timeout=30,
                    env=_isolated_environment(Path(scratch)),
                )
        except (OSError, subprocess.SubprocessError):
            return None
        return found.group() if (found := re.search(r"\d+(\.\d+)+", text)) else None


@dataclass(frozen=True)
class SstEngine(Engine):
    """The `sst` program with the element library."""

    mpi_compiler: str = ""
    merlin: Path | None = None  # its library, if ours was built for it

    def remedy_for_merlin(self) -> str | None:
        """None if Merlin is there."""
        if self.program.is_file() and self.merlin and self.merlin.is_file():
            return None
        if self.program.is_file():
            return "install sst-elements 16 with Merlin for this SST, and build hearsim again"
        return (
            "install sst-core 16 and sst-elements 16 (see sst-simulator.org), put sst-config on "
            "PATH and build hearsim again"
        )

    def require(self, parallelism: Parallelism) -> None:
        super().require(parallelism)
        if (launcher := self._launcher(parallelism)) and not shutil.which(launcher[0]):
            raise InputError(f"--launcher: {launcher[0]} was not found; name one that is installed")

    def _launcher(self, parallelism: Parallelism) -> list[str]:
        if parallelism.launcher or parallelism.ranks == 1:
            return parallelism.launcher_words()
        # SST runs only under its own MPI, whose launcher is named like its compiler.
        sibling = re.sub(r"mpicc(?=[^/]*$)", "mpirun", self.mpi_compiler)
        mpirun = sibling if sibling != self.mpi_compiler and shutil.which(sibling) else "mpirun"
        unbound = ["--bind-to", "none"] if parallelism.threads > 1 else []
        return [mpirun, "-np", str(parallelism.ranks), *unbound]

    def run(self, job: Job) -> list[Record]:
        from hearsim.engines.sst.script import sst_script

        script, records = job.scratch / "model.py", job.scratch / "records."
        script.write_text(
            sst_script(job.spec, records=str(records), ranks=job.parallelism.ranks), "utf-8"
        )
        options = [f"--add-lib-path={self.library}", f"--num-threads={job.parallelism.threads}"]
        sst = [str(self.program), *options, "--disable-signal-handlers", str(script)]
        environment = None if job.parallelism.launcher else _isolated_environment(job.scratch)
        run_engine([*self._launcher(job.parallelism), *sst], job.on_progress, environment, job.stop)
        paths = list(job.scratch.glob("records.*"))
        found = [record for path in paths for record in read_records(path)]
        for path in paths:  # an abridged run uses the folder again
            path.unlink()
        return found


def _sst_engine() -> SstEngine:
    library = LIBEXEC / "sst"
    built_for = library / "built-for"
    lines = built_for.read_text().splitlines() if built_for.is_file() else []
    program, compiler, merlin = [*lines, "", "", ""][:3]
    remedy = (
        "install sst-core 16 (see sst-simulator.org), put its sst-config on PATH "
        "and build hearsim again"
    )
    sst = Path(program or library / "absent")
    return SstEngine("sst", sst, remedy, library, compiler, Path(merlin) if merlin else None)


def remedy_for_fabric(name: str) -> str | None:
    """What to install for a value of `network.fabric`, if anything."""
    sst = ENGINES["sst"]
    return sst.remedy_for_merlin() if name == "merlin" and isinstance(sst, SstEngine) else None


def require_fabric(name: str) -> None:
    if remedy := remedy_for_fabric(name):
        raise InputError(f"network.fabric: {name} is not part of this build; {remedy}")


ENGINES = {
    "simgrid": Engine(
        "simgrid",
        LIBEXEC / "hearsim-simgrid",
        "install SimGrid (Debian: libsimgrid-dev and libboost-dev) and build hearsim again",
    ),
    "sst": _sst_engine(),
}
