"""The collectives that only move bytes. Sizes have been agreed, and every byte is sealed."""

import itertools
from collections import deque
from collections.abc import Sequence

import numpy as np
import torch.distributed as dist

from hearsim import _native
from hearsim.host.arguments import Bytes
from hearsim.torch.messages import Channel, Incoming


def other_ranks(channel: Channel) -> list[int]:
    """From the next rank on, so that the ranks do not all address the same one first."""
    return [(channel.rank + step) % channel.ranks for step in range(1, channel.ranks)]


def broadcast(channel: Channel, data: Bytes, root: int) -> None:
    """Down a binary tree. The root seals each chunk once, and the others pass it on as it is."""
    ranks = channel.ranks
    place = (channel.rank - root) % ranks
    parent = ((place - 1) // 2 + root) % ranks
    children = [(child + root) % ranks for child in (2 * place + 1, 2 * place + 2) if child < ranks]
    receives: deque[Incoming] = deque()
    sends: deque[dist.Work] = deque()

    def pass_on(sealed: Bytes) -> None:
        sends.extend(channel.post_send(sealed, child) for child in children)
        while len(sends) > channel.window * len(children):
            channel.wait(sends.popleft())

    def finish_oldest_receive() -> None:
        arrived = receives.popleft()
        channel.wait(arrived.work)
        pass_on(arrived.sealed)
        channel.open(arrived)

    for chunk in channel.chunks(data):
        if place == 0:
            pass_on(channel.seal(chunk, _native.every_rank))
            continue
        receives.append(channel.post_receive(chunk, parent, sealed_by=root))
        if len(receives) == channel.window:
            finish_oldest_receive()
    while receives:
        finish_oldest_receive()
    for work in sends:
        channel.wait(work)


def all_gather(channel: Channel, own: Bytes, blocks: Sequence[Bytes]) -> None:
    """Round a ring. Each rank seals its block once, and passes the others' on as they are."""
    rank, ranks = channel.rank, channel.ranks
    np.copyto(blocks[rank], own)
    if ranks == 1:
        return
    right, left = (rank + 1) % ranks, (rank - 1) % ranks
    unopened: Incoming | None = None
    for chunks in itertools.zip_longest(*map(channel.chunks, blocks)):
        own_chunk = chunks[rank]
        passing = None if own_chunk is None else channel.seal(own_chunk, _native.every_rank)
        for step in range(1, ranks):
            origin = (rank - step) % ranks
            room = chunks[origin]
            arriving = None if room is None else channel.post_receive(room, left, sealed_by=origin)
            sending = None if passing is None else channel.post_send(passing, right)
            if unopened:
                channel.open(unopened)
            if arriving:
                channel.wait(arriving.work)
            if sending:
                channel.wait(sending)
            unopened, passing = arriving, arriving.sealed if arriving else None
    if unopened:
        channel.open(unopened)


def gather(channel: Channel, own: Bytes, blocks: Sequence[Bytes], root: int) -> None:
    if channel.rank != root:
        channel.exchange([(root, own)], [])
        return
    np.copyto(blocks[root], own)
    channel.exchange([], [(peer, blocks[peer]) for peer in other_ranks(channel)])


def scatter(channel: Channel, blocks: Sequence[Bytes], own: Bytes, root: int) -> None:
    if channel.rank != root:
        channel.exchange([], [(root, own)])
        return
    channel.exchange([(peer, blocks[peer]) for peer in other_ranks(channel)], [])
    np.copyto(own, blocks[root])


def all_to_all(channel: Channel, sent: Sequence[Bytes], received: Sequence[Bytes]) -> None:
    """No block that is received may overlap one that is sent."""
    np.copyto(received[channel.rank], sent[channel.rank])
    peers = other_ranks(channel)
    channel.exchange(
        [(peer, sent[peer]) for peer in peers], [(peer, received[peer]) for peer in reversed(peers)]
    )
