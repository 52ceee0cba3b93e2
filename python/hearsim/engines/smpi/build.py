"""What this installation has for SMPI."""

from dataclasses import dataclass
from pathlib import Path

from hearsim.engines.launch import LIBEXEC
from hearsim.errors import InputError

FOLDER = LIBEXEC / "smpi"
LAUNCHER = FOLDER / "hearsim-smpi"
LIBRARY = FOLDER / "libhearsmpi.so"
ENTRY = FOLDER / "libhearsmpi-entry.a"
REMEDY = "install SimGrid 3.32 (Debian 12: libsimgrid-dev and libboost-dev) and build hearsim again"


@dataclass(frozen=True)
class SmpiBuild:
    include_folder: Path
    simgrid_library: Path
    wrapped_functions: list[str]  # whose calls the linker sends to our library


def is_built() -> bool:
    return LAUNCHER.is_file()


def require_build() -> SmpiBuild:
    if not is_built():
        raise InputError(f"this build cannot simulate programs; {REMEDY}")
    include, library, wrapped = (FOLDER / "built-for").read_text("utf-8").splitlines()
    return SmpiBuild(Path(include), Path(library), wrapped.split())
