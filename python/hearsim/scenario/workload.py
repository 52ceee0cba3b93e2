"""The keys of a workload: groups of ranks, and the steps that they take."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from hearsim import _native
from hearsim.scenario.fields import (
    Bytes,
    Count,
    FlopRate,
    Integer,
    OneOf,
    Picoseconds,
    PositiveCount,
    Section,
    WideCount,
    key,
)


class Group(Section):
    """Disjoint communicators. Each runs a step by itself."""

    name: str = Field(description="What a step's `group` calls it.")
    size: PositiveCount | None = key(
        None, "Ranks in each group. Unset, all those that are `stride` apart, however many."
    )
    stride: PositiveCount = key(1, "Distance between the ranks of a group.")
    ranks: list[list[Count]] | None = key(None, "The ranks of each group, in place of `size`.")


class Step(Section):
    name: str | None = key(None, "For results and messages. Unset, its kind and place.")
    kind: Annotated[str, OneOf(_native.step_kinds)] | None = key(None, "What it does.")
    step: list["Step"] | None = key(None, "Steps to take in turn, in place of a `kind`.")
    repeat: PositiveCount = key(1, "Times that it runs.")
    group: str | None = key(None, "Who takes part. Unset, all ranks as one group.")
    time: Picoseconds | None = key(None, "`compute`: how long.")
    size: Bytes | None = key(
        None, "Each rank's vector, its block in an all-gather or reduce-scatter, or its message."
    )
    elements: WideCount | None = key(None, "The same in elements of the `dtype`.")
    overlap: bool = key(False, "Go on without waiting for this communication.")
    offset: Integer | None = key(None, "`send`: member i of a group sends to member i + offset.")
    wrap: bool = key(False, "`send`: the ends of a group are neighbours.")
    root: Count = key(0, "`reduce` and `broadcast`: the member that gets or has the vector.")
    source: str | None = key(None, "`receive`: the send step whose message it waits for.")
    dtype: Annotated[str, OneOf(_native.dtypes)] | None = key(None, "Unset, `allreduce.dtype`.")
    op: Annotated[str, OneOf(_native.ops)] | None = key(None, "Unset, `allreduce.op`.")
    scheme: Annotated[str, OneOf(_native.schemes)] | None = key(None, "Unset, `allreduce.scheme`.")
    algorithm: Annotated[str, OneOf(_native.algorithms)] | None = key(
        None, "Unset, `workload.algorithm` or `allreduce.algorithm`."
    )


class Transformer(Section):
    """A training step, which is made from the model and from how it is divided."""

    layers: PositiveCount = Field(description="Transformer blocks.")
    hidden: PositiveCount = Field(description="Width of the model.")
    feed_forward: PositiveCount | None = key(None, "Inner width of a block. Unset, 4 × `hidden`.")
    gated: bool = key(False, "The feed-forward block has three matrices, as with SwiGLU.")
    heads: PositiveCount = key(1, "Attention heads. Only the share of key-value heads matters.")
    key_value_heads: PositiveCount | None = key(None, "Unset, `heads`.")
    vocabulary: Count = key(0, "Rows of the input embedding, and of the output one.")
    sequence: PositiveCount = Field(description="Tokens in a sequence.")
    micro_batch: PositiveCount = key(1, "Sequences in one pass.")
    micro_batches: PositiveCount = key(1, "Forward passes of each replica in a step.")
    batch: PositiveCount | None = key(
        None, "Sequences of all replicas in a step. It replaces `micro_batches`."
    )
    dtype: Annotated[str, OneOf(("bfloat16", "float16", "float32", "float64"))] = key(
        "bfloat16", "Of activations, parameters and gradients."
    )
    flops: FlopRate = Field(description='What one GPU sustains, such as `"400 TFLOP/s"`.')
    tensor_parallel: PositiveCount = key(1, "Ranks that share each layer.")
    pipeline_parallel: PositiveCount = key(1, "Stages of the pipeline.")
    data_parallel: PositiveCount | None = key(None, "Replicas. Unset, as many as the hosts hold.")
    sharded: bool = key(False, "Each replica keeps a shard of the parameters, as in FSDP.")
    overlap: bool = key(True, "Replicas communicate while they compute.")


class Workload(Section):
    repeat: PositiveCount = key(1, "Iterations of all the steps.")
    seal: bool | None = key(
        None,
        "Seal the data that is not reduced. Unset, it is sealed unless every scheme is `plain`.",
    )
    algorithm: Annotated[str, OneOf(_native.algorithms)] | None = key(
        None, "For [the collectives other than allreduce](workloads.md#where-a-step-runs)."
    )
    trace: Path | None = key(
        None, "A file, folder or pattern of [traces](traces.md), one for each rank."
    )
    transformer: Transformer | None = key(None, "A generated training step, in place of `step`.")
    group: list[Group] = key([], "Tables, each in `[[workload.group]]`.")
    step: list[Step] = key([], "Tables, each in `[[workload.step]]`.")

    @property
    def is_given(self) -> bool:
        """Otherwise the scenario is a single allreduce."""
        return bool(self.step or self.transformer or self.trace)
