"""HEAR_RECORD: one rank's calls and the time between them, in the shim's format."""

import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import torch

from hearsim import _native
from hearsim.torch.notices import say, write_whole
from hearsim.torch.threads import Outcome


class Line(NamedTuple):
    """An operation as docs/recording.md lists them, less the communicator after its name."""

    name: str
    arguments: Sequence[object] = ()
    messages: int = 1


def blocks_line(call: str, sent: Mapping[int, int], received: Mapping[int, int]) -> Line:
    """A collective as one message for each block. Both map peers to bytes."""
    blocks = [
        f"{direction} {peer} 0 {size_bytes}"
        for direction, sizes in (("to", sent), ("from", received))
        for peer, size_bytes in sizes.items()
        if size_bytes > 0
    ]
    return Line("blocks", [call, *blocks], len(blocks))


def write_job_file(record_path: bytes, job: str, hosts: Sequence[str]) -> bytes:
    """`hosts` names each rank's. Returns the folder for the ranks' files, or nothing."""
    path = Path(os.fsdecode(record_path))
    folder = _native.recording_folder(os.fsencode(path.absolute()), job)
    numbers = {host: number for number, host in enumerate(hosts)}
    text, keeps_placement = _native.job_file_text([numbers[host] for host in hosts], folder)
    if not write_whole(path, text):
        say(f"HEAR_RECORD: cannot write {path}")
        return b""
    if not keeps_placement:
        say(
            f"HEAR_RECORD: the ranks are not dealt evenly to the hosts, so {path} gives each "
            "rank a host of its own"
        )
    return folder


class Recorder:
    """Time counts as computation while no thread of the program starts a call or waits for one."""

    def __init__(self, folder: bytes, job: str, rank: int, ranks: int) -> None:
        self._lock = threading.RLock()
        self._journal = _native.Journal()
        self._journal.open(folder, job, rank, ranks)
        self._communicators = 0
        self._threads_inside = 0
        # Calls whose futures the program has taken. It can wait for those without our knowing.
        self._awaited_unseen: list[Operation] = []
        self._awaited_since_backward: list[Operation] = []
        self._began_ns = self._idle_since_ns = time.monotonic_ns()
        self._warn()

    def add_communicator(self, name: str, members: list[int]) -> int:
        with self._lock:
            self._journal.describe(f"communicator {name} 0 {_native.rank_list(members)}")
            self._communicators += 1
            return self._communicators - 1

    def start(self, communicator: int, lines: Sequence[Line]) -> "Operation":
        with self.inside(), self._lock:
            # The program has gone on, so it was not waiting for these.
            self._awaited_unseen += self._awaited_since_backward
            self._awaited_since_backward.clear()
            numbers = [
                self._journal.start(" ".join(map(str, (name, communicator, *arguments))), messages)
                for name, arguments, messages in lines
            ]
        # A full journal gives the number 0.
        return Operation(self, [number for number in numbers if number > 0])

    def note_wait(self, operation: "Operation") -> None:
        with self._lock:
            if match := operation.take_match():
                self._journal.describe(match)
            for number in operation.numbers:
                self._journal.wait(number)

    def note_future(self, operation: "Operation") -> None:
        """DDP waits for its futures when the backward pass ends, so the time from then until
        theirs is no computation. Any other counts as awaited at the first call after its end."""

        def at_end_of_backward() -> None:
            with self.inside(), self._lock:
                self._awaited_since_backward.append(operation)

        if torch._C._current_graph_task_id() != -1:
            torch.autograd.Variable._execution_engine.queue_callback(at_end_of_backward)
            return
        with self._lock:
            self._awaited_unseen.append(operation)

    def finish(self) -> None:
        with self.inside(), self._lock:
            self._journal.finish()

    @contextmanager
    def inside(self) -> Iterator[None]:
        with self._lock:
            for ended_ns in self._note_waits_for_ended(self._awaited_since_backward):
                self._idle_since_ns = max(self._idle_since_ns, ended_ns)
            if self._threads_inside == 0:
                now_ns = time.monotonic_ns()
                self._journal.computed(now_ns - self._idle_since_ns, now_ns - self._began_ns)
            else:
                self._journal.omit_concurrent()
            self._threads_inside += 1
            self._note_waits_for_ended(self._awaited_unseen)
        try:
            yield
        finally:
            with self._lock:
                self._journal.write_if_due()
                self._warn()
                self._threads_inside -= 1
                self._idle_since_ns = time.monotonic_ns()

    def _note_waits_for_ended(self, operations: list["Operation"]) -> list[int]:
        """Takes them out of the list, and returns when they ended."""
        ended = [(each, at_ns) for each in operations if (at_ns := each.ended_ns) is not None]
        for operation, _ in ended:
            operations.remove(operation)
            self.note_wait(operation)
        return [at_ns for _, at_ns in ended]

    def _warn(self) -> None:
        if warning := self._journal.take_warning():
            say(f"HEAR_RECORD: {os.fsdecode(warning)}")


class Operation:
    """One call in a recording."""

    def __init__(self, recorder: Recorder, numbers: list[int]) -> None:
        self._recorder, self.numbers = recorder, numbers
        self._expected: tuple[int, int] | None = None
        self.ended_ns: int | None = None
        self.outcome = Outcome()  # the call's Work takes this for its own
        self.outcome.add_done_callback(self._note_end)

    def _note_end(self, _: Outcome) -> None:
        self.ended_ns = time.monotonic_ns()

    def expects(self, tag: int, size_bytes: int) -> None:
        """Marks this operation as a receive of that tag and size."""
        self._expected = tag, size_bytes

    def take_match(self) -> str | None:
        """The line that says which message a receive matched. Later calls return None."""
        if not (self._expected and self.numbers) or self.outcome.exception():
            return None
        (tag, size_bytes), self._expected = self._expected, None
        return f"matched {self.numbers[0]} {self.outcome.result()} {tag} {size_bytes}"

    @contextmanager
    def awaiting(self) -> Iterator[None]:
        with self._recorder.inside():
            yield
            self._recorder.note_wait(self)

    def note_future(self) -> None:
        self._recorder.note_future(self)
