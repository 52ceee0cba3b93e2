"""Running tasks side by side, within the cores and the memory at hand."""

import math
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event
from typing import Generic, TypeVar

from hearsim.errors import Stopped

Outcome = TypeVar("Outcome")

_SIGNAL_POLL_S = 0.2  # a signal that lands on a worker does not wake the main thread


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that this process may run on, or its container's quota if that is less."""
    cores = len(os.sched_getaffinity(0))
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # "max" is no quota
            text = " ".join((root / "sys/fs/cgroup" / name).read_text() for name in files)
            quota, period = map(int, text.split())
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores


@dataclass(frozen=True)
class Task(Generic[Outcome]):
    """`work` reports the fraction done, and raises Stopped soon after the event is set."""

    index: int
    memory_bytes: int
    work: Callable[[Callable[[float], None], Event], Outcome]
    stop: Event = field(default_factory=Event)


def run_tasks(
    tasks: Sequence[Task[Outcome]],
    jobs: int,
    memory_bytes: int | None,
    on_progress: Callable[[int, float], None],
    on_finish: Callable[[int, Outcome], None],
) -> None:
    """Start the tasks in order, `jobs` at a time. The callbacks run on the calling thread.

    A failure stops the later tasks and lets the earlier ones finish, so the error raised is the
    one that a serial run would raise. No task outlives this call.
    """
    waiting = deque(tasks)
    running: dict[Future[Outcome], Task[Outcome]] = {}
    failures: dict[int, BaseException] = {}
    updates: SimpleQueue[tuple[int, float] | Future[Outcome]] = SimpleQueue()

    def has_room(task: Task[Outcome]) -> bool:
        needed = task.memory_bytes + sum(other.memory_bytes for other in running.values())
        return not running or (len(running) < jobs and needed <= (memory_bytes or needed))

    def report(index: int, fraction: float) -> None:
        updates.put((index, fraction))

    def collect(future: Future[Outcome]) -> None:
        index = running[future].index
        if (error := future.exception()) is None:
            on_finish(index, future.result())
            on_progress(index, 1.0)
        elif not isinstance(error, Stopped):
            failures[index] = error
            waiting.clear()
            for task in running.values():
                if task.index > index:
                    task.stop.set()
        del running[future]

    # An engine dies with the thread that started it, so each worker waits for its own.
    with ThreadPoolExecutor(jobs) as workers:
        try:
            while waiting or running:
                while waiting and has_room(waiting[0]):
                    task = waiting.popleft()
                    on_progress(task.index, 0.0)
                    future = workers.submit(task.work, partial(report, task.index), task.stop)
                    running[future] = task
                    future.add_done_callback(updates.put)
                with suppress(Empty):
                    if isinstance(item := updates.get(timeout=_SIGNAL_POLL_S), Future):
                        collect(item)
                    else:
                        on_progress(*item)
        except BaseException as cause:
            for task in tasks:
                task.stop.set()
            notes: list[str] = []
            for future, task in running.items():
                if (error := future.exception()) is None:
                    on_finish(task.index, future.result())
                notes += getattr(error, "__notes__", [])
            if notes:
                cause.add_note(notes[0])
            raise
    if failures:
        raise failures[min(failures)]
