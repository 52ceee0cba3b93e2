"""What the study returns. docs/precision.md explains each field."""

from typing import Literal, TypedDict

Scale = Literal["error_of_result", "error_of_magnitudes"]
Statistic = Literal["median", "mean", "p99", "worst"]


class Summary(TypedDict):
    """A figure is None if it is infinite, or if no trial counts."""

    trials: int
    median: float | None
    mean: float | None
    p99: float | None
    worst: float | None


class Row(TypedDict):
    dtype: str
    op: str
    ranks: int
    shape: str
    data: str
    trials: int
    scheme: str
    gamma: int | None
    delta: int | None
    noise: str | None
    scale_bits: int | None
    refused: str | None
    wire_bytes: float | None
    in_network: bool | None
    leak: str | None
    notes: list[str]
    error_of_result: Summary | None
    error_of_magnitudes: Summary | None
    infinite_errors: int | None
    bits_lost: float | None


class Report(TypedDict):
    format: int
    version: str
    study: str
    seed: int
    rows: list[Row]


class Budget(TypedDict):
    error: float
    scale: Scale
    statistic: Statistic


class Recommendation(Report):
    budget: Budget
    cheapest: Row | None
    cheapest_without_leak: Row | None
    on_hosts: Row | None
    most_precise: Row | None


class Claim(TypedDict):
    quantity: str
    paper: str
    measured: float | None


class Reproduction(Report):
    claims: list[Claim]


def figure(row: Row, scale: Scale, statistic: Statistic) -> float | None:
    summary = row[scale]
    return summary[statistic] if summary else None


def scheme_label(row: Row) -> str:
    parameters = {"γ": row["gamma"], "δ": row["delta"], "scale_bits": row["scale_bits"]}
    given = (f"{name}={value}" for name, value in parameters.items() if value is not None)
    return " ".join([row["scheme"], *given])


def by_setting(rows: list[Row]) -> dict[str, list[Row]]:
    """The rows that differ only in their scheme, under a title."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        ranks = f"{row['ranks']:,} ranks, {row['shape']}" if row["ranks"] > 1 else "1 rank"
        groups.setdefault(f"{row['dtype']} {row['op']}, {ranks}, {row['data']}", []).append(row)
    return groups
