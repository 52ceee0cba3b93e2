"""What the study returns. docs/precision.md explains each field."""

import math
from itertools import chain
from typing import Literal, TypedDict

from hearsim._base.labels import printable

Scale = Literal["error_of_result", "error_of_magnitudes"]
Statistic = Literal["median", "mean", "p99", "worst", "l2"]
Infinity = Literal["kept", "NaN", "block of NaN", "refused"]

SCALE_NAMES = {"error_of_result": "the result", "error_of_magnitudes": "the sum of magnitudes"}


class Summary(TypedDict):
    """A figure is None if it is infinite, or if no trial counts."""

    trials: int
    median: float | None
    mean: float | None
    p99: float | None
    worst: float | None


class Figures(TypedDict):
    """The errors of a whole vector, or of one tensor."""

    trials: int
    l2_error: float | None
    error_of_result: Summary | None
    error_of_magnitudes: Summary | None
    infinite_errors: int | None


class TensorRow(Figures):
    name: str
    elements: int
    zero_columns: int


class Row(Figures):
    dtype: str
    op: str
    ranks: int
    shape: str
    data: str
    elements: int
    zero_columns: int
    sampled: bool
    scheme: str
    gamma: int | None
    delta: int | None
    noise: str | None
    scale_bits: int | None
    scale_block: int | None
    exponent_block: int | None
    refused: str | None
    wire_bytes: float | None
    in_network: bool | None
    leak: str | None
    infinity: Infinity | None
    largest_input: float | None
    notes: list[str]
    bits_lost: float | None
    tensors: list[TensorRow]


class Report(TypedDict):
    format: int
    version: str
    study: str
    seed: int
    notes: list[str]
    rows: list[Row]


class Budget(TypedDict):
    error: float
    scale: Scale
    statistic: Statistic


class Choice(TypedDict):
    cheapest: Row | None
    cheapest_without_leak: Row | None
    on_hosts: Row | None
    most_precise: Row | None
    warnings: list[str]


class Recommendation(Report, Choice):
    """The top-level choice is the one for the dtype with the most elements."""

    budget: Budget
    by_dtype: dict[str, Choice]


class Claim(TypedDict):
    quantity: str
    paper: str
    measured: float | None


class Reproduction(Report):
    claims: list[Claim]


def figure(row: Figures, scale: Scale, statistic: Statistic) -> float | None:
    if statistic == "l2":
        return row["l2_error"]
    summary = row[scale]
    return summary[statistic] if summary else None


def block_of(row: Row) -> int | None:
    """How many elements share a scale, or None if each has its own."""
    block = row["scale_block"] or row["exponent_block"]
    return None if block == 1 else block


def scheme_label(row: Row) -> str:
    parameters = {"γ": row["gamma"], "δ": row["delta"], "scale_bits": row["scale_bits"]}
    parameters["block"] = block_of(row)
    given = (f"{name}={value}" for name, value in parameters.items() if value is not None)
    return " ".join([row["scheme"], *given])


def statistic_label(statistic: Statistic) -> str:
    return "L2" if statistic == "l2" else statistic


def worst_tensors(rows: list[Row], scale: Scale, statistic: Statistic, most: int) -> list[int]:
    """In order, the indices of the tensors on which these rows of one setting do worst."""

    def error(tensor: TensorRow) -> float:
        value = figure(tensor, scale, statistic)
        return math.inf if tensor["infinite_errors"] else value or 0

    # Every row gets its worst tensor before any gets its second, since their errors differ widely.
    orders = [
        sorted(range(len(row["tensors"])), key=lambda index: -error(row["tensors"][index]))
        for row in rows
        if row["tensors"]
    ]
    return sorted(list(dict.fromkeys(chain.from_iterable(zip(*orders, strict=True))))[:most])


def by_setting(rows: list[Row]) -> dict[str, list[Row]]:
    """The rows that differ only in their scheme, under a title."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        ranks = f"{row['ranks']:,} ranks, {row['shape']}" if row["ranks"] > 1 else "1 rank"
        title = f"{row['dtype']} {row['op']}, {ranks}, {printable(row['data'])}"
        groups.setdefault(title, []).append(row)
    return groups
