"""How a run is spread over threads and processes. It changes no result."""

import shlex
from dataclasses import dataclass

from hearsim.errors import InputError

_MOST_THREADS = 1024


@dataclass(frozen=True)
class Parallelism:
    """For SST. `launcher` is the command that starts `ranks` processes, such as `srun -n 64`."""

    threads: int = 1
    ranks: int = 1
    launcher: str | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.threads <= _MOST_THREADS:
            raise InputError(f"--threads: it must be between 1 and {_MOST_THREADS}")
        if self.ranks < 1:
            raise InputError("--ranks: it must be at least 1")
        self.launcher_words()

    def launcher_words(self) -> list[str]:
        try:
            return shlex.split(self.launcher or "")
        except ValueError as error:
            raise InputError(f"--launcher: {error}") from None


SERIAL = Parallelism()
