"""The installed shims, and which MPI a launcher or a binary belongs to."""

import mmap
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from hearsim import _native
from hearsim.errors import InputError

MPIS = {"openmpi": "Open MPI", "mpich": "MPICH"}

_LIBEXEC = Path(_native.__file__).parent / "libexec"
_PACKAGES = {"openmpi": "libopenmpi-dev openmpi-bin", "mpich": "libmpich-dev mpich"}
_VERSION_TEXTS = {"openmpi": r"Open MPI|OpenRTE", "mpich": r"HYDRA|Intel\(R\) MPI"}
_SONAMES = {"openmpi": r"libmpi\.so\.[24]0", "mpich": r"libmpich\.so\.\d+|libmpi(_\w+)?\.so\.12"}
_PROBE_SECONDS = 60

INSTALL_AN_MPI = f"install Open MPI or MPICH (on Debian: apt-get install {_PACKAGES['openmpi']})"


def _probe(
    command: Sequence[str | Path], settings: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    try:
        return subprocess.run(
            command,
            env={**environment, "LC_ALL": "C", **(settings or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=_PROBE_SECONDS,
            check=False,
        )
    except OSError as error:
        raise InputError(f"{command[0]} cannot be run: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise InputError(f"{command[0]} did not answer in {_PROBE_SECONDS} s") from None


def require_known(mpi: str) -> None:
    if mpi not in MPIS:
        raise InputError(f"--mpi: {mpi!r} is not one of {', '.join(MPIS)}")


def installed_shim(mpi: str) -> Path | None:
    path = _LIBEXEC / mpi / "libhear.so"
    return path.resolve() if path.is_file() else None


def remedy(mpi: str) -> str:
    return f"install {MPIS[mpi]} (on Debian: apt-get install {_PACKAGES[mpi]}) and rebuild hearsim"


def shim_path(mpi: str | None = None) -> Path:
    """The library to preload under `mpi`, by default under the MPI of the `mpirun` on PATH."""
    if mpi is None:
        launcher = shutil.which("mpirun") or shutil.which("mpiexec")
        if launcher is None:
            raise InputError(f"there is no mpirun on PATH; {INSTALL_AN_MPI}, or pass --mpi")
        mpi = mpi_of_launcher(launcher)
        if mpi is None:
            raise InputError(
                f"{launcher} belongs to none of Open MPI, MPICH and Intel MPI; pass --mpi"
            )
    require_known(mpi)
    path = installed_shim(mpi)
    if path is None:
        raise InputError(f"the shim for {MPIS[mpi]} is not built; {remedy(mpi)}")
    return path


def mpi_of_launcher(launcher: str) -> str | None:
    done = _probe([launcher, "--version"])
    text = done.stdout + done.stderr
    return next((mpi for mpi, mark in _VERSION_TEXTS.items() if re.search(mark, text)), None)


def mpi_of_binary(path: Path) -> str | None:
    """The MPI among the shared libraries that the loader lists. The binary is not run."""
    if not _is_elf(path):
        return None
    for line in _probe(["ldd", path.absolute()]).stdout.splitlines():
        name = line.strip().partition(" ")[0].rpartition("/")[2]
        for mpi, soname in _SONAMES.items():
            if re.fullmatch(soname, name):
                return mpi
    return None


def names_mpi_init(path: Path) -> bool:
    return _contains(path, b"MPI_Init\0", b"MPI_Init_thread\0")


def loads_shared_mpi(path: Path) -> bool:
    """Whether the binary names an MPI library for dlopen, and has no MPI linked into it.

    A statically linked MPI shows in the names of its own environment variables.
    """
    names_a_library = _contains(path, b"libmpi.so", b"libmpich.so")
    return names_a_library and not _contains(path, b"OMPI_MCA_", b"MPIR_CVAR_")


def _contains(path: Path, *names: bytes) -> bool:
    """Whether the file is an ELF binary that holds any of the names."""
    if not _is_elf(path):
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        return any(content.find(name) >= 0 for name in names)


def _is_elf(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(4) == b"\x7fELF"
    except OSError:
        return False


def require_loadable(shim: Path, mpi: str) -> None:
    """The loader only warns about a preload that it cannot use, and runs the program without."""
    if re.search(r"[\s:]", str(shim)):
        raise InputError(f"LD_PRELOAD cannot hold the space or colon in {shim}; move hearsim")
    if not shim.is_file():
        raise InputError(f"{shim} is not a file; name a libhear.so")
    done = _probe(["cat", "/proc/self/maps"], {"LD_PRELOAD": str(shim), "LD_BIND_NOW": "1"})
    if done.returncode != 0 or str(shim) not in done.stdout:
        reason = done.stderr.strip().partition("\n")[0] or f"status {done.returncode}"
        raise InputError(f"{shim} does not load ({reason}); load its MPI, or rebuild hearsim")
    if not _contains(shim, b"hear_shim_library_function\0"):
        raise InputError(f"{shim} is not a libhear.so of this release; rebuild it")
    if mpi_of_binary(shim) not in (mpi, None):
        raise InputError(f"{shim} is not built for {MPIS[mpi]}; rebuild hearsim")
