"""PyTorch profiles, as a host that launches kernels and collectives onto streams.

A profile has the times at which things happened, and a replay needs the reasons. So the time in
which the host or a stream waited is taken out, and a dependency is put in its place. A dependency
that the recorded times contradict is never added.
"""

import re
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from hearsim._base.labels import printable
from hearsim.errors import InputError
from hearsim.traces.profile_calls import HOW_TO_RECORD, Calls, is_communication
from hearsim.traces.profile_events import Event, Profile, Thread, read_profile
from hearsim.traces.profile_gloo import GlooOperation, gloo_operations
from hearsim.traces.program import RankTrace
from hearsim.traces.streams import Communication, Computation, Streams

_PS_PER_NS = 1000
_CLOCK_ERROR_NS = 5_000
_LONGEST_LAUNCH_NS = 30_000  # a task that starts later than this was waiting for something
_SHORTEST_STALL_NS = 100_000
_FULL_QUEUE = 500  # unfinished tasks from which a slow launch is taken to have waited for room
_STEP_BOUNDARIES = ("ProfilerStep#", "Optimizer.step#")
_DEVICE_WAIT = re.compile(r"(cuda|hip|cu)(DeviceSynchronize|CtxSynchronize|Free$)")
_GUESSED_NOTE = (
    "Which stream waits for which collective was inferred from the order of the calls; "
    "a profile with enable_cuda_sync_events states it."
)
_NO_LAUNCHES_NOTE = (
    "The profile lacks the kernels' launches, so only their times showed what waits for what, "
    "and any waiting of the host counts as computation."
)

Step = tuple[int, int, Callable[[], None]]
"""A time, a precedence among steps at that time, and what happens then."""


def recognises(data: bytes) -> bool:
    is_json = re.match(rb"(\xef\xbb\xbf)?\s*\{", data)
    return bool(is_json) and (b'"schemaVersion"' in data[:200] or b'"traceEvents"' in data)


def _launch_times(launches: dict[Event, Event | None], by_end: list[Event]) -> dict[Event, int]:
    """Where the profile lacks a launch, a task that followed another at once was already queued."""
    times: dict[Event, int] = {}
    for task, call in launches.items():
        if call:  # one that copies may last until the copy has ended
            times[task] = min(
                call.begin_ns if "Memcpy" in call.name else call.end_ns, task.begin_ns
            )
            continue
        place = bisect_right(by_end, task.begin_ns, key=lambda each: each.end_ns)
        follows = place and task.begin_ns - by_end[place - 1].end_ns <= _LONGEST_LAUNCH_NS
        times[task] = times.get(by_end[place - 1] if follows else task, task.begin_ns)
    next_ns: dict[Thread, int] = {}
    for task in reversed(launches):  # a stream's tasks keep their order
        times[task] = next_ns[task.thread] = min(times[task], next_ns.get(task.thread, times[task]))
    return times


class _Replayer:
    """Walks through the host's events in the order of time. All its threads are one time line."""

    def __init__(self, profile: Profile, trace: RankTrace) -> None:
        self._profile, self._trace = profile, trace
        self._calls = Calls(profile, trace)
        self._streams = Streams()
        calls = {call.number("correlation"): call for call in profile.runtime_calls}
        calls.pop(None, None)
        self._call_by_correlation = calls
        self._launches = {task: calls.get(task.number("correlation")) for task in profile.tasks}
        self._stated = {each.number("correlation"): each for each in profile.synchronisations}
        self._by_end = sorted(profile.tasks, key=lambda task: task.end_ns)
        self._launch_ns = _launch_times(self._launches, self._by_end)
        self._numbers: dict[Event, int] = {}  # of the tasks launched so far
        self._launched: dict[Thread, list[tuple[int, Event]]] = defaultdict(list)  # by stream
        self._changed_streams: set[Thread] = set()  # since the host last waited for all
        self._last_task: dict[Thread, Event] = {}  # by host thread, without communication
        self._unawaited: deque[Event] = deque()  # communication, in the order of its launches
        self._waits_of_stream: dict[Thread, list[Event]] = defaultdict(list)  # for its next task
        self._open_waits: dict[Thread, int] = defaultdict(int)  # of a thread, for unknown events
        self._unawaited_gloo: deque[Event] = deque()
        self._communicates = False
        self._now_ns = 0

    def run(self) -> None:
        profile = self._profile
        launchers = {call.thread for call in self._launches.values() if call}
        calls = [call for call in profile.runtime_calls if call.thread in launchers]
        events = [*profile.operators, *calls, *profile.tasks]
        start_ns = self._now_ns = min(event.begin_ns for event in events)
        steps = [*self._wait_steps(calls), *self._gloo_steps()]
        steps += ((self._launch_ns[task], 1, partial(self._launch, task)) for task in profile.tasks)
        for time_ns, _, happen in sorted(steps, key=lambda step: step[:2]):
            self._reach(time_ns)
            happen()
        self._reach(max((each.end_ns for each in (*profile.operators, *calls)), default=start_ns))
        if self._calls.operators and not self._communicates and self._trace.world_size != 1:
            raise InputError(f"it calls collectives, and has no NCCL kernels; {HOW_TO_RECORD}")
        if profile.tasks and not launchers:
            self._trace.notes.append(_NO_LAUNCHES_NOTE)
        self._trace.recorded_ps = (max(event.end_ns for event in events) - start_ns) * _PS_PER_NS
        self._streams.write(self._trace)

    def _reach(self, time_ns: int) -> None:
        if time_ns > self._now_ns:
            self._streams.advance((time_ns - self._now_ns) * _PS_PER_NS)
            self._now_ns = time_ns

    def _wait_steps(self, calls: Iterable[Event]) -> Iterator[Step]:
        copies = {
            call: task
            for task, call in self._launches.items()
            if call
            and "Memcpy" in call.name
            and ("Async" not in call.name or "Pageable" in task.name)
        }
        has_stream_waits = False
        for call in calls:
            if "StreamWaitEvent" in call.name:
                has_stream_waits = True
                yield call.begin_ns, 0, partial(self._make_stream_wait, call)
            elif call in copies:
                yield call.begin_ns, 2, partial(self._block, call, [copies[call]])
            elif "Synchronize" in call.name or _DEVICE_WAIT.match(call.name):
                yield call.begin_ns, 2, partial(self._synchronise, call)
            elif call.end_ns - call.begin_ns >= _SHORTEST_STALL_NS:
                yield call.begin_ns, 2, partial(self._wait_for_room, call)
        for operator in self._profile.operators:
            if operator.name.startswith(_STEP_BOUNDARIES):
                yield operator.begin_ns, 0, partial(self._begin_step, operator)
            elif operator.text("Collective name") == "wait" and not has_stream_waits:
                yield operator.begin_ns, 0, partial(self._make_stream_wait, operator)

    def _ended_last(self, earliest_ns: int, latest_ns: int) -> list[Event]:
        """The launched task that ended last between these times, if there is one."""
        end = bisect_right(self._by_end, latest_ns + _CLOCK_ERROR_NS, key=lambda task: task.end_ns)
        tasks = reversed(self._by_end[max(end - 8, 0) : end])
        return [task for task in tasks if task in self._numbers and task.end_ns > earliest_ns][:1]

    def _stated_tasks(self, call: Event) -> list[Event] | None:
        """What the profile says that a call waits for; None if it does not say."""
        if not (stated := self._stated.get(call.number("correlation"))):
            return None
        stream, time_ns = stated.text("stream"), call.begin_ns
        if "wait_on_stream" in stated.arguments:
            record = self._call_by_correlation.get(
                stated.number("wait_on_cuda_event_record_corr_id")
            )
            if not record:
                return None
            stream, time_ns = stated.text("wait_on_stream"), record.begin_ns
        key = stated.thread[0], stream
        launched = self._launched[key]
        place = bisect_right(launched, time_ns, key=lambda each: each[0])
        # An event also follows what its stream has been told to wait for since its last task.
        inherited = self._waits_of_stream[key][-8:] if place == len(launched) else []
        return [*inherited, *(task for _, task in launched[max(place - 1, 0) : place])]

    def _make_stream_wait(self, call: Event) -> None:
        if (tasks := self._stated_tasks(call)) is not None:
            stated = self._stated[call.number("correlation")]
            self._waits_of_stream[stated.thread[0], stated.text("stream")] += tasks
        elif not self._calls.is_inside_launch(call):
            self._open_waits[call.thread] += 1

    def _begin_step(self, operator: Event) -> None:
        """Whatever had finished by then is needed by the optimiser, or by the next step."""
        if not self._stated:
            self._open_waits[operator.thread] += len(self._unawaited)
        while self._unawaited_gloo and self._unawaited_gloo[0].end_ns <= operator.begin_ns:
            self._await_gloo(self._unawaited_gloo.popleft())

    def _take_open_waits(self, thread: Thread, time_ns: int) -> Iterator[Event]:
        """A wait for an unknown event is taken to be for the oldest communication."""
        for _ in range(self._open_waits.pop(thread, 0)):
            if not self._unawaited or self._unawaited[0].end_ns > time_ns + _CLOCK_ERROR_NS:
                return
            self._trace.notes.append(_GUESSED_NOTE)
            yield self._unawaited.popleft()

    def _dependencies(self, task: Event, thread: Thread | None) -> list[Event]:
        after = self._waits_of_stream.pop(task.thread, [])
        if thread:
            current = self._last_task.get(thread)
            is_in_line = current is not None and current.thread == task.thread
            if is_in_line or not is_communication(task):
                after += self._take_open_waits(thread, task.begin_ns)
            elif current and not self._stated:
                after += [current, *self._take_open_waits(thread, task.begin_ns)]
            if not is_communication(task):
                self._last_task[thread] = task
            elif not is_in_line:
                self._unawaited.append(task)
        return [each for each in after if each.end_ns <= task.begin_ns + _CLOCK_ERROR_NS]

    def _launch(self, task: Event) -> None:
        call, launched = self._launches[task], self._launched[task.thread]
        after = self._dependencies(task, call.thread if call else None)
        earlier = [*after, *(previous for _, previous in launched[-1:])]
        ready_ns = max([self._launch_ns[task], *(each.end_ns for each in earlier)])
        if task.begin_ns - ready_ns > _LONGEST_LAUNCH_NS:
            after += self._ended_last(ready_ns, task.begin_ns)
            ready_ns = max([ready_ns, *(each.end_ns for each in after)])
        work: Computation | list[Communication]
        if is_communication(task):
            work = self._calls.of_kernel(task, call)
            self._communicates = True
        else:
            time_ps = max(task.end_ns - ready_ns, 0) * _PS_PER_NS
            work = Computation(f"GPU stream {printable(task.thread[1][:20])}", time_ps)
        numbers = [self._numbers[each] for each in after]
        self._numbers[task] = self._streams.launch(work, task.thread, numbers)
        launched.append((self._launch_ns[task], task))
        self._changed_streams.add(task.thread)

    def _block(self, call: Event, tasks: Iterable[Event]) -> None:
        """The part of the call that lay before the end of the tasks is no work of the host."""
        ended = [
            t for t in tasks if t in self._numbers and t.end_ns <= call.end_ns + _CLOCK_ERROR_NS
        ]
        self._streams.wait(self._numbers[task] for task in ended)
        self._now_ns = max([self._now_ns, *(min(task.end_ns, call.end_ns) for task in ended)])

    def _synchronise(self, call: Event) -> None:
        if _DEVICE_WAIT.match(call.name):
            tasks = [self._launched[stream][-1][1] for stream in self._changed_streams]
            self._changed_streams = {task.thread for task in tasks if task.end_ns > call.end_ns}
        elif (stated := self._stated_tasks(call)) is not None:
            tasks = stated
        else:
            tasks = self._ended_last(call.begin_ns, call.end_ns)
            if "Stream" in call.name:
                tasks += self._take_open_waits(call.thread, call.end_ns)
                if current := self._last_task.get(call.thread):
                    tasks.append(self._launched[current.thread][-1][1])
        self._block(call, tasks)

    def _wait_for_room(self, call: Event) -> None:
        finished = bisect_right(self._by_end, call.begin_ns, key=lambda task: task.end_ns)
        if len(self._numbers) - finished >= _FULL_QUEUE:
            self._block(call, self._ended_last(call.begin_ns, call.end_ns))

    def _gloo_steps(self) -> Iterator[Step]:
        for operation in gloo_operations(self._profile, self._calls):
            self._communicates = True
            yield operation.asked_ns, 1, partial(self._start_gloo, operation)
            if operation.awaited_ns is not None:
                yield operation.awaited_ns, 2, partial(self._await_gloo, operation.work)

    def _start_gloo(self, operation: GlooOperation) -> None:
        self._numbers[operation.work] = self._streams.launch([operation.communication], None)
        if operation.awaited_ns is None:
            self._unawaited_gloo.append(operation.work)

    def _await_gloo(self, work: Event) -> None:
        self._block(work, [work])


def read(data: bytes) -> list[RankTrace]:
    profile = read_profile(data)
    rank, size = (profile.distributed.get(key) for key in ("rank", "world_size"))
    trace = RankTrace(
        *(each if isinstance(each, int) and each >= 0 else None for each in (rank, size))
    )
    _Replayer(profile, trace).run()
    return [trace]
