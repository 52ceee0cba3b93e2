"""From the error of every trial to a row of figures."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hearsim.precision.columns import Columns
from hearsim.precision.results import Figures, Row, Summary, TensorRow, figure
from hearsim.precision.subjects import Entry
from hearsim.precision.workloads import Workload

Errors = NDArray[np.float64]

# What is known of each trial's error, in the order of the native `Deviation`.
OF_RESULT, OF_MAGNITUDES, ABSOLUTE = SCALES = range(3)


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def summarise(errors: Errors, weights: Errors | None = None) -> Summary:
    """NaN marks a trial whose error is undefined. Quantiles are by nearest rank."""
    defined = ~np.isnan(errors)
    if not defined.any():
        return {"trials": 0, "median": None, "mean": None, "p99": None, "worst": None}
    if weights is None:
        counted = np.sort(errors[defined])
        places = [-(-counted.size * percent // 100) - 1 for percent in (50, 99)]
    else:
        order = np.argsort(errors[defined])
        counted, weights = errors[defined][order], weights[defined][order]
        running = np.cumsum(weights)
        places = [int(np.searchsorted(running, running[-1] * share)) for share in (0.5, 0.99)]
    with np.errstate(over="ignore"):
        mean = _finite(np.average(counted, weights=weights))
    return {
        "trials": counted.size,
        "median": _finite(counted[places[0]]),
        "mean": mean,
        "p99": _finite(counted[places[1]]),
        "worst": _finite(counted[-1]),
    }


def _l2_error(errors: Errors, truths: Errors, weights: Errors | None) -> float | None:
    """The norm of the absolute errors over that of the true results."""
    defined = ~np.isnan(errors)
    if not defined.any() or np.isinf(errors).any():
        return None

    def norm(values: Errors) -> tuple[float, float]:
        """The norm as two factors, since the squares could overflow or underflow a float64."""
        values = values[defined]
        if (top := float(values.max())) == 0:
            return 0, 1
        squares = np.square(values / top)
        return top, math.sqrt((squares if weights is None else squares * weights[defined]).sum())

    (error_top, error_rest), (truth_top, truth_rest) = norm(errors), norm(truths)
    if truth_top == 0:
        return None if error_top else 0.0
    return _finite(error_top / truth_top * (error_rest / truth_rest))


@dataclass(frozen=True)
class Outcome:
    """One scheme's errors by column and scale, beside the true results."""

    errors: Errors
    truths: Errors
    columns: Columns | None  # of a file

    def figures(self, part: slice | None = None) -> Figures:
        """The errors of the whole vector, or of one tensor's `part`, which needs no weights."""
        errors, truths, weights = self.errors[part or ...], self.truths[part or ...], None
        # A nonzero result in an all-zero column counts here, though that column is not a trial.
        infinite = int(np.isinf(errors[:, OF_MAGNITUDES]).sum())
        if self.columns:
            live = self.columns.live[part or ...]
            errors, truths = errors[live], truths[live]
            if part is None and self.columns.weights is not None:
                weights = self.columns.weights[live]
        return {
            "trials": len(errors),
            "l2_error": _l2_error(errors[:, ABSOLUTE], truths, weights),
            "error_of_result": summarise(errors[:, OF_RESULT], weights),
            "error_of_magnitudes": summarise(errors[:, OF_MAGNITUDES], weights),
            "infinite_errors": infinite,
        }

    def tensors(self) -> list[TensorRow]:
        """A row for each tensor. A file of a single unnamed array gets none."""
        strata = self.columns.strata if self.columns else []
        return [
            {
                "name": stratum.name,
                "elements": stratum.elements,
                "zero_columns": stratum.zero_columns,
                **self.figures(stratum.measured),
            }
            for stratum in strata
            if stratum.name or len(strata) > 1
        ]


def _bits_lost(figures: Figures, native: Figures) -> float | None:
    mean, native_mean = (figure(f, "error_of_magnitudes", "mean") for f in (figures, native))
    if mean is not None and mean == native_mean:
        return 0.0
    return math.log2(mean) - math.log2(native_mean) if mean and native_mean else None


def make_row(
    workload: Workload,
    columns: Columns | None,
    shape: str,
    entry: Entry,
    outcome: Outcome | None,
    native: Figures,
) -> Row:
    """A scheme that refused the data has no outcome."""
    subject = entry.subject
    figures: Figures = {
        "trials": native["trials"],
        "l2_error": None,
        "error_of_result": None,
        "error_of_magnitudes": None,
        "infinite_errors": None,
    }
    if outcome:
        figures = outcome.figures()
    return {
        "dtype": workload.dtype,
        "op": workload.op,
        "ranks": workload.ranks,
        "shape": shape,
        "data": workload.file.name if workload.file else str(workload.distribution),
        "trials": figures["trials"],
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
        "error_of_result": figures["error_of_result"],
        "error_of_magnitudes": figures["error_of_magnitudes"],
        "infinite_errors": figures["infinite_errors"],
        "bits_lost": _bits_lost(figures, native),
        "l2_error": figures["l2_error"],
        "scale_block": subject.scale_block,
        "exponent_block": subject.exponent_block,
        "infinity": entry.infinity,
        "largest_input": entry.largest_input,
        "elements": workload.trials,
        "zero_columns": sum(stratum.zero_columns for stratum in columns.strata) if columns else 0,
        "sampled": columns is not None and columns.weights is not None,
        "tensors": outcome.tensors() if outcome else [],
    }
