"""The threads on which a group's calls run while the program goes on."""

import os
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue
from typing import TypeAlias

Task: TypeAlias = Callable[[], None]
Outcome: TypeAlias = Future[int | None]
"""How a call has ended: with None, with the sender's rank if it is a receive, or with an error."""


@contextmanager
def preempting_no_thread() -> Iterator[None]:
    """Keeps this thread, and those that it starts, from preempting another when they wake.

    Gloo's network thread otherwise preempts the thread that holds a connection's lock, and then
    spins on that lock for the rest of its time slice.
    """
    with ExitStack() as restoring:
        with suppress(OSError):  # a sandbox may forbid it, which costs only speed
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                restoring.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


class Threads:
    """Runs the tasks of one queue in order, and different queues side by side.

    Gloo can wait for only one transfer at a time, so each queue that has work takes a thread. They
    are daemons, or a receive that nobody answers would keep the process from ending.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queues: dict[Hashable, deque[Task]] = {}  # those that have work
        self._idle: list[SimpleQueue[Hashable | None]] = []  # each one's inbox
        self._is_stopped = False

    def submit(self, queue: Hashable, task: Task) -> None:
        """`task` must not raise."""
        with self._changed:
            if queue in self._queues:
                self._queues[queue].append(task)
                return
            if self._idle:
                inbox = self._idle.pop()
            else:
                inbox = SimpleQueue()
                threading.Thread(target=self._serve, args=[inbox], name="hear", daemon=True).start()
            self._queues[queue] = deque([task])
            inbox.put(queue)

    def wait_for(self, queue: Hashable, timeout_s: float | None) -> bool:
        """Whether the queue has run empty in time."""
        with self._changed:
            return self._changed.wait_for(lambda: queue not in self._queues, timeout_s)

    def stop(self, timeout_s: float) -> None:
        """Ends the threads, and gives the busy ones this long to finish."""
        with self._changed:
            self._is_stopped = True
            while self._idle:
                self._idle.pop().put(None)
            self._changed.wait_for(lambda: not self._queues, timeout_s)

    @preempting_no_thread()
    def _serve(self, inbox: SimpleQueue[Hashable | None]) -> None:
        while (queue := inbox.get()) is not None:
            while task := self._next_task(queue, inbox):
                task()
                del task  # it holds tensors

    def _next_task(self, queue: Hashable, inbox: SimpleQueue[Hashable | None]) -> Task | None:
        with self._changed:
            if self._queues[queue]:
                return self._queues[queue].popleft()
            del self._queues[queue]
            if self._is_stopped:
                inbox.put(None)
            else:
                self._idle.append(inbox)
            self._changed.notify_all()
            return None
