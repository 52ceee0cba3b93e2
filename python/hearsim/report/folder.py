"""The files that a simulation writes under `--out`."""

import json
import shutil
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from hearsim._base.output_folder import OutputFolder
from hearsim.report.formats import to_csv, to_json
from hearsim.report.metrics import METRICS, SPLIT_FILE, STEPS_FILE
from hearsim.report.page import Source, to_html
from hearsim.sim.results import Result, stopped_early

_VECTOR = "output.npy"
_TRACE = "trace.json"
_PAGE = "report.html"
_OUTPUT = "program-run"
_OPTIONAL_FILES = (
    _VECTOR,
    _TRACE,
    _PAGE,
    SPLIT_FILE,
    STEPS_FILE,
    *(metric.file for metric in METRICS),
)


class ResultFolder:
    """It never mixes the files of two results."""

    def __init__(self, path: Path) -> None:
        self._folder = OutputFolder(path)
        self.vector = path / _VECTOR
        self._stale = {
            *_OPTIONAL_FILES,
            *(old.name for old in path.glob(f"{_OUTPUT}[0-9]*.std???")),
        }
        self._next_checkpoint = 0.0

    def _replacing(self, name: str) -> AbstractContextManager[IO[bytes]]:
        # An earlier result's vector or plot would pass for one of this result's.
        stale, self._stale = self._stale, set()
        return self._folder.replacing(name, stale)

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
        self._stale.discard(_VECTOR)

    def save_output(self, run_number: int, stream: Path) -> None:
        name = f"{_OUTPUT}{run_number}.{stream.name}"
        with stream.open("rb") as source, self._replacing(name) as file:
            shutil.copyfileobj(source, file)

    def save_trace(self, trace: Mapping[str, object]) -> None:
        with self._replacing(_TRACE) as file:
            file.write(json.dumps(trace, separators=(",", ":")).encode())

    def save_plots(self, result: Result) -> dict[str, bytes]:
        """Returns the images by title."""
        from hearsim.report.plots import images  # matplotlib is slow to import

        saved = {}
        ended = [run for run in result["runs"] if not stopped_early(run)]
        for name, title, image in images(ended) if ended else ():
            with self._replacing(name) as file:
                file.write(image)
            saved[title] = image
        return saved

    def save_page(self, result: Result, source: Source, plots: Mapping[str, bytes]) -> None:
        with self._replacing(_PAGE) as file:
            file.write(to_html(result, source, plots).encode(errors="replace"))
