"""The folder that `--out` names."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

from hearsim._base.labels import listing
from hearsim._base.output_lock import locked
from hearsim.errors import InputError, RunError

_log = logging.getLogger(__name__)

# The files by which each command's results are recognised. No two commands write the same name.
_MAIN_FILES = {
    "simulate": "result.json",
    "export-sst": "run[0-9]*.py",
    "bench": "bench.json",
    "fit": "fit.json",
    "precision": "precision.json",
    **{f"precision {name}": f"{name}.json" for name in ("recommend", "figure3", "round-trip")},
    **{
        f"security {name}": f"security-{name}.json"
        for name in ("map", "distinguish", "product", "noise", "audit")
    },
}


class OutputFolder:
    """A folder that is created if need be, and in which each file appears whole or not at all."""

    def __init__(self, path: Path, named_by: str = "--out") -> None:
        try:
            path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path).close()
        except OSError as error:
            raise InputError(
                f"{named_by}: cannot write in {path}: {error.strerror}; name a writable directory"
            ) from None
        self._path = path

    def lock(self, file: str | None = None) -> AbstractContextManager[None]:
        """Keep other commands out of the folder, or only off one `file` and those of its stem."""
        if file is None:
            return locked(self._path / ".hear.lock", self._path)
        return locked(self._path / f".{Path(file).stem}.hear.lock", self._path / file)

    def results_of(self, command: str) -> list[str]:
        """The main files that `hear COMMAND` has left here."""
        return sorted(path.name for path in self._path.glob(_MAIN_FILES[command]))

    def warn_of_replacing(self, names: Sequence[str]) -> None:
        if names:
            _log.warning(
                "hear: replacing the earlier results in %s (%s); another --out would keep them",
                self._path,
                listing(names),
            )

    def warn_of_keeping(self, names: Sequence[str]) -> None:
        if names:
            _log.warning(
                "hear: %s also holds files that are not from this run (%s); they stay as they are",
                self._path,
                listing(names),
            )

    def results_of_others(self, command: str) -> list[str]:
        others = (other for other in _MAIN_FILES if other != command)
        return [name for other in others for name in self.results_of(other)]

    @contextmanager
    def replacing(self, name: str, stale: Iterable[str] = ()) -> Iterator[IO[bytes]]:
        """A file that takes the place of `name` once written. `stale` files are removed."""
        draft = self._path / f".{name}.{os.getpid()}.part"
        try:
            for old in stale:
                (self._path / old).unlink(missing_ok=True)
            with draft.open("wb") as file:
                yield file
            draft.replace(self._path / name)
        except OSError as error:
            raise RunError(f"cannot write {self._path / name}: {error.strerror}") from None
        finally:
            draft.unlink(missing_ok=True)

    def save(self, name: str, content: bytes | Callable[[IO[bytes]], None]) -> Path:
        """`content` is the file's bytes, or writes them."""
        with self.replacing(name) as file:
            if isinstance(content, bytes):
                file.write(content)
            else:
                content(file)
        return self._path / name


@contextmanager
def writing_to(out: str | os.PathLike[str] | None, command: str) -> Iterator[OutputFolder | None]:
    """Lock the folder, if there is one, and tell the user which earlier results it holds."""
    if out is None:
        yield None
        return
    folder = OutputFolder(Path(out))
    with folder.lock():
        folder.warn_of_replacing(folder.results_of(command))
        folder.warn_of_keeping(folder.results_of_others(command))
        yield folder
