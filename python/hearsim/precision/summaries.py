"""From the error of every trial to a row of figures."""

import math

import numpy as np
from numpy.typing import NDArray

from hearsim.precision.results import Row, Summary
from hearsim.precision.subjects import Entry
from hearsim.precision.workloads import Workload

Errors = NDArray[np.float64]


def summarise(errors: Errors) -> Summary:
    """NaN marks a trial whose error is undefined. Quantiles are by nearest rank."""
    counted = np.sort(errors[~np.isnan(errors)])
    if counted.size == 0:
        return {"trials": 0, "median": None, "mean": None, "p99": None, "worst": None}

    def finite(value: float) -> float | None:
        return float(value) if math.isfinite(value) else None

    def percentile(percent: int) -> float | None:
        return finite(counted[-(-counted.size * percent // 100) - 1])

    with np.errstate(over="ignore"):
        mean = finite(counted.mean())
    return {
        "trials": counted.size,
        "median": percentile(50),
        "mean": mean,
        "p99": percentile(99),
        "worst": percentile(100),
    }


def _bits_lost(mean: float | None, native_mean: float | None) -> float | None:
    if mean is not None and mean == native_mean:
        return 0.0
    return math.log2(mean) - math.log2(native_mean) if mean and native_mean else None


def make_row(
    workload: Workload, shape: str, entry: Entry, errors: Errors | None, native_mean: float | None
) -> Row:
    """`errors` is trials by the two scales, or None for a scheme that refused the data."""
    subject = entry.subject
    row: Row = {
        "dtype": workload.dtype,
        "op": workload.op,
        "ranks": workload.ranks,
        "shape": shape,
        "data": workload.file.path.name if workload.file else str(workload.distribution),
        "trials": workload.trials,
        "scheme": subject.scheme,
        "gamma": subject.gamma,
        "delta": subject.delta,
        "noise": subject.noise,
        "scale_bits": subject.scale_bits,
        "refused": entry.refused,
        "wire_bytes": entry.wire_bytes,
        "in_network": entry.in_network,
        "leak": entry.leak,
        "notes": list(entry.notes),
        "error_of_result": None,
        "error_of_magnitudes": None,
        "infinite_errors": None,
        "bits_lost": None,
    }
    if errors is not None:
        row["error_of_result"] = summarise(errors[:, 0])
        row["error_of_magnitudes"] = summary = summarise(errors[:, 1])
        row["infinite_errors"] = int(np.isinf(errors[:, 1]).sum())
        row["bits_lost"] = _bits_lost(summary["mean"], native_mean)
    return row
