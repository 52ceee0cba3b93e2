"""The files that a simulation writes under `--out`."""

import json
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from hearsim._base.output_folder import OutputFolder
from hearsim.report.formats import to_csv, to_json
from hearsim.report.metrics import METRICS, SPLIT_FILE, STEPS_FILE
from hearsim.report.page import Source, to_html
from hearsim.sim.results import Result, RunResult, stopped_early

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
        self._path = path
        self.vector = path / _VECTOR
        self._stale: set[str] = set()
        self._next_checkpoint = 0.0

    def lock(self) -> AbstractContextManager[None]:
        return self._folder.lock()

    def start(self, reused: Sequence[RunResult], *, keep_vector: bool) -> None:
        """Call with the lock held. Warns if the earlier result has runs that are not `reused`."""
        outputs = (old.name for old in self._path.glob(f"{_OUTPUT}[0-9]*.std???"))
        self._stale = {*_OPTIONAL_FILES, *outputs} - ({_VECTOR} if keep_vector else set())
        if not self._holds_only(reused):
            self._folder.warn_of_replacing(self._folder.results_of("simulate"))
        self._folder.warn_of_keeping(self._folder.results_of_others("simulate"))

    def _holds_only(self, runs: Sequence[RunResult]) -> bool:
        def scenarios(of: Sequence[RunResult]) -> set[str]:
            return {json.dumps(run["scenario"], sort_keys=True) for run in of}

        try:
            earlier = json.loads((self._path / "result.json").read_bytes())
            return scenarios(earlier["runs"]) <= scenarios(runs)
        except (OSError, ValueError, LookupError, TypeError):
            return False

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
