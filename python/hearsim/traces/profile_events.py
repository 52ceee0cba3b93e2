"""The events of a PyTorch profile: Chrome's trace format, as Kineto writes it."""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from hearsim.errors import InputError

Thread = tuple[str, str]
"""A process and its thread, or a device and its stream."""

_OPERATORS = ("cpu_op", "operator", "user_annotation")
_TASKS = ("kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset")
_USED_ARGUMENTS = ("correlation", "stream", "wait_on_stream", "wait_on_cuda_event_record_corr_id")
_ABOUT_COMMUNICATION = re.compile(r"(void )?[nr]ccl|msccl|gloo:|c10d::|record_param_comms")
_MOST_US = 2**62
_MOST_NESTING = 8
MAX_STREAMS = 1024


@dataclass(slots=True, eq=False)
class Event:
    category: str
    name: str
    thread: Thread
    begin_ns: int
    end_ns: int
    arguments: dict[str, Any]

    def number(self, key: str) -> int | None:
        value = self.arguments.get(key)
        return value if isinstance(value, int) else None

    def text(self, key: str) -> str:
        value = self.arguments.get(key)
        return str(value) if isinstance(value, str | int) else ""

    def items(self, key: str) -> list[Any]:
        value = self.arguments.get(key)
        return value if isinstance(value, list) else []


@dataclass
class Profile:
    """Each list is in the order of beginnings."""

    distributed: dict[str, Any]
    operators: list[Event] = field(default_factory=list)  # and annotations
    runtime_calls: list[Event] = field(default_factory=list)  # to CUDA, HIP or the like
    tasks: list[Event] = field(default_factory=list)  # on a GPU
    synchronisations: list[Event] = field(default_factory=list)  # what a runtime call waits for


class Nesting:
    """Finds those of some events that enclose a moment of a thread."""

    def __init__(self, events: Iterable[Event]) -> None:
        self._events: dict[Thread, list[Event]] = defaultdict(list)
        self._outer: dict[Event, Event | None] = {}
        open_events: dict[Thread, list[Event]] = defaultdict(list)
        for event in events:
            stack = open_events[event.thread]
            while stack and stack[-1].end_ns < event.end_ns:
                stack.pop()
            self._outer[event] = stack[-1] if stack else None
            stack.append(event)
            self._events[event.thread].append(event)

    def around(self, thread: Thread, time_ns: int) -> Iterator[Event]:
        """From the innermost outwards."""
        events = self._events.get(thread, [])
        place = bisect_right(events, time_ns, key=lambda event: event.begin_ns)
        event = events[place - 1] if place else None
        for _ in range(_MOST_NESTING):
            if event is None:
                return
            if event.end_ns >= time_ns:
                yield event
            event = self._outer[event]


def _nanoseconds(microseconds: object) -> int:
    if not isinstance(microseconds, int | float) or not abs(microseconds) < _MOST_US:
        raise InputError("this profile is damaged: one of its events has no valid ts or dur")
    return round(microseconds * 1000)


def _as_event(table: dict[str, Any]) -> object:
    """Keeps only what is needed of each event, as soon as it has been parsed."""
    if "ph" not in table:
        return table
    if table["ph"] != "X":
        return None
    name, arguments = str(table.get("name", "")), table.get("args")
    if not isinstance(arguments, dict):
        arguments = {}
    if not _ABOUT_COMMUNICATION.match(name):
        arguments = {key: arguments[key] for key in _USED_ARGUMENTS if key in arguments}
    begin_ns = _nanoseconds(table.get("ts"))
    end_ns = begin_ns + max(_nanoseconds(table.get("dur")), 0)
    thread = str(table.get("pid")), str(table.get("tid"))
    return Event(str(table.get("cat")).lower(), name, thread, begin_ns, end_ns, arguments)


def read_profile(data: bytes) -> Profile:
    try:
        tables = json.loads(
            data.decode("utf-8-sig", errors="replace"), object_hook=_as_event, strict=False
        )
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        where = f" at line {error.lineno:,}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"this profile is cut off or damaged{where}; export it again") from None
    if not isinstance(tables, dict) or not isinstance(tables.get("traceEvents"), list):
        raise InputError("this is no PyTorch profile: it has no list of traceEvents")
    distributed = tables.get("distributedInfo")
    profile = Profile(distributed if isinstance(distributed, dict) else {})
    events = (event for event in tables["traceEvents"] if isinstance(event, Event))
    for event in sorted(events, key=lambda event: (event.begin_ns, -event.end_ns)):
        if event.category in _OPERATORS:
            profile.operators.append(event)
        elif event.category in _TASKS:
            profile.tasks.append(event)
        elif event.category.endswith(("runtime", "_driver")):
            profile.runtime_calls.append(event)
        elif event.category == "cuda_sync":
            profile.synchronisations.append(event)
    if not (profile.operators or profile.tasks):
        raise InputError("this is no PyTorch profile: it has neither operators nor kernels")
    if len({task.thread for task in profile.tasks}) > MAX_STREAMS:
        raise InputError(f"it has over {MAX_STREAMS:,} streams; name the profile of a single rank")
    return profile
