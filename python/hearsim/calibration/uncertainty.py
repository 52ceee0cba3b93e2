"""Which parameters the measured times determine, and how closely."""

import math
from collections.abc import Iterator

import numpy as np

from hearsim.calibration.candidates import Candidate
from hearsim.calibration.closed_form import Array
from hearsim.calibration.fitting import Fit
from hearsim.calibration.parameters import Effect
from hearsim.calibration.results import ParameterRow, Status

_LEAST_NOISE = 0.02
_WIDEST = math.log(1.5)  # standard error of a determined parameter's logarithm
_STEP = 0.05
_ALIKE = 1.0  # two fits whose costs differ by less are equally good


def _continuous(fit: Fit) -> Iterator[ParameterRow]:
    """A row for each continuous parameter, from the slopes of the errors and without the prior."""
    search, candidate = fit.search, fit.candidate
    keys = search.continuous_keys(candidate)

    def errors_with(key: str, step: float) -> Array:
        value = candidate.values[key] * math.exp(step)
        return search.errors(Candidate(candidate.layout, {**candidate.values, key: value}))

    slopes = np.array([errors_with(key, _STEP) - errors_with(key, -_STEP) for key in keys])
    slopes /= 2 * _STEP * max(float(np.sqrt(np.mean(search.errors(candidate) ** 2))), _LEAST_NOISE)
    information = slopes @ slopes.T
    covariance = np.linalg.inv(information + 1e-2 * np.eye(len(keys)))
    deviations = np.sqrt(np.diag(covariance))
    for index, key in enumerate(keys):
        parameter, value = search.predictor.parameters[key], candidate.values[key]
        status: Status = "undetermined"
        if deviations[index] <= _WIDEST:
            status, remark = "fitted", f"±{math.expm1(deviations[index]):.0%}"
        elif not slopes[index].any():
            remark = "no point depends on it"
        elif information[index, index] < _WIDEST**-2:
            remark = "it changes no time by much"
        else:
            likeness = np.abs(covariance[index]) / deviations
            likeness[index] = 0
            remark = f"{keys[int(likeness.argmax())]} can make up for it"
        yield {"key": key, "value": parameter.written(value), "status": status, "remark": remark}


def _as_good(fit: Fit, choice: Effect | str) -> list[Candidate]:
    """The alternatives that fit the times as well, not counting the penalty for complexity."""
    search = fit.search

    def cost(candidate: Candidate) -> float:
        total, tuned = search.tuned(candidate)
        return total - search.penalty(tuned)

    own = cost(fit.candidate)
    return [c for c in search.alternatives(fit.candidate, choice) if cost(c) < own + _ALIKE]


def _threshold(fit: Fit, effect: Effect) -> ParameterRow:
    assert effect.threshold
    key, written = effect.threshold.key, effect.threshold.written
    value = fit.candidate.values[key]
    sizes = [value, *(c.values[key] for c in _as_good(fit, effect) if key in c.values)]
    is_open = min(sizes) <= 2 ** effect.sizes[0] or max(sizes) >= 2 ** effect.sizes[-1]
    span = f"{written(min(sizes))} to {written(max(sizes))} fit as well"
    return {
        "key": key,
        "value": written(value),
        "status": "undetermined" if is_open and len(set(sizes)) > 1 else "fitted",
        "remark": span if len(set(sizes)) > 1 else "",
    }


def _layout(fit: Fit, key: str) -> ParameterRow:
    value = fit.candidate.layout[key]
    others = [c.layout[key] for c in _as_good(fit, key) if c.layout[key] != value]
    is_open = len(others) + 1 == len(fit.search.predictor.machine.layouts[key])
    remark = f"{', '.join(map(str, others))} would fit as well" if others else ""
    return {
        "key": key,
        "value": value,
        "status": "undetermined" if is_open else "fitted",
        "remark": "any value fits as well" if is_open else remark,
    }


def parameter_rows(fit: Fit) -> list[ParameterRow]:
    machine = fit.search.predictor.machine
    rows = [*_continuous(fit), *(_layout(fit, key) for key in machine.layouts)]
    for effect in machine.effects:
        if effect.cost.key not in fit.candidate.values:
            rows += [
                {"key": each.key, "value": None, "status": "unused", "remark": "no point shows it"}
                for each in effect.parameters
            ]
        elif effect.threshold:
            rows.append(_threshold(fit, effect))
    return sorted(rows, key=lambda row: row["key"])
