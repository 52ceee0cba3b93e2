"""A host thread that launches tasks onto streams, as a rank's program.

The host's time line is the program's blocking part, and tasks do not block. Kernels that follow
one another on a stream become one computation where that changes no time, so that a training step
has tens of operations and not thousands.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hearsim.traces.program import RankTrace

HOST = "CPU"


class Computation(NamedTuple):
    name: str
    time_ps: int
    processor: int = 0


class Communication(NamedTuple):
    kind: str  # one of COLLECTIVES, or barrier, send or receive
    communicator: int
    size_bytes: int = 0
    dtype: str | None = None
    member: int = 0  # the root or the partner
    tag: int = 0


class Position(NamedTuple):
    """A point on the host's time line."""

    waits: int = 0  # how often the host has waited before this point
    busy_ps: int = 0  # since the start, without those waits


@dataclass(slots=True)
class _Task:
    work: Computation | Sequence[Communication]  # several communications run concurrently
    launch: Position
    previous: int | None  # on its stream
    after: set[int]  # of other streams
    is_awaited: bool = False  # by more than the next task of its stream


@dataclass(slots=True)
class _MergedTasks:
    """Consecutive tasks of a stream that become one operation.

    The operation starts late enough that none of its tasks runs before the host has launched it.
    """

    first: int
    last: int
    launch: Position
    time_ps: int


class Streams:
    def __init__(self) -> None:
        self.now = Position()
        self._tasks: list[_Task] = []
        self._stream_of: list[Hashable] = []
        self._last: dict[Hashable, int] = {}
        self._waits: list[tuple[Position, set[int]]] = []

    def advance(self, time_ps: int) -> None:
        self.now = Position(self.now.waits, self.now.busy_ps + time_ps)

    def wait(self, tasks: Iterable[int]) -> None:
        """The host goes on once these have finished."""
        if awaited := self._latest(tasks):
            self._waits.append((self.now, awaited))
            self.now = Position(self.now.waits + 1, self.now.busy_ps)

    def launch(
        self,
        work: Computation | Sequence[Communication],
        stream: Hashable | None,
        after: Iterable[int] = (),
        at: Position | None = None,
    ) -> int:
        """Returns the task's number. One without a stream waits only for `after`."""
        number = len(self._tasks)
        previous = self._last.get(stream)
        others = self._latest(t for t in after if stream is None or self._stream_of[t] != stream)
        earlier = others if previous is None else (*others, previous)
        launch = max([at or self.now, *(self._tasks[task].launch for task in earlier)])
        self._tasks.append(_Task(work, launch, previous, others))
        self._stream_of.append(stream)
        if stream is not None:
            self._last[stream] = number
        return number

    def _latest(self, tasks: Iterable[int]) -> set[int]:
        """The last of these tasks on each stream, which ends after the rest. Marks it awaited."""
        latest = {
            (task,) if self._stream_of[task] is None else (None, self._stream_of[task]): task
            for task in sorted(tasks)
        }
        for task in latest.values():
            self._tasks[task].is_awaited = True
        return set(latest.values())

    def _merged_tasks(self) -> Iterable[_MergedTasks]:
        runs: dict[int, _MergedTasks] = {}  # by their last task
        for number, task in enumerate(self._tasks):
            time_ps = task.work.time_ps if isinstance(task.work, Computation) else 0
            if task.previous is None or not self._continues(task, self._tasks[task.previous]):
                runs[number] = _MergedTasks(number, number, task.launch, time_ps)
                continue
            run = runs[number] = runs.pop(task.previous)
            needed = Position(task.launch.waits, task.launch.busy_ps - run.time_ps)
            run.last, run.launch, run.time_ps = (
                number,
                max(run.launch, needed),
                run.time_ps + time_ps,
            )
        return runs.values()

    @staticmethod
    def _continues(task: _Task, previous: _Task) -> bool:
        return (
            isinstance(task.work, Computation)
            and isinstance(previous.work, Computation)
            and task.launch.waits == previous.launch.waits
            and not (task.after or previous.is_awaited)
        )

    def write(self, trace: RankTrace) -> None:
        operations: dict[int, list[int]] = {}  # by the last task of a run
        busy_ps = 0

        def reach(position: Position) -> None:
            nonlocal busy_ps
            if position.busy_ps > busy_ps:
                trace.compute(position.busy_ps - busy_ps, name=HOST)
                busy_ps = position.busy_ps

        def operations_of(tasks: Iterable[int | None]) -> list[int]:
            return sorted(each for task in tasks if task is not None for each in operations[task])

        runs = sorted(self._merged_tasks(), key=lambda run: (run.launch, run.first), reverse=True)
        for position, awaited in [*self._waits, (self.now, set())]:
            while runs and runs[-1].launch <= position:
                run = runs.pop()
                reach(run.launch)
                task = self._tasks[run.first]
                after = operations_of([*task.after, task.previous])
                if isinstance(work := task.work, Computation):
                    operations[run.last] = [
                        _compute(trace, work._replace(time_ps=run.time_ps), after)
                    ]
                else:
                    operations[run.last] = _communicate(trace, work, after)
            reach(position)
            if awaited:
                trace.wait(operations_of(awaited))


def _compute(trace: RankTrace, work: Computation, after: Sequence[int]) -> int:
    name, time_ps, processor = work
    return trace.compute(time_ps, name=name, processor=processor, blocks=False, after=after)


def _communicate(
    trace: RankTrace, calls: Sequence[Communication], after: Sequence[int]
) -> list[int]:
    """Returns the operations to wait for. Joins keep their number small."""
    if len(calls) > 1 and len(after) > 1:
        after = [trace.wait(after, name="join", blocks=False)]
    made = [_add_call(trace, call, after) for call in calls]
    return made if 0 < len(made) <= 2 else [trace.wait(made or after, name="join", blocks=False)]


def _add_call(trace: RankTrace, call: Communication, after: Sequence[int]) -> int:
    kind, communicator, size_bytes, dtype, member, tag = call
    if kind == "barrier":
        return trace.barrier(communicator, blocks=False, after=after)
    if kind == "send":
        return trace.send(communicator, member, tag, size_bytes, blocks=False, after=after)
    if kind == "receive":
        return trace.receive(communicator, member, tag, blocks=False, after=after)
    op = "lor" if dtype == "bool" else None  # which is what a sum of booleans means to PyTorch
    return trace.collective(
        kind, communicator, size_bytes, dtype=dtype, op=op, root=member, blocks=False, after=after
    )
