"""What `hear bench` reports."""

from typing import Any, TypedDict

REFERENCE_BYTES = 256 * 1024
SMALL_BYTES = 16
ROUND_TRIP = "-round-trip"


class Measurement(TypedDict):
    name: str
    size_bytes: int
    time_s: float
    bytes_per_s: float
    aes_ctr_bytes_per_s: float
    ratio_to_aes_ctr: float
    ratio_quartiles: list[float]
    slices: int


class KernelResult(Measurement):
    target_ratio: float | None


class RoundTrip(TypedDict):
    name: str
    size_bytes: int
    time_s: float
    aes_ctr_calls: float
    target_aes_ctr_calls: float | None


class BenchResult(TypedDict):
    format: int
    version: str
    cpu: str
    cpu_path: str
    openssl: str
    kernels: list[KernelResult]
    round_trips: list[RoundTrip]
    sweep: list[Measurement]
    host: dict[str, Any]
