"""Checks the arguments of the collectives that only move data, and turns each into a Collective."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from hearsim.errors import InputError
from hearsim.host.arguments import Bytes
from hearsim.torch import movement
from hearsim.torch.agreement import require_matching_blocks
from hearsim.torch.group import Collective, Group
from hearsim.torch.recording import Line, blocks_line
from hearsim.torch.tensors import (
    Staged,
    bytes_of,
    describe,
    describe_all,
    dtype_name,
    require_one_part_a_rank,
    require_tensor_for_each_rank,
    split_bytes,
)


class Blocks(NamedTuple):
    """A block for each rank: a list of tensors, or the consecutive parts of one."""

    staged: list[Staged]
    sizes: list[int]  # in bytes
    descriptions: list[str]

    @classmethod
    def of_list(cls, tensors: Sequence[torch.Tensor]) -> "Blocks":
        staged = [Staged(tensor) for tensor in tensors]
        return cls(staged, [tensor.nbytes for tensor in tensors], list(map(describe, tensors)))

    @classmethod
    def of_parts(cls, tensor: torch.Tensor, counts: Sequence[int]) -> "Blocks":
        sizes = [count * tensor.element_size() for count in counts]
        return cls([Staged(tensor)], sizes, [f"{dtype_name(tensor)} [{n}]" for n in counts])

    def arrays(self, get: Callable[[Staged], Bytes]) -> list[Bytes]:
        arrays = list(map(get, self.staged))
        return arrays if len(arrays) == len(self.sizes) else split_bytes(arrays[0], self.sizes)

    def sizes_of(self, peers: Sequence[int]) -> dict[int, int]:
        return {peer: self.sizes[peer] for peer in peers}


def _even_parts(group: Group, whole: torch.Tensor, part: torch.Tensor) -> Blocks:
    require_one_part_a_rank("output", whole, "input", part, group.ranks)
    return Blocks.of_parts(whole, [part.numel()] * group.ranks)


def barrier() -> Collective:
    """The check that all ranks make the same call is a barrier already."""
    return Collective("barrier", lambda: None, lines=[Line("barrier")])


def broadcast(group: Group, tensor: torch.Tensor, root: int) -> Collective:
    group.require_rank("src", root)
    staged, is_root = Staged(tensor), group.rank == root
    if is_root:
        group.job.tally.count("collectives", tensor.nbytes)
    return Collective(
        f"broadcast from rank {root} of {describe(tensor)}",
        lambda: movement.broadcast(
            group.channel, staged.read() if is_root else staged.room(), root
        ),
        [staged],
        [Line("broadcast", [tensor.nbytes, root])],
    )


def all_gather(group: Group, outputs: Sequence[torch.Tensor], tensor: torch.Tensor) -> Collective:
    require_tensor_for_each_rank("tensor_list", outputs, group.ranks, tensor, group.rank)
    is_even = all(output.numel() == tensor.numel() for output in outputs)
    shapes = describe(tensor) if is_even else describe_all(outputs)
    return _all_gather(group, shapes, Blocks.of_list(outputs), tensor)


def all_gather_single(group: Group, output: torch.Tensor, tensor: torch.Tensor) -> Collective:
    return _all_gather(group, describe(tensor), _even_parts(group, output, tensor), tensor)


def _all_gather(group: Group, shapes: str, blocks: Blocks, tensor: torch.Tensor) -> Collective:
    own = Staged(tensor)
    group.job.tally.count("collectives", tensor.nbytes)
    if len(set(blocks.sizes)) == 1:
        line = Line("all-gather", [tensor.nbytes])
    else:
        peers = movement.other_ranks(group.channel)
        line = blocks_line(
            "all-gather", dict.fromkeys(peers, tensor.nbytes), blocks.sizes_of(peers)
        )
    return Collective(
        f"all_gather of {shapes}",
        lambda: movement.all_gather(group.channel, own.read(), blocks.arrays(Staged.room)),
        blocks.staged,
        [line],
    )


def gather(
    group: Group, outputs: Sequence[torch.Tensor] | torch.Tensor, tensor: torch.Tensor, root: int
) -> Collective:
    """Only the root has `outputs`."""
    group.require_rank("dst", root)
    own = Staged(tensor)
    if group.rank != root:
        blocks, line = Blocks.of_list([]), blocks_line("gather", {root: tensor.nbytes}, {})
        group.job.tally.count("collectives", tensor.nbytes)
    else:
        if isinstance(outputs, torch.Tensor):
            blocks = _even_parts(group, outputs, tensor)
        else:
            require_tensor_for_each_rank("gather_list", outputs, group.ranks, tensor)
            blocks = Blocks.of_list(outputs)
        line = blocks_line("gather", {}, blocks.sizes_of(movement.other_ranks(group.channel)))
    return Collective(
        f"gather to rank {root} of {describe(tensor)}",
        lambda: movement.gather(group.channel, own.read(), blocks.arrays(Staged.room), root),
        blocks.staged,
        [line],
    )


def scatter(
    group: Group, tensor: torch.Tensor, inputs: Sequence[torch.Tensor], root: int
) -> Collective:
    """Only the root has `inputs`."""
    group.require_rank("src", root)
    own = Staged(tensor)
    if group.rank != root:
        blocks, line = Blocks.of_list([]), blocks_line("scatter", {}, {root: tensor.nbytes})
    else:
        require_tensor_for_each_rank("scatter_list", inputs, group.ranks, tensor)
        blocks = Blocks.of_list(inputs)
        line = blocks_line("scatter", blocks.sizes_of(movement.other_ranks(group.channel)), {})
        group.job.tally.count("collectives", tensor.nbytes * (group.ranks - 1))
    return Collective(
        f"scatter from rank {root} of {describe(tensor)}",
        lambda: movement.scatter(group.channel, blocks.arrays(Staged.read), own.room(), root),
        [own],
        [line],
    )


def all_to_all(
    group: Group, outputs: Sequence[torch.Tensor], inputs: Sequence[torch.Tensor]
) -> Collective:
    if not len(outputs) == len(inputs) == group.ranks:
        raise InputError(f"all_to_all: both lists must have {group.ranks} tensors, one a rank")
    return _all_to_all(group, Blocks.of_list(outputs), Blocks.of_list(inputs))


def all_to_all_single(
    group: Group,
    output: torch.Tensor,
    tensor: torch.Tensor,
    output_rows: Sequence[int],
    input_rows: Sequence[int],
) -> Collective:
    """The rows for each rank are along dimension 0. An empty list splits them evenly."""
    received = _split("output_split_sizes", group, output, output_rows)
    sent = _split("input_split_sizes", group, tensor, input_rows)
    return _all_to_all(group, received, sent)


def _split(name: str, group: Group, tensor: torch.Tensor, rows: Sequence[int]) -> Blocks:
    total = tensor.shape[0] if tensor.dim() > 0 else 1
    rows = rows or [total // group.ranks] * group.ranks
    if len(rows) != group.ranks or sum(rows) != total or min(rows) < 0:
        raise InputError(f"{name}: {total} rows cannot go to {group.ranks} ranks as {list(rows)}")
    return Blocks.of_parts(tensor, [count * math.prod(tensor.shape[1:]) for count in rows])


def _all_to_all(group: Group, received: Blocks, sent: Blocks) -> Collective:
    rank, peers = group.rank, movement.other_ranks(group.channel)
    if sent.descriptions[rank] != received.descriptions[rank]:
        raise InputError(
            f"all_to_all: rank {rank} sends itself {sent.descriptions[rank]}, and expects "
            f"{received.descriptions[rank]}"
        )
    group.job.tally.count("collectives", sum(sent.sizes_of(peers).values()))

    def run() -> None:
        require_matching_blocks(
            group.channel,
            {peer: sent.descriptions[peer] for peer in peers},
            {peer: received.descriptions[peer] for peer in peers},
        )
        sources, rooms = sent.arrays(Staged.read), received.arrays(Staged.room)
        pairs = itertools.product(
            *([bytes_of(each.host) for each in side.staged] for side in (sent, received))
        )
        if any(itertools.starmap(np.may_share_memory, pairs)):
            sources = list(map(np.copy, sources))
        movement.all_to_all(group.channel, sources, rooms)

    # No rank knows whether all blocks are even, and a recording must show the call alike on all.
    line = blocks_line("all-to-all", sent.sizes_of(peers), received.sizes_of(peers))
    return Collective("all_to_all", run, received.staged, [line])
