"""A reduction as a pipeline of blocks, in which Gloo adds ciphertext where the scheme allows.

Under a scheme of two rounds, step k carries the first round of block k and the second round of
block k - window. So a block's scale has arrived when its data is due.
"""

import itertools
from collections import deque
from typing import NamedTuple

import numpy as np

from hearsim import _native
from hearsim.host.arguments import Array, Bytes
from hearsim.torch.host_reduction import allreduce_on_hosts
from hearsim.torch.messages import Channel
from hearsim.torch.tensors import split_bytes
from hearsim.torch.transport import LANE_OPS, Transport

_NO_CARRY: Bytes = np.empty(0, np.uint8)
_LANE_TYPES = {8: np.uint8, 16: np.uint16, 32: np.int32, 64: np.int64}


def goes_to_gloo(round: _native.Round) -> bool:
    """Whether the round's lanes are ciphertext that an integer operation combines."""
    return not round.sealed and all(
        plane.lane_op in LANE_OPS and plane.lane_bits in _LANE_TYPES for plane in round.planes
    )


class _Slice(NamedTuple):
    """Some elements in one round."""

    round: int
    offset: int
    elements: int


class _Transfer:
    """One allreduce by Gloo, on lanes that stay in place."""

    def __init__(self, transport: Transport, lanes: Array, lane_op: str) -> None:
        self._lanes = lanes
        # Gloo has no 16-bit integers. The carries out of a lane show nothing, as it is ciphertext.
        self._sent = lanes.astype(np.int32) if lanes.itemsize == 2 else np.require(lanes, None, "A")
        self._work = transport.allreduce(self._sent, lane_op)

    def finish(self) -> None:
        self._work.wait()
        if self._sent is not self._lanes:
            np.copyto(self._lanes, self._sent, casting="unsafe")


class _Step(NamedTuple):
    lanes: list[tuple[_Slice, Bytes]]
    transfers: list[_Transfer]


class Reduction:
    """Reduces `values` over all ranks, and writes the elements in `kept` to `result`.

    `result` may be those very elements of `values`, and must not otherwise overlap them.
    """

    def __init__(
        self,
        transport: Transport,
        channel: Channel,
        key: _native.GroupKey,
        scheme: _native.ChosenScheme,
        values: Bytes,
        kept: range,
        result: Bytes,
    ) -> None:
        self._transport, self._channel = transport, channel
        self._call = key.start(scheme)
        self._rounds = scheme.rounds
        self._goes_to_gloo = [goes_to_gloo(round) for round in self._rounds]
        self._values, self._kept, self._result = values, kept, result
        self._value_bytes = self._rounds[-1].result_bytes(1)
        self._count = values.size // self._value_bytes
        # A block is cut into a piece for each rank. Growing with the group keeps the pieces, and
        # so the number of messages for a long vector, the same.
        self._block_elements = scheme.block_elements * transport.ranks
        self._window = channel.window
        if not any(self._goes_to_gloo):
            # The hosts reduce one block at a time, with a window of its chunks in flight.
            self._block_elements *= channel.window
            self._window = 1
        self._carries: dict[int, Bytes] = {}  # the first round's results, by offset
        self._reduces_in_result = scheme.name == "sealed" and len(kept) == self._count

    def run(self) -> None:
        blocks = -(-self._count // self._block_elements)
        window = min(self._window, blocks)
        last_round = len(self._rounds) - 1
        lead = window * last_round
        in_flight: deque[_Step] = deque()
        for index in range(blocks + lead):
            slices = [self._slice(last_round, index - lead)] if index >= lead else []
            if last_round > 0 and index < blocks:
                slices.append(self._slice(0, index))
            in_flight.append(self._start(slices))
            if len(in_flight) == window:
                self._finish(in_flight.popleft())
        while in_flight:
            self._finish(in_flight.popleft())

    def _slice(self, round: int, block: int) -> _Slice:
        offset = block * self._block_elements
        return _Slice(round, offset, min(self._block_elements, self._count - offset))

    def _bytes_of(self, array: Bytes, first: int, end: int) -> Bytes:
        return array[first * self._value_bytes : end * self._value_bytes]

    def _carry_into(self, part: _Slice) -> Bytes:
        return self._carries[part.offset] if part.round > 0 else _NO_CARRY

    def _start(self, slices: list[_Slice]) -> _Step:
        sizes = [self._rounds[part.round].bytes(part.elements) for part in slices]
        if self._reduces_in_result:  # the lanes are the values, so the result can hold them
            (only,) = slices
            buffer = self._bytes_of(self._result, only.offset, only.offset + only.elements)
        else:
            buffer = np.empty(sum(sizes), np.uint8)

        lanes = list(zip(slices, split_bytes(buffer, sizes), strict=True))
        for part, own in lanes:
            values = self._bytes_of(self._values, part.offset, part.offset + part.elements)
            encode = (
                self._call.contribute if self._rounds[part.round].sealed else self._call.encrypt
            )
            encode(*part, values, self._carry_into(part), own)
        transfers = self._start_transfers(slices, buffer)
        for part, own in lanes:
            if not self._goes_to_gloo[part.round]:
                allreduce_on_hosts(self._channel, self._rounds[part.round], part.elements, own)
        return _Step(lanes, transfers)

    def _start_transfers(self, slices: list[_Slice], buffer: Bytes) -> list[_Transfer]:
        """One for each run of planes whose lanes are alike, as a block's data and scales are."""
        planes = [
            (
                self._goes_to_gloo[part.round],
                plane.lane_op,
                plane.lane_bits,
                plane.bytes(part.elements),
            )
            for part in slices
            for plane in self._rounds[part.round].planes
        ]
        transfers, end = [], 0
        for (is_for_gloo, lane_op, bits), run in itertools.groupby(planes, lambda row: row[:3]):
            first, end = end, end + sum(row[3] for row in run)
            if is_for_gloo:
                lanes = buffer[first:end].view(_LANE_TYPES[bits])
                transfers.append(_Transfer(self._transport, lanes, lane_op))
        return transfers

    def _finish(self, step: _Step) -> None:
        for transfer in step.transfers:
            transfer.finish()
        for part, lanes in step.lanes:
            round = self._rounds[part.round]
            if part.round + 1 < len(self._rounds):
                carry = np.empty(round.result_bytes(part.elements), np.uint8)
                self._decode(part, lanes, carry)
                self._carries[part.offset] = carry
            else:
                self._write_result(part, lanes)
                self._carries.pop(part.offset, None)

    def _decode(self, part: _Slice, lanes: Bytes, out: Bytes) -> None:
        decode = self._call.conclude if self._rounds[part.round].sealed else self._call.decrypt
        decode(*part, lanes, self._carry_into(part), out)

    def _write_result(self, part: _Slice, lanes: Bytes) -> None:
        first = max(part.offset, self._kept.start)
        end = min(part.offset + part.elements, self._kept.stop)
        if first >= end:
            return
        target = self._bytes_of(self._result, first - self._kept.start, end - self._kept.start)
        if end - first == part.elements:
            self._decode(part, lanes, target)
            return
        whole = np.empty(part.elements * self._value_bytes, np.uint8)
        self._decode(part, lanes, whole)
        target[:] = self._bytes_of(whole, first - part.offset, end - part.offset)
