"""Progress on stderr: a bar on a terminal, and otherwise a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Event, Thread

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from hearsim.report.tables import printable

Clock = Callable[[], float]
"""Returns seconds."""

_FIRST_ESTIMATE_S = 2
_FIRST_LINE_S = 10
_LONGEST_SILENCE_S = 600
_POLL_S = 0.5


@contextmanager
def labelled_bar() -> Iterator[Callable[[str, float], None]]:
    """Takes a label and the fraction done. It is drawn only on a terminal and erased at the end."""
    console = Console(stderr=True)
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("", total=1)
        yield lambda label, fraction: bar.update(task, completed=fraction, description=label)


def _rough(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


class Tracker:
    """How far the runs have got, and how long the rest should take at the pace so far.

    `work` has each run's share, in any unit. `started_s` is when the command started, by `clock`.
    """

    def __init__(
        self,
        names: Sequence[str],
        work: Sequence[float],
        started_s: float,
        clock: Clock = time.monotonic,
    ) -> None:
        self._names, self._work, self._clock = names, work, clock
        self._total_work, self._work_done = sum(work), 0.0
        self._fractions = [0.0] * len(names)
        self._current = 0  # the first run that has not finished, or else the last
        self._started_s, self._runs_started_s = started_s, clock()
        self._next_line_s: float = _FIRST_LINE_S

    def update(self, index: int, fraction: float) -> None:
        fraction = max(fraction, self._fractions[index])  # an engine may revise its estimate
        self._work_done += (fraction - self._fractions[index]) * self._work[index]
        self._fractions[index] = fraction
        while self._fractions[self._current] >= 1 and self._current + 1 < len(self._names):
            self._current += 1

    @property
    def fraction(self) -> float:
        return min(self._work_done / self._total_work, 1) if self._total_work else 1

    def _time_left(self) -> str | None:
        elapsed_s, done = self._clock() - self._runs_started_s, self.fraction
        if done <= 0 or elapsed_s < _FIRST_ESTIMATE_S:
            return None
        return f"about {_rough(elapsed_s * (1 - done) / done)} left"

    def _place(self) -> str:
        return f"{self._current + 1:,} of {len(self._names):,}"

    def label(self) -> str:
        """For the bar. The name comes last, where a narrow terminal cuts it."""
        if self._fractions[self._current] >= 1:
            return f"Run {self._place()} done"
        state = ", ".join(filter(None, (f"Run {self._place()}", self._time_left())))
        name = printable(self._names[self._current])
        return f"{state}: {name}" if name else state

    def due_line(self) -> str | None:
        """A line for a log, each time that the command's age has doubled."""
        age_s = self._clock() - self._started_s
        if age_s < self._next_line_s or self._fractions[self._current] >= 1:
            return None
        self._next_line_s = age_s + min(age_s, _LONGEST_SILENCE_S)
        state = f"run {self._place()}, {int(100 * self.fraction)}% done after {_rough(age_s)}"
        return f"hear: {state}; {self._time_left() or 'no estimate yet'}"


@contextmanager
def _polling(poll: Callable[[], None]) -> Iterator[None]:
    """Poll from a thread, because an engine can be silent for long."""
    stop = Event()

    def loop() -> None:
        poll()
        while not stop.wait(_POLL_S):
            poll()

    thread = Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def showing(tracker: Tracker) -> Iterator[None]:
    """Show the tracker's state on stderr while the block runs."""

    def print_due_line() -> None:
        if (line := tracker.due_line()) and sys.stderr:
            with suppress(OSError):  # a full log must not end the run
                print(line, file=sys.stderr, flush=True)

    if Console(stderr=True).is_interactive:
        with labelled_bar() as show, _polling(lambda: show(tracker.label(), tracker.fraction)):
            yield
    else:
        with _polling(print_due_line):
            yield
