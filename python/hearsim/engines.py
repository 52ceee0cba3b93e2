"""The discrete-event engines, and how each is started."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from hearsim import _native
from hearsim.errors import InputError

_LIBEXEC = Path(_native.__file__).parent / "libexec"


@dataclass(frozen=True)
class Engine:
    name: str
    program: Path
    remedy: str

    def require(self) -> None:
        if not self.program.is_file():
            raise InputError(f"engine: {self.name} is not part of this build; {self.remedy}")

    def command(self, spec_file: Path) -> list[str]:
        return [str(self.program), str(spec_file)]

    def version(self) -> str | None:
        """None if the engine is absent or does not start."""
        try:
            return subprocess.check_output(
                [self.program, "--version"], stderr=subprocess.DEVNULL, text=True, timeout=30
            ).strip()
        except (OSError, subprocess.SubprocessError):
            return None


ENGINES = {
    "simgrid": Engine(
        "simgrid",
        _LIBEXEC / "hearsim-simgrid",
        "install SimGrid (Debian: libsimgrid-dev and libboost-dev) and build hearsim again",
    ),
}
