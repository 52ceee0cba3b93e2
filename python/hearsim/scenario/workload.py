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
    LongPicoseconds,
    OneOf,
    PositiveCount,
    Section,
    WideCount,
    key,
)


class Group(Section):
    """Disjoint communicators. Each runs a step by itself."""

    name: str = Field(description="The name by which a step's `group` refers to this table.")
    size: PositiveCount | None = key(
        None,
        "Number of ranks in each group. If unset, a group takes all of the job's ranks that are "
        "`stride` apart.",
    )
    stride: PositiveCount = key(1, "Distance between consecutive ranks of a group.")
    ranks: list[list[Count]] | None = key(
        None, "A list of ranks for each group. It replaces `size` and `stride`."
    )


class Step(Section):
    name: str | None = key(
        None,
        "The step's name in results, messages and keys. If unset, the step is called by its kind "
        "and position.",
    )
    kind: Annotated[str, OneOf(_native.step_kinds)] | None = key(None, "What the step does.")
    step: list["Step"] | None = key(
        None, "A list of nested steps that run in order. A step has either this list or a `kind`."
    )
    repeat: PositiveCount = key(1, "Number of times that the step runs.")
    group: str | None = key(
        None, "The name of the groups that run the step. If unset, all ranks form one group."
    )
    time: LongPicoseconds | None = key(None, "For `compute`: how long the computation takes.")
    size: Bytes | None = key(
        None,
        "Size of each rank's vector or message. In an all-gather or a reduce-scatter, the size of "
        "one rank's block.",
    )
    elements: WideCount | None = key(
        None, "The size as a number of elements of `dtype`. It replaces `size`."
    )
    overlap: bool = key(
        False, "Whether a rank continues without waiting for this communication to finish."
    )
    offset: Integer | None = key(
        None, "For `send`: member i of a group sends to member i + offset."
    )
    wrap: bool = key(
        False, "For `send`: whether `offset` wraps around, so that the group forms a ring."
    )
    root: Count = key(
        0,
        "For `reduce` and `broadcast`: the member that receives the total, or that sends the "
        "vector.",
    )
    source: str | None = key(
        None, "For `receive`: the name of the send step whose message it waits for."
    )
    dtype: Annotated[str, OneOf(_native.dtypes)] | None = key(
        None, "Element type. If unset, it is `allreduce.dtype`."
    )
    op: Annotated[str, OneOf(_native.ops)] | None = key(
        None, "Reduction operation. If unset, it is `allreduce.op`."
    )
    scheme: Annotated[str, OneOf(_native.schemes)] | None = key(
        None, "Encryption scheme. If unset, it is `allreduce.scheme`."
    )
    algorithm: Annotated[str, OneOf(_native.algorithms)] | None = key(
        None,
        "Where and how the collective runs. If unset, it follows `workload.algorithm` or "
        "`allreduce.algorithm`.",
    )


class Transformer(Section):
    """A training step, which is made from the model and from how it is divided."""

    layers: PositiveCount = Field(description="Number of transformer blocks.")
    hidden: PositiveCount = Field(description="Hidden size (the width of the model).")
    feed_forward: PositiveCount | None = key(
        None, "Inner width of each feed-forward block. If unset, it is 4 × `hidden`."
    )
    gated: bool = key(False, "Whether the feed-forward block has three matrices, as with SwiGLU.")
    heads: PositiveCount = key(
        1, "Number of attention heads. Only its ratio to `key_value_heads` affects the result."
    )
    key_value_heads: PositiveCount | None = key(
        None, "Number of key-value heads, for grouped-query attention. If unset, it equals `heads`."
    )
    vocabulary: Count = key(
        0, "Vocabulary size: the rows of the input embedding, and of the output embedding."
    )
    sequence: PositiveCount = Field(description="Tokens in a sequence.")
    micro_batch: PositiveCount = key(1, "Sequences in one micro-batch.")
    micro_batches: PositiveCount = key(
        1, "Micro-batches that each data-parallel replica processes in a training step."
    )
    batch: PositiveCount | None = key(
        None,
        "Global batch size: the sequences of all replicas in a training step. It replaces "
        "`micro_batches`.",
    )
    dtype: Annotated[str, OneOf(("bfloat16", "float16", "float32", "float64"))] = key(
        "bfloat16", "Element type of activations, parameters and gradients."
    )
    flops: FlopRate = Field(
        description='The rate of computation that one GPU sustains, such as `"400 TFLOP/s"`.'
    )
    tensor_parallel: PositiveCount = key(1, "Number of ranks over which each layer is split.")
    pipeline_parallel: PositiveCount = key(1, "Number of pipeline stages.")
    data_parallel: PositiveCount | None = key(
        None, "Number of data-parallel replicas. If unset, there are as many as the hosts hold."
    )
    sharded: bool = key(
        False, "Whether each replica keeps only a shard of the parameters, as in FSDP."
    )
    overlap: bool = key(True, "Whether communication between replicas overlaps with computation.")


class Workload(Section):
    repeat: PositiveCount = key(1, "Number of times that the whole workload runs.")
    seal: bool | None = key(
        None,
        "Whether to seal (encrypt and authenticate) the data that is moved but not reduced. If "
        "unset, it is sealed unless every scheme is `plain`.",
    )
    algorithm: Annotated[str, OneOf(_native.algorithms)] | None = key(
        None, "The algorithm of [collectives other than allreduce](workloads.md#where-a-step-runs)."
    )
    trace: Path | None = key(
        None,
        "[Traces](traces.md) to replay, one for each rank: a file, a folder or a glob pattern.",
    )
    transformer: Transformer | None = key(None, "A generated training step, in place of `step`.")
    group: list[Group] = key(
        [], "[Groups of ranks](workloads.md#groups), each written as a `[[workload.group]]` table."
    )
    step: list[Step] = key(
        [], "The job's [steps](workloads.md#steps), each written as a `[[workload.step]]` table."
    )

    @property
    def is_given(self) -> bool:
        """Otherwise the scenario is a single allreduce."""
        return bool(self.step or self.transformer or self.trace)
