"""The speed of each kernel on this machine, beside OpenSSL's AES-128-CTR.

The loops are native and pinned to one core. They act as rank 1 of 4 through the library's `Call`,
start a new call in each iteration, write out of place and count plaintext bytes. Floats are
standard normal and integers uniform, with one zero in 32. Decryption starts its call too, but then
opens a true four-rank result through the call that made it, since no other call's pads fit. An
`-add` kernel adds one rank's ciphertext and that of its negative in turn to the other three's sum,
so the total never outgrows its operands. `-encrypt` and `-decrypt` cover all of a scheme's rounds,
but not the sealing of `aligned`'s first; `-exponents` is one whole hop of that round. With
`-ranks1024` the other 1,020 ranks hold zeros. `aes-pad` writes one pad and reads nothing. `gcm-`
kernels are bare AES-128-GCM, as the library runs it or by OpenSSL; `-new-key` sets a key and seals.

A kernel alternates with AES-128-CTR (EVP, key set once, the same size, out of place) in slices of
250 microseconds, or one iteration if that is longer. Unless an iteration takes over a millisecond,
an untimed one comes first to warm the cache. The ratio is the median, over adjacent pairs of
slices, of OpenSSL's time over the kernel's: a change of clock speed moves both halves of a pair,
and a preemption spoils only the pair that it hits. Rates come from the median slice.
"""

import platform
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from hearsim import _native
from hearsim._base import units
from hearsim._base.output_folder import writing_to
from hearsim.benchmarks.bench_results import (
    REFERENCE_BYTES,
    ROUND_TRIP,
    SMALL_BYTES,
    BenchResult,
    Measurement,
    RoundTrip,
)
from hearsim.benchmarks.files import save_bench
from hearsim.benchmarks.targets import CALL_TARGETS, ratio_target
from hearsim.errors import InputError, nearest
from hearsim.sim.results import FORMAT

DEFAULT_SIZES = (16, 256, 4 * 2**10, 32 * 2**10, REFERENCE_BYTES, 2 * 2**20, 16 * 2**20)
_SWEEPS = {
    "none": [REFERENCE_BYTES],
    "smaller": [size for size in DEFAULT_SIZES if size <= REFERENCE_BYTES],
    "all": list(DEFAULT_SIZES),
}
DEFAULT_TIME = "30 ms"
_MAX_TIME_S = 10  # a measurement cannot be interrupted

_RATE_KEYS = {"encrypt": "encrypt", "decrypt": "decrypt", "seal": "encrypt", "open": "decrypt"}
# The rates of these kernel variants also become the scheme's own `encrypt` and `decrypt`.
_MAIN_VARIANTS = ("float32", "int32", "")


@dataclass(frozen=True)
class Step:
    kernel: str
    size_bytes: int


def _select(patterns: Sequence[str]) -> list[str]:
    names = list(_native.bench_kernels())
    chosen: set[str] = set()
    for pattern in patterns:
        matches = [name for name in names if fnmatchcase(name, f"*{pattern}*")]
        if not matches:
            close = nearest(pattern, names)
            hint = f' (did you mean "{close}"?)' if close else ""
            raise InputError(f'--kernel: no name has "{pattern}"{hint}; see hear bench --list')
        chosen.update(matches)
    return [name for name in names if name in chosen or not patterns]


def _bytes_in(size: int | str) -> int:
    try:
        return size if isinstance(size, int) else units.parse_size(size)
    except ValueError as error:
        raise InputError(f"--size: {error}") from None


def parse_size(size: int | str, most: int) -> int:
    size_bytes = _bytes_in(size)
    if not 0 < size_bytes <= most:
        raise InputError(f'--size: "{size}" is out of range; give 1 B to {units.write_size(most)}')
    return size_bytes


def _parse_kernel_size(size: int | str) -> int:
    size_bytes = _bytes_in(size)
    step, largest = _native.bench_size_step, _native.bench_max_size
    if not 0 < size_bytes <= largest or size_bytes % step:
        limits = f"a multiple of {step} B, from {step} B to {units.write_size(largest)}"
        raise InputError(f'--size: "{size}" cannot be measured; give {limits}')
    return size_bytes


def parse_duration(time: str) -> float:
    try:
        duration_s = units.parse_time(time) / units.PS_PER_S
    except ValueError as error:
        raise InputError(f"--time: {error}") from None
    if not 0 < duration_s <= _MAX_TIME_S:
        raise InputError(f'--time: "{time}" is out of range; give over 0 and up to {_MAX_TIME_S} s')
    return duration_s


def kernel_names() -> list[str]:
    return _select(())


def plan(kernels: Sequence[str], sizes: Iterable[int | str]) -> list[Step]:
    """Every measurement of a run. By default only the main kernels run at every size."""
    given = {_parse_kernel_size(size) for size in sizes}
    sweeps = {name: sweep for name, (sweep, _, _) in _native.bench_kernels().items()}

    def sizes_of(name: str) -> list[int]:
        if name.endswith(ROUND_TRIP):
            return [SMALL_BYTES]
        if given:
            return sorted(given | {REFERENCE_BYTES})
        return _SWEEPS[sweeps[name]]

    return [Step(name, size) for name in _select(kernels) for size in sizes_of(name)]


def summarise(step: Step, kernel_s: Sequence[float], aes_ctr_s: Sequence[float]) -> Measurement:
    """Medians, from the seconds per iteration of the kernel and of OpenSSL in each slice."""
    ratios = [aes / kernel for kernel, aes in zip(kernel_s, aes_ctr_s, strict=True)]
    low, median, high = statistics.quantiles(ratios, method="inclusive")
    time_s = statistics.median(kernel_s)
    return {
        "name": step.kernel,
        "size_bytes": step.size_bytes,
        "time_s": time_s,
        "bytes_per_s": step.size_bytes / time_s,
        "aes_ctr_bytes_per_s": step.size_bytes / statistics.median(aes_ctr_s),
        "ratio_to_aes_ctr": median,
        "ratio_quartiles": [low, high],
        "slices": len(ratios),
    }


def _round_trip(measured: Measurement) -> RoundTrip:
    return {
        "name": measured["name"],
        "size_bytes": measured["size_bytes"],
        "time_s": measured["time_s"],
        "aes_ctr_calls": 1 / measured["ratio_to_aes_ctr"],
        "target_aes_ctr_calls": CALL_TARGETS.get(measured["name"]),
    }


def _host_table(measured: Mapping[str, Measurement]) -> dict[str, Any]:
    """A scenario's `[host]` table, with the keys whose kernels ran."""

    def rounded(value: float) -> float:
        return float(f"{value:.3g}")

    def rate(name: str) -> str:
        return units.write_rate(rounded(measured[name]["bytes_per_s"]))

    rates: dict[str, dict[str, Any]] = {}
    for name, (_, scheme, variant) in _native.bench_kernels().items():
        if name not in measured or not scheme:
            continue
        if name.endswith(ROUND_TRIP):
            one_way_ps = round(rounded(measured[name]["time_s"] / 2 * units.PS_PER_S))
            rates.setdefault(scheme, {})["startup"] = units.write_time(one_way_ps)
        elif key := _RATE_KEYS.get(name.rpartition("-")[2]):
            table = rates.setdefault(scheme, {})
            if variant in _MAIN_VARIANTS:
                table[key] = rate(name)
            if variant:
                table.setdefault(variant, {})[key] = rate(name)
    for scheme, table in rates.items():  # a scheme's own keys come before its kernels'
        rates[scheme] = dict(sorted(table.items(), key=lambda item: isinstance(item[1], dict)))
    reduce = {"reduce": rate("float32-add")} if "float32-add" in measured else {}
    return reduce | ({"rates": rates} if rates else {})


def _cpu_model() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text(errors="replace").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()


def _result(measured: Sequence[Measurement]) -> BenchResult:
    trips = [row for row in measured if row["name"].endswith(ROUND_TRIP)]
    sweep = [row for row in measured if not row["name"].endswith(ROUND_TRIP)]
    reference = [row for row in sweep if row["size_bytes"] == REFERENCE_BYTES]
    return {
        "format": FORMAT,
        "version": _native.version,
        "cpu": _cpu_model(),
        "cpu_path": _native.cpu_path(),
        "openssl": _native.openssl_version(),
        "kernels": [{**row, "target_ratio": ratio_target(row["name"])} for row in reference],
        "round_trips": [_round_trip(row) for row in trips],
        "sweep": sweep,
        "host": _host_table({row["name"]: row for row in (*reference, *trips)}),
    }


def bench(
    kernels: Sequence[str] = (),
    sizes: Iterable[int | str] = (),
    time: str = DEFAULT_TIME,
    out: Path | str | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> BenchResult:
    """Measure, and return what `hear bench --json` prints.

    A kernel runs if its name holds one of `kernels`, which may have wildcards. `sizes` replace the
    default sweep, though 256 KiB is always measured. `time` is spent on each kernel at each size.
    `progress` is told what is about to be measured, and the fraction done.
    """
    steps = plan([kernels] if isinstance(kernels, str) else kernels, sizes)
    duration_s = parse_duration(time)
    with writing_to(out, "bench") as folder:
        measured = []
        for index, step in enumerate(steps):
            if progress:
                progress(f"{step.kernel} at {units.show_size(step.size_bytes)}", index / len(steps))
            slices = _native.bench_measure(step.kernel, step.size_bytes, duration_s)
            measured.append(summarise(step, *slices))
        result = _result(measured)
        if folder:
            save_bench(folder, result)
    return result
