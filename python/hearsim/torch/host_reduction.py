"""Reduces lanes that Gloo cannot: the ranks combine them, and exchange them in sealed messages."""

from collections.abc import Sequence

import numpy as np

from hearsim import _native
from hearsim.host.arguments import Bytes
from hearsim.torch.messages import Channel
from hearsim.torch.tensors import split_bytes


def allreduce_on_hosts(channel: Channel, round: _native.Round, count: int, lanes: Bytes) -> None:
    """In place: by recursive doubling if the lanes are few, and else by Rabenseifner's method."""
    blocks, steps = _native.host_schedule(lanes.size, channel.rank, channel.ranks)
    granules = -(-count // round.granule)
    sizes = [plane.bytes(count) for plane in round.planes]
    planes = list(zip(round.planes, split_bytes(lanes, sizes), strict=True))

    def run_of(first_block: int, end_block: int) -> tuple[int, Sequence[Bytes]]:
        """The number of elements in these blocks, and their lanes in each plane."""
        first, end = (
            min(granules * block // blocks * round.granule, count)
            for block in (first_block, end_block)
        )
        return end - first, [part[plane.bytes(first) : plane.bytes(end)] for plane, part in planes]

    for send, receive, reduces in steps:
        sends = [(send[0], part) for part in run_of(*send[1:])[1]] if send else []
        if not receive:
            channel.exchange(sends, [])
            continue
        peer = receive[0]
        elements, own = run_of(*receive[1:])
        theirs = [np.empty_like(part) for part in own] if reduces else own
        channel.exchange(sends, [(peer, part) for part in theirs])
        if not reduces:
            continue
        # Where both ranks combine the same lanes, they must take the operands in one order.
        swaps = send == receive and channel.rank < peer
        for (plane, _), own_part, their_part in zip(planes, own, theirs, strict=True):
            if swaps:
                plane.combine(elements, their_part, own_part)
                own_part[:] = their_part
            else:
                plane.combine(elements, own_part, their_part)
