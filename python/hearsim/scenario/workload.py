"""The keys of a workload: groups of ranks, and the steps that they take."""

from typing import Annotated

from pydantic import Field

from hearsim import _native
from hearsim.scenario.fields import (
    Bytes,
    Count,
    Integer,
    OneOf,
    Picoseconds,
    PositiveCount,
    Section,
    WideCount,
    key,
)


class Group(Section):
    """Disjoint groups of one size. Each runs a step by itself."""

    name: str = Field(description="What a step's `group` calls it.")
    size: PositiveCount | None = key(None, "Ranks in each group; together they hold all ranks.")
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
    source: str | None = key(None, "`receive`: the send step whose message it waits for.")
    dtype: Annotated[str, OneOf(_native.dtypes)] | None = key(None, "Unset, `allreduce.dtype`.")
    op: Annotated[str, OneOf(_native.ops)] | None = key(None, "Unset, `allreduce.op`.")
    scheme: Annotated[str, OneOf(_native.schemes)] | None = key(None, "Unset, `allreduce.scheme`.")
    algorithm: Annotated[str, OneOf(_native.algorithms)] | None = key(
        None, "Unset, `allreduce.algorithm`."
    )


class Workload(Section):
    repeat: PositiveCount = key(1, "Iterations of all the steps.")
    seal: bool | None = key(
        None, "Seal what is not an allreduce. Unset, it is sealed unless every scheme is `plain`."
    )
    group: list[Group] = key([], "Tables, each in `[[workload.group]]`.")
    step: list[Step] = key([], "Tables, each in `[[workload.step]]`.")
