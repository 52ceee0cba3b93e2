"""Finished runs, kept under `--out` so that a sweep can resume."""

import gzip
import hashlib
import json
import zlib
from pathlib import Path
from threading import Lock
from typing import TypedDict

from hearsim import _native
from hearsim._base.output_folder import OutputFolder
from hearsim.engines import ENGINES
from hearsim.errors import InputError
from hearsim.sim.preparation import PreparedRun
from hearsim.sim.records import Totals
from hearsim.sim.timeline import Timeline

_SUFFIX = ".json.gz"  # gzip's checksum exposes a damaged file


class Finished(TypedDict):
    totals: Totals
    timeline: Timeline
    wall_s: float
    vector_digest: str | None


def file_digest(path: Path) -> str | None:
    """None if it cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def _build(engine_name: str) -> list[str | None]:
    engine = ENGINES[engine_name]
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    files = [Path(_native.__file__), engine.program, *sources]
    if engine.library:
        files += sorted(engine.library.iterdir())
    return [engine_name, engine.version(), *map(file_digest, files)]


class RunStore:
    """One file per run, named after a hash of everything that decides its totals."""

    def __init__(self, out: Path) -> None:
        self._path = out / ".runs"
        self._builds: dict[str, list[str | None]] = {}
        self._inputs: dict[tuple[object, ...], str | None] = {}
        self._writing = Lock()

    def _input_digest(self, path: Path) -> str | None:
        try:
            status = path.stat()
        except OSError:
            return None
        state = (path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if state not in self._inputs:
            self._inputs[state] = file_digest(path)
        return self._inputs[state]

    def key(self, prepared: PreparedRun) -> str:
        engine = prepared.scenario.engine
        if engine not in self._builds:
            self._builds[engine] = _build(engine)
        data = [self._input_digest(path) for path in prepared.input.files] if prepared.input else []
        data.append(str(prepared.scenario.allreduce.input))  # which may choose one of their arrays
        facts = json.dumps(
            [prepared.spec, bool(prepared.abridgement), self._builds[engine], data], sort_keys=True
        )
        return hashlib.sha256(facts.encode()).hexdigest()

    def load(self, key: str) -> Finished | None:
        """None if the run is absent or its file is damaged."""
        try:
            content = gzip.decompress((self._path / f"{key}{_SUFFIX}").read_bytes())
            finished: Finished = json.loads(content)[key]
        except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError):
            return None
        return finished

    def save(self, key: str, finished: Finished) -> None:
        content = gzip.compress(json.dumps({key: finished}).encode(), compresslevel=3)
        with self._writing:
            OutputFolder(self._path).save(f"{key}{_SUFFIX}", content)

    def clear(self) -> None:
        try:
            for path in self._path.glob(f"*{_SUFFIX}"):
                path.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(
                f"--fresh: cannot empty {self._path}: {error.strerror}; name another --out"
            ) from None
