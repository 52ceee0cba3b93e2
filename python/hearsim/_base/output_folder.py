"""The folder that `--out` names."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from hearsim.errors import InputError, RunError


class OutputFolder:
    """Each file appears whole or not at all."""

    def __init__(self, path: Path, named_by: str = "--out") -> None:
        try:
            path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path).close()
        except OSError as error:
            raise InputError(
                f"{named_by}: cannot write in {path}: {error.strerror}; name a writable directory"
            ) from None
        self._path = path

    @contextmanager
    def replacing(self, name: str, stale: Iterable[str] = ()) -> Iterator[IO[bytes]]:
        """A file that takes the place of `name` once written. The `stale` files go first."""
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


def open_folder(out: str | os.PathLike[str] | None) -> OutputFolder | None:
    return None if out is None else OutputFolder(Path(out))
