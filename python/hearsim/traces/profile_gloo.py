"""Gloo's operations in a PyTorch profile. Gloo's own threads run them, and waits leave no event."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from hearsim.traces.profile_calls import Calls, elements_of
from hearsim.traces.profile_events import Event, Nesting, Profile
from hearsim.traces.streams import Communication
from hearsim.traces.torch_names import kind_of

_MOST_OVERTAKING = 8  # calls that gloo's threads may begin out of their order
_SHORTEST_WAIT_NS = 100_000  # a shorter pause between operators is the interpreter's work


class GlooOperation(NamedTuple):
    work: Event
    communication: Communication
    asked_ns: int
    awaited_ns: int | None  # when the host began to wait; None if it was busy until the end


def _callers(works: Sequence[Event], operators: Iterable[Event]) -> Iterator[Event | None]:
    """For each of gloo's operations, its caller: the oldest operator of that size and kind."""
    sizes = {each: list(map(elements_of, each.items("Input Dims")[:2])) for each in operators}
    asked = deque(sizes)
    for work in works:
        size, kind = sum(map(elements_of, work.items("Input Dims")[:1])), kind_of(work.name)
        begun = [call for call in islice(asked, _MOST_OVERTAKING) if call.begin_ns <= work.begin_ns]
        mismatches = [(size not in sizes[call], kind_of(call.name) != kind) for call in begun]
        if caller := begun[mismatches.index(min(mismatches))] if begun else None:
            asked.remove(caller)
        yield caller


def gloo_operations(profile: Profile, calls: Calls) -> Iterator[GlooOperation]:
    """The host waited for an operation if it had nothing else to do when that ended."""
    works = [each for each in profile.operators if each.name.startswith("gloo:")]
    if not works:
        return
    callers = list(_callers(works, calls.without_kernels()))
    workers = {work.thread for work in works} - {call.thread for call in callers if call}
    own = [
        each
        for each in profile.operators
        if each.thread not in workers and not each.name.startswith("gloo:")
    ]
    computing = Nesting(each for each in own if each.name.startswith("aten::"))
    begins = [each.begin_ns for each in own]
    marks = sorted([*begins, *(each.end_ns for each in own)])
    for work, call in zip(works, callers, strict=True):
        asked = call or work
        place = bisect_left(marks, work.end_ns)
        idle_from_ns = max([asked.begin_ns, *marks[max(place - 1, 0) : place]])
        went_on = bisect_left(begins, asked.end_ns) < bisect_left(begins, work.end_ns)
        paused = work.end_ns - idle_from_ns >= _SHORTEST_WAIT_NS
        is_busy = any(computing.around(asked.thread, work.end_ns - 1))
        awaited_ns = idle_from_ns if not is_busy and (paused or not went_on) else None
        yield GlooOperation(work, calls.from_shapes(work, call), asked.begin_ns, awaited_ns)
