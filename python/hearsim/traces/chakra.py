"""Chakra execution traces: protobuf messages behind their lengths, the metadata and then nodes.

Sizes mean what they do to ASTRA-sim: `comm_size` is what one rank contributes. Nodes that Chakra
made from a PyTorch run keep the order of their threads and streams. Other nodes follow only their
dependencies, and queue for one CPU and one GPU.
"""

import heapq
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from hearsim._base.labels import printable
from hearsim.errors import InputError, located
from hearsim.traces.chakra_schema import parse
from hearsim.traces.program import MAX_OPERATIONS, WORLD, RankTrace
from hearsim.traces.streams import HOST, Communication, Computation, Position, Streams
from hearsim.traces.torch_names import STAND_IN_NOTE, STAND_INS, dtype_of

_METADATA, _LOAD, _STORE, _COMPUTATION, _SEND, _RECEIVE, _COLLECTIVE = range(1, 8)
_KINDS = (
    "allreduce",
    "reduce",
    "all-gather",
    "gather",
    "scatter",
    "broadcast",
    "all-to-all",
    "reduce-scatter",
    "reduce-scatter",
    "barrier",
)
_NUMBERS = {b"is_cpu_op", b"tid", b"stream", b"num_ops"} | {
    b"comm_" + ending for ending in (b"type", b"size", b"src", b"dst", b"tag")
}
_CPU, _GPU = 1, 2  # processors
_PS_PER_US = 10**6
_STORAGE = re.compile(rb"\[\d{1,20}, (\d{1,20}), \d{1,20}, \d{1,20}, \d{1,20}, '")  # of a tensor
_TENSOR_TYPE = re.compile(rb"Tensor\(([^)]{1,40})\)")
_DAMAGED = "this Chakra trace is cut off or damaged"
_HOW_TO_RECORD = (
    "record with PyTorch's ExecutionTraceObserver and profiler together, then run "
    "chakra_trace_link and chakra_converter; or name a PyTorch profile with record_shapes=True"
)


@dataclass(slots=True)
class _Node:
    id: int
    name: str
    type: int
    time_ps: int
    numbers: dict[str, int]  # its attributes
    is_recorded: bool  # from a PyTorch run, whose operators have an rf_id
    group: str
    spans_all_dimensions: bool
    data_dependencies: list[int]
    control_dependencies: list[int]
    inputs: bytes
    dtype: str | None

    def __str__(self) -> str:
        return f"node {self.id}" + (f' ("{printable(self.name[:40])}")' if self.name else "")

    @property
    def is_on_cpu(self) -> bool:
        return bool(self.numbers.get("is_cpu_op"))

    @property
    def communicates(self) -> bool:
        """Older converters also gave such a type to the CPU's calls that launch a kernel."""
        is_launch = _is_on_host_thread(self) and "comm_size" not in self.numbers
        return self.type in (_SEND, _RECEIVE, _COLLECTIVE) and not is_launch

    def number(self, attribute: str) -> int:
        if attribute not in self.numbers:
            remedy = "name the PyTorch profile of the run" if self.is_recorded else "add it"
            raise InputError(
                f"it has no {attribute}; {_HOW_TO_RECORD if attribute == 'comm_size' else remedy}"
            )
        return self.numbers[attribute]


def _messages(data: bytes) -> Iterator[bytes]:
    place = 0
    while place < len(data):
        length = 0
        for digits, byte in enumerate(data[place : place + 5], 1):
            length |= (byte & 0x7F) << 7 * (digits - 1)
            if byte < 0x80:
                break
        place += digits + length
        if byte >= 0x80 or place > len(data):
            raise InputError(f"{_DAMAGED}: it ends inside a node; copy it again")
        yield data[place - length : place]


def recognises(data: bytes) -> bool:
    """The metadata holds a version or named attributes, or is empty and followed by a node."""
    try:
        messages = _messages(data)
        if not (first := next(messages, b"")):
            node = parse("Node", next(messages, b""))
            return node is not None and _METADATA <= node.type <= _COLLECTIVE
    except InputError:
        return False
    if (metadata := parse("Metadata", first)) is None:
        return False
    words = [metadata.version, *(attribute.name for attribute in metadata.attributes)]
    return any(words) and all(re.fullmatch(rb"[ -~]{0,80}", word) for word in words)


def _node(message: Any) -> _Node:
    numbers, is_recorded, group, spans_all = {}, False, "", True
    for attribute in message.attributes:
        name = attribute.name
        if name in _NUMBERS:
            value = attribute.ListFields()[-1][1]
            if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
                numbers[name.decode()] = int(value)
        elif name in (b"pg_name", b"comm_group"):
            value = attribute.ListFields()[-1][1]
            group = (
                str(value) if isinstance(value, int) else attribute.text.decode(errors="replace")
            )
        elif name == b"rf_id":
            is_recorded = True
        elif name == b"involved_dim":
            spans_all = all(attribute.flags.values)
    tensor = _TENSOR_TYPE.search(message.inputs.types) if message.type == _COLLECTIVE else None
    return _Node(
        message.id,
        message.name.decode(errors="replace"),
        message.type,
        message.duration_us * _PS_PER_US,
        numbers,
        is_recorded,
        group,
        spans_all,
        list(message.data_dependencies),
        list(message.control_dependencies),
        message.inputs.values,
        dtype_of(tensor[1].decode(errors="replace")) if tensor else None,
    )


def _read_nodes(data: bytes) -> dict[int, _Node]:
    nodes: dict[int, _Node] = {}
    for encoded in islice(_messages(data), 1, None):
        if (message := parse("Node", encoded)) is None:
            raise InputError(f"{_DAMAGED} after its first {len(nodes):,} nodes; copy it again")
        if message.id in nodes:
            raise InputError(f"{_DAMAGED}: two nodes have the id {message.id}")
        if len(nodes) == MAX_OPERATIONS:
            raise InputError(f"it has over {MAX_OPERATIONS:,} nodes; record a shorter run")
        nodes[message.id] = _node(message)
    if not nodes:
        raise InputError(f"{_DAMAGED}: it has no nodes")
    if any(node.is_recorded for node in nodes.values()):
        for node in nodes.values():
            # Control dependencies then name the calling operator, which has not finished.
            node.is_recorded, node.control_dependencies = True, []
    return nodes


def _is_on_host_thread(node: _Node) -> bool:
    return node.is_recorded and node.is_on_cpu


def _in_order(nodes: dict[int, _Node], notes: list[str]) -> Iterator[tuple[_Node, set[int]]]:
    """Each node with the ids that it depends on, in topological order.

    Of the nodes that are ready, kernels come before the host's nodes, and then the lowest id.
    """
    needs: dict[int, set[int]] = {}
    dependents = defaultdict(list)
    for node in nodes.values():
        named = {*node.data_dependencies, *node.control_dependencies}
        needs[node.id] = {each for each in named if each in nodes}
        if absent := named - needs[node.id]:
            if not node.is_recorded and (needed := absent.intersection(node.data_dependencies)):
                raise InputError(f"{_DAMAGED}: {node} needs node {min(needed)}, which it lacks")
            notes.append("Dependencies on nodes that the trace lacks were left out.")
        for each in needs[node.id]:
            dependents[each].append(node)
    unmet = {number: len(needed) for number, needed in needs.items()}
    ready = sorted((_is_on_host_thread(n), n.id) for n in nodes.values() if not unmet[n.id])
    while ready:
        _, number = heapq.heappop(ready)
        del unmet[number]
        yield nodes[number], needs[number]
        for node in dependents[number]:
            unmet[node.id] -= 1
            if not unmet[node.id]:
                heapq.heappush(ready, (_is_on_host_thread(node), node.id))
    if unmet:
        raise InputError(f"{nodes[min(unmet)]} can never start: its dependencies form a cycle")


def _process_groups(nodes: dict[int, _Node]) -> tuple[dict[str, list[int]], int | None]:
    """The members that PyTorch listed, and the size of its default group.

    The list is JSON inside the text of a Python list. A group of all ranks lists none.
    """
    groups, world_size = {}, None
    for node in nodes.values():
        listing = node.inputs[2:-2]
        is_listing = node.type == _METADATA or "process_group:init" in node.name
        if not (is_listing and b"pg_name" in listing):
            continue
        try:
            for group in json.loads(listing):
                name, ranks = str(group["pg_name"]), [int(rank) for rank in group["ranks"]]
                groups[name] = ranks
                if name == "0" or not ranks:
                    world_size = len(ranks) or int(group.get("group_size", 0)) or world_size
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            raise InputError(f"{node}: its list of process groups is cut off or damaged") from None
    return groups, world_size


class _Builder:
    def __init__(self, nodes: dict[int, _Node]) -> None:
        self._groups, world_size = _process_groups(nodes)
        self.trace = RankTrace(world_size=world_size)
        self.streams = Streams()
        self._communicators: dict[str, int] = {}
        self._tasks: dict[int, int] = {}  # by node
        self._positions: dict[int, Position] = {}  # where each node of the host's thread ended
        self._last_kernel: int | None = None
        self._collective_using: dict[bytes, int] = {}  # by storage
        # The time of a call that copies to pageable memory is that of waiting for the stream.
        self._blocking_copies = {
            node.id
            for node in nodes.values()
            if node.is_recorded and _is_blocking_copy(node, nodes)
        }
        self._waiting_calls = {
            each for copy in self._blocking_copies for each in nodes[copy].data_dependencies[:1]
        }

    def add(self, node: _Node, needs: set[int]) -> None:
        after = [self._tasks[each] for each in needs if each in self._tasks]
        if _is_on_host_thread(node):
            self.streams.wait(after)
            if node.communicates:
                self.streams.wait([self.streams.launch([self._communication(node)], None)])
            elif node.id not in self._waiting_calls:
                self.streams.advance(node.time_ps)
            self._positions[node.id] = self.streams.now
            return
        launch = max((self._positions.get(each, Position()) for each in needs), default=Position())
        stream = node.numbers.get("stream", node.numbers.get("tid") if node.is_recorded else None)
        stream = None if node.is_on_cpu else stream
        storages = _STORAGE.findall(node.inputs) if node.is_recorded else []
        after += [self._collective_using[s] for s in storages if s in self._collective_using]
        if node.communicates:
            after += [] if self._last_kernel is None else [self._last_kernel]
            task = self.streams.launch([self._communication(node)], stream, after, launch)
            self._collective_using |= dict.fromkeys(storages, task)
        else:
            task = self.streams.launch(self._computation(node, stream), stream, after, launch)
            self._last_kernel = task if node.is_recorded else None
        self._tasks[node.id] = task
        if node.id in self._blocking_copies:
            self.streams.wait([task])

    def _computation(self, node: _Node, stream: int | None) -> Computation:
        if node.type in (_LOAD, _STORE) and not node.time_ps:
            self.trace.notes.append("Memory loads and stores without a duration took no time.")
        if stream is not None:
            return Computation(f"GPU stream {stream}", node.time_ps)
        name, processor = (HOST, _CPU) if node.is_on_cpu else ("GPU", _GPU)
        return Computation(name, node.time_ps, processor if node.time_ps else 0)

    def _communicator(self, name: str) -> int:
        if name not in self._communicators:
            ranks = self._groups.get(name)
            is_world = not ranks and (name in ("", "0") or ranks is not None)
            if is_world and name not in ("", "0") and self.trace.world_size:
                number = self.trace.communicator(name, range(self.trace.world_size))
            else:
                number = self.trace.communicator(WORLD.name if is_world else name, ranks or None)
            self._communicators[name] = number
        return self._communicators[name]

    def _communication(self, node: _Node) -> Communication:
        with located(str(node)):
            if node.type != _COLLECTIVE:
                return self._message(node)
            is_barrier = node.numbers.get("comm_type") == _KINDS.index("barrier")
            size_bytes = 0 if is_barrier else node.number("comm_size")
            if not 0 <= (number := node.number("comm_type")) < len(_KINDS):
                raise InputError(f"its comm_type {number} is unknown")
            if not node.spans_all_dimensions and not node.group:
                raise InputError("its involved_dim refers to ASTRA-sim's network; set pg_name")
            if (kind := _KINDS[number]) in STAND_INS:
                self.trace.notes.append(STAND_IN_NOTE)
            communicator = self._communicator(node.group)
            return Communication(STAND_INS.get(kind, kind), communicator, size_bytes, node.dtype)

    def _message(self, node: _Node) -> Communication:
        """A message's source and destination are ranks of the whole job, whatever its group."""
        world, tag = self.trace.communicator(*WORLD), node.numbers.get("comm_tag", 0)
        if node.type == _RECEIVE:
            return Communication("receive", world, member=node.number("comm_src"), tag=tag)
        size_bytes = node.number("comm_size")
        return Communication("send", world, size_bytes, member=node.number("comm_dst"), tag=tag)


def _is_blocking_copy(node: _Node, nodes: dict[int, _Node]) -> bool:
    if not node.name.startswith("Memcpy DtoH"):
        return False
    callers = (nodes[each].name for each in node.data_dependencies[:1] if each in nodes)
    return "Pageable" in node.name or any("_local_scalar_dense" in name for name in callers)


def _counted(nodes: dict[int, _Node]) -> str:
    """A sentence that counts the nodes. Raises InputError if no sizes were recorded."""
    counts = Counter(node.communicates for node in nodes.values() if node.type == _COLLECTIVE)
    if counts[False] and not counts[True]:
        raise InputError(f"none of its collectives has a comm_size; {_HOW_TO_RECORD}")
    sentence = f"Nodes in its file: {len(nodes):,}, with {counts.total():,} for collectives"
    if counts[False]:
        sentence += f" ({counts[True]:,} on the GPU, and {counts[False]:,} launching those)"
    return f"{sentence}."


def _notes_on_contents(nodes: dict[int, _Node]) -> Iterator[str]:
    """Raises InputError if the times were not recorded."""
    computations = [node for node in nodes.values() if node.type == _COMPUTATION]
    if untimed := [
        node for node in computations if node.numbers.get("num_ops") and not node.time_ps
    ]:
        if not any(node.time_ps for node in computations):
            raise InputError(
                f"{untimed[0]} counts its operations, and no computation has a time; "
                "set duration_micros in the nodes"
            )
        yield "Computations that have num_ops and no duration took no time."
    if any(node.is_recorded and node.communicates for node in nodes.values()):
        yield (
            "Each collective also waited for the kernel launched before it, and kernels waited "
            "for the collectives on their tensors, which Chakra does not record."
        )


def read(data: bytes) -> list[RankTrace]:
    nodes = _read_nodes(data)
    builder = _Builder(nodes)
    trace = builder.trace
    trace.file_contents = _counted(nodes)
    trace.notes += _notes_on_contents(nodes)
    for node, needs in _in_order(nodes, trace.notes):
        builder.add(node, needs)
    builder.streams.write(trace)
    return [trace]
