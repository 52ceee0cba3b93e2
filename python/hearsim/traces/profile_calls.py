"""What the communication in a PyTorch profile was: its kind, size, type, group and partner.

NCCL's kernels and the `record_param_comms` operators carry all that. Older profiles, and gloo's,
have only annotations such as `nccl:all_reduce`, with the tensors' shapes.
"""

import re
from collections import defaultdict, deque
from typing import Any

from hearsim import _native
from hearsim._base.labels import printable
from hearsim.errors import InputError
from hearsim.traces.profile_events import Event, Nesting, Profile, Thread
from hearsim.traces.program import MAX_RANKS, WORLD, Members, RankTrace, as_members
from hearsim.traces.streams import Communication
from hearsim.traces.torch_names import STAND_IN_NOTE, STAND_INS, dtype_of, kind_of

_RECORD, _NAME, _ELEMENTS = "record_param_comms", "Collective name", "In msg nelems"
_COMMUNICATION_KERNEL = re.compile(r"(void )?(nccl|rccl|msccl)")
_MESSAGES = ("send", "receive")
_ROOT_ARGUMENTS = {"c10d::broadcast_": 2, "c10d::reduce_": 3}
_PARTNER_ARGUMENT, _TAG_ARGUMENT = 2, 3  # of c10d::send and c10d::recv_
HOW_TO_RECORD = (
    "record it with PyTorch 2.3 or later and torch.profiler.profile(record_shapes=True), "
    "with the CPU and CUDA activities"
)


def is_communication(kernel: Event) -> bool:
    return bool(_COMMUNICATION_KERNEL.match(kernel.name))


def _missing(event: Event, what: str) -> InputError:
    name = printable(event.name.partition("(")[0][:60])
    return InputError(f"the profile does not give the {what} of {name}; {HOW_TO_RECORD}")


def elements_of(shape: object) -> int:
    """The number of elements in a tensor of this shape, or in a list of such tensors."""
    if not isinstance(shape, list):
        return 0
    if shape and isinstance(shape[0], list):
        return sum(elements_of(each) for each in shape if isinstance(each, list) and _is_flat(each))
    elements = 1
    for length in shape:
        elements = min(elements * length, 2**62) if isinstance(length, int) and length > 0 else 0
    return elements


def _is_flat(shape: list[Any]) -> bool:
    return not (shape and isinstance(shape[0], list))


def _argument(call: Event | None, place: int) -> int | None:
    values = call.items("Concrete Inputs")[place : place + 1] if call else []
    return int(values[0]) if values and re.fullmatch("[0-9]{1,10}", str(values[0])) else None


def _listed_ranks(listing: object, size: int | None) -> Members | None:
    """A long list is shortened, as in "[0, 8, 16, ..., 504]"; it then needs equal distances."""
    shown, dots, ending = str(listing).partition("...")
    first, last = ([int(word) for word in re.findall("[0-9]{1,9}", t)] for t in (shown, ending))
    if not dots:
        return as_members(first) if first and len(first) == (size or len(first)) else None
    if len(first) < 2 or first[1] <= first[0] or not size or not len(first) <= size <= MAX_RANKS:
        return None
    ranks = range(first[0], first[0] + size * (first[1] - first[0]), first[1] - first[0])
    is_regular = list(ranks[: len(first)]) == first and last in ([], [ranks[-1]])
    return as_members(ranks) if is_regular else None


class Calls:
    """Describes each of a profile's kernels and gloo operations that communicates."""

    def __init__(self, profile: Profile, trace: RankTrace) -> None:
        self._trace = trace
        listed = profile.distributed.get("pg_config")
        groups = [g for g in listed if isinstance(g, dict)] if isinstance(listed, list) else []
        self._configured = {
            str(g.get("pg_name")): _listed_ranks(g.get("ranks"), None) for g in groups
        }
        self._has_subgroups = any(g.get("pg_size") not in (trace.world_size, 1) for g in groups)
        prefixes = ("nccl:", "c10d::", _RECORD)
        self.operators = [each for each in profile.operators if each.name.startswith(prefixes)]
        self._nesting = Nesting(self.operators)
        self._groups: dict[tuple[str, str], tuple[int, Members]] = {}
        self._described: set[Event] = set()
        self._unnamed_streams: set[Thread] = set()
        launched = {call.number("correlation") for call in profile.runtime_calls} - {None}
        self._first_kernel_ns: dict[Thread, int] = defaultdict(int)  # of those with a launch
        for task in reversed(profile.tasks):
            if task.number("correlation") in launched:
                self._first_kernel_ns[task.thread] = task.begin_ns
        # PyTorch gives a batch of messages one kernel, after the operators of them all.
        self._messages: dict[Thread, deque[Event]] = defaultdict(deque)
        for operator in self.operators:
            if kind_of(operator.text(_NAME)) in _MESSAGES:
                self._messages[operator.thread].append(operator)

    def is_inside_launch(self, call: Event) -> bool:
        """Whether a runtime call is part of starting some communication."""
        around = self._nesting.around(call.thread, call.begin_ns)
        return next((each.text(_NAME) != "wait" for each in around), False)

    def of_kernel(self, kernel: Event, launch: Event | None) -> list[Communication]:
        """Empty for a further kernel of a call that has been described."""
        around = list(self._nesting.around(launch.thread, launch.begin_ns)) if launch else []
        call = next((each for each in around if each.name.startswith("c10d::")), None)
        if launch and (batch := self._messages_before(launch)):
            self._described.update(batch)
            return [self._from_record(record, None) for record in batch]
        records = [each for each in (*around, kernel) if kind_of(each.text(_NAME))]
        annotations = [each for each in around if each.name.startswith("nccl:")]
        if not (source := next(iter(records + annotations), None)):
            if not launch and kernel.begin_ns < self._first_kernel_ns[kernel.thread]:
                self._trace.notes.append("Collectives launched before the profile were left out.")
                return []
            raise _missing(kernel, "collective or the size")
        if source in self._described:
            return []
        self._described.add(source)
        if records:
            return [self._from_record(source, call)]
        self._unnamed_streams.add(kernel.thread)  # each process group has a stream of its own
        return [self.from_shapes(source, call)]

    def _messages_before(self, launch: Event) -> list[Event]:
        waiting, batch = self._messages[launch.thread], []
        while waiting and waiting[0].begin_ns <= launch.begin_ns:
            batch.append(waiting.popleft())
        return batch

    def without_kernels(self) -> list[Event]:
        """The operators that asked a backend other than NCCL for communication."""
        with_kernels = {
            outer
            for operator in self.operators
            if operator.name.startswith("nccl:")
            for outer in self._nesting.around(operator.thread, operator.begin_ns)
        }
        asked = (each for each in self.operators if each.name.startswith("c10d::"))
        return [each for each in asked if kind_of(each.name) and each not in with_kernels]

    def _communication(
        self, kind: str, group: int, size: int, dtype: str, member: int
    ) -> Communication:
        if kind in STAND_INS:
            self._trace.notes.append(STAND_IN_NOTE)
        return Communication(
            STAND_INS.get(kind, kind), group, size * _native.dtypes[dtype], dtype, member
        )

    def _from_record(self, record: Event, call: Event | None) -> Communication:
        kind = kind_of(record.text(_NAME)) or ""
        group, ranks = self._group_of(record)
        elements = record.number(_ELEMENTS)
        if kind == "scatter":  # only the root has the input
            elements = (record.number("Out msg nelems") or 0) * len(ranks)
        if elements is None or not (dtype := dtype_of(record.text("dtype"))):
            raise _missing(record, "size or a known type")
        if kind not in _MESSAGES:
            return self._communication(kind, group, elements, dtype, _root(call))
        partner = record.number("Dst Rank" if kind == "send" else "Src Rank")
        if partner is None and len(ranks) == 2:
            partner = ranks[0] if self._trace.rank == ranks[1] else ranks[1]
        if partner is None or partner not in ranks:
            raise InputError(
                "the profile does not give the partner of a message; use a newer PyTorch"
            )
        return self._communication(kind, group, elements, dtype, ranks.index(partner))

    def from_shapes(self, annotation: Event, call: Event | None) -> Communication:
        kind = kind_of(annotation.name)
        if kind == "barrier":
            return Communication(kind, self._only_group(annotation))
        shapes, types = annotation.items("Input Dims"), annotation.items("Input type")
        if not (kind and shapes and types and (dtype := dtype_of(str(types[0])))):
            raise _missing(annotation, "size")
        group, elements = self._only_group(annotation), sum(map(elements_of, shapes))
        if kind not in _MESSAGES:
            return self._communication(kind, group, elements, dtype, _root(call))
        partner, tag = _argument(call, _PARTNER_ARGUMENT), _argument(call, _TAG_ARGUMENT)
        if partner is None or (call and "any_source" in call.name):
            raise _missing(annotation, "partner")
        return self._communication(kind, group, elements, dtype, partner)._replace(tag=tag or 0)

    def _only_group(self, annotation: Event) -> int:
        """For a call that does not name its group, which must then hold all ranks."""
        if self._has_subgroups and annotation.name.startswith("gloo:"):
            raise InputError(
                "the job has several process groups, and gloo does not record a call's"
            )
        if self._has_subgroups or (not self._configured and len(self._unnamed_streams) > 1):
            raise InputError(
                "its kernels name no collective, size or group, and they run in several process "
                f"groups whose members are unknown; {HOW_TO_RECORD}"
            )
        if not self._configured:
            self._trace.notes.append(
                "The profile names no groups, so each call was over all ranks."
            )
        return self._trace.communicator(*WORLD)

    def _group_of(self, record: Event) -> tuple[int, Members]:
        name = record.text("Process Group Name") or record.text("Process Group ID")
        key = name, record.text("Process Group Ranks") or str(record.items("Process Group Ranks"))
        if key not in self._groups:
            size, world_size = record.number("Group size"), self._trace.world_size
            ranks = _listed_ranks(key[1], size) or self._configured.get(name)
            if not ranks and size and size == (world_size or size) and size <= MAX_RANKS:
                ranks = as_members(range(size))
            if not ranks:
                raise _missing(record, "members of the process group")
            self._groups[key] = self._trace.communicator(name, ranks), ranks
        return self._groups[key]


def _root(call: Event | None) -> int:
    if call is None or call.name not in _ROOT_ARGUMENTS:
        return 0
    return _argument(call, _ROOT_ARGUMENTS[call.name]) or 0
