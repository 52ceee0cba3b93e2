"""The folder that `--out` names."""

import json
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from hearsim.benchmarks import bench_text
from hearsim.benchmarks.bench_results import BenchResult
from hearsim.errors import InputError, RunError
from hearsim.report.formats import to_csv, to_json
from hearsim.report.metrics import METRICS, SPLIT_FILE, STEPS_FILE
from hearsim.report.page import Source, to_html
from hearsim.sim.results import Result

_VECTOR = "output.npy"
_TRACE = "trace.json"
_PAGE = "report.html"
_BENCH_PLOT = "bench.png"
_OPTIONAL_FILES = (
    _VECTOR,
    _TRACE,
    _PAGE,
    SPLIT_FILE,
    STEPS_FILE,
    *(metric.file for metric in METRICS),
)


class OutputFolder:
    """Each file appears whole or not at all."""

    def __init__(self, path: Path) -> None:
        try:
            path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path).close()
        except OSError as error:
            raise InputError(
                f"--out: cannot write in {path}: {error.strerror}; name a writable directory"
            ) from None
        self._path = path
        self.vector = path / _VECTOR
        self._kept: set[str] = set()
        self._written = False
        self._next_checkpoint = 0.0

    @contextmanager
    def _replacing(self, name: str, stale: Iterable[str] = _OPTIONAL_FILES) -> Iterator[IO[bytes]]:
        draft = self._path / f".{name}.{os.getpid()}.part"
        try:
            if not self._written:
                # An earlier result's vector or plot would pass for one of this result's.
                for old in set(stale) - self._kept:
                    (self._path / old).unlink(missing_ok=True)
                self._written = True
            with draft.open("wb") as file:
                yield file
            draft.replace(self._path / name)
        except OSError as error:
            raise RunError(f"cannot write {self._path / name}: {error.strerror}") from None
        finally:
            draft.unlink(missing_ok=True)

    def save(self, name: str, content: bytes | Callable[[IO[bytes]], None]) -> Path:
        """A file that is no part of a result. `content` is its bytes, or writes them."""
        with self._replacing(name, stale=()) as file:
            if isinstance(content, bytes):
                file.write(content)
            else:
                content(file)
        return self._path / name

    def save_tables(self, result: Result) -> None:
        for name, text in (("result.json", to_json(result)), ("result.csv", to_csv(result))):
            with self._replacing(name) as file:
                file.write(text.encode(errors="replace"))

    def checkpoint(self, result: Result) -> None:
        """Save the tables, unless that would take over a tenth of a long sweep's time."""
        started = time.monotonic()
        if started >= self._next_checkpoint:
            self.save_tables(result)
            self._next_checkpoint = started + 10 * (time.monotonic() - started)

    def save_vector(self, raw: Path, dtype: str) -> None:
        from hearsim.report.vector import write_vector  # NumPy is slow to import

        with self._replacing(_VECTOR) as file:
            write_vector(raw, dtype, file)

    def keep_vector(self) -> None:
        """The vector that is there belongs to this result too."""
        self._kept.add(_VECTOR)

    def save_trace(self, trace: Mapping[str, object]) -> None:
        with self._replacing(_TRACE) as file:
            file.write(json.dumps(trace, separators=(",", ":")).encode())

    def save_plots(self, result: Result) -> dict[str, bytes]:
        """Returns the images by title."""
        from hearsim.report.plots import images  # matplotlib is slow to import

        saved = {}
        for name, title, image in images(result["runs"]):
            with self._replacing(name) as file:
                file.write(image)
            saved[title] = image
        return saved

    def save_page(self, result: Result, source: Source, plots: Mapping[str, bytes]) -> None:
        with self._replacing(_PAGE) as file:
            file.write(to_html(result, source, plots).encode(errors="replace"))

    def save_bench(self, result: BenchResult) -> None:
        from hearsim.benchmarks.bench_plot import draw_bench  # matplotlib is slow to import

        tables = {"bench.json": to_json(result), "bench.csv": bench_text.to_csv(result)}
        for name, text in tables.items():
            with self._replacing(name, stale=[_BENCH_PLOT]) as file:
                file.write(text.encode(errors="replace"))
        if result["sweep"]:
            with self._replacing(_BENCH_PLOT) as file:
                draw_bench(result).savefig(file, format="png", dpi=110)


def open_folder(out: str | os.PathLike[str] | None) -> OutputFolder | None:
    return None if out is None else OutputFolder(Path(out))
