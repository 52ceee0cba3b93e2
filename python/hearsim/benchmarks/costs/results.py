"""What `hear fit --json` and `hear bench-gcm --json` print."""

from typing import Any, TypedDict


class Point(TypedDict):
    series: str
    x: int
    measured_s: float
    predicted_s: float
    error: float  # predicted over measured, less one


class Comparison(TypedDict):
    title: str
    x: str
    median_error: float  # of the magnitudes
    worst_error: float
    points: list[Point]


class AtSize(TypedDict):
    """The tuned ping-pong, with the settings that the benchmark ran under."""

    chunks: int
    threads: int
    measured_s: float
    predicted_s: float
    error: float
    free_overlap_s: float
    free_overlap_error: float


class Choice(TypedDict):
    chunks: int
    threads: int
    predicted_s: float
    cpu_share: float


class FitResult(TypedDict):
    format: int
    version: str
    size_bytes: int
    parameters: dict[str, Any]
    comparisons: dict[str, Comparison]
    tuned: AtSize | None
    best: Choice
    settings: dict[str, str]


class GcmRate(TypedDict):
    library: str
    key_bits: int
    size_bytes: int
    seal_bytes_per_s: float
    open_bytes_per_s: float


class GcmResult(TypedDict):
    format: int
    version: str
    rates: list[GcmRate]
    absent: dict[str, str]  # the Debian package of each library that was not there to build with
