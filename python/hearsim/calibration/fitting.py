"""Fitting through the simulator: search in closed form, simulate, correct, and search again."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hearsim.calibration.candidates import Candidate, Predictor
from hearsim.calibration.closed_form import Array
from hearsim.calibration.measurements import Call
from hearsim.calibration.results import Progress
from hearsim.calibration.search import Search

_MOST_ROUNDS = 4
_SETTLED = 0.01  # no correction moved by more than this
_EVENTS_OF_A_ROUND = 1.5e7  # estimated; some ten seconds of one core


@dataclass(frozen=True)
class Fit:
    candidate: Candidate
    simulated_s: Array  # NaN for a call that was not simulated
    search: Search  # with this candidate's corrections


def _mean_error(fit: Fit) -> float:
    return float(np.mean(np.abs(fit.search.errors(fit.candidate))))


def _affordable(events: Sequence[float]) -> list[int]:
    """The quickest calls, as many as one round has time for."""
    order = np.argsort(events, kind="stable")
    count = np.count_nonzero(np.cumsum(np.take(events, order)) <= _EVENTS_OF_A_ROUND)
    return sorted(order[: max(count, 1)].tolist())


def _nearest(calls: Sequence[Call], among: list[int]) -> list[int]:
    """For each call, the most alike of those that are listed."""

    def distance(one: Call, other: Call) -> tuple[bool, float]:
        ratios = (one.nodes / other.nodes, one.ranks / other.ranks, one.bytes / other.bytes)
        return one.algorithm != other.algorithm, sum(abs(math.log(ratio)) for ratio in ratios)

    return [min(among, key=lambda index: distance(call, calls[index])) for call in calls]


def _simulated(fit: Fit, indices: list[int], progress: Callable[[float], None]) -> Fit:
    """Simulates these calls. Each other call takes the correction of the nearest simulated one."""
    search, simulated_s = fit.search, fit.simulated_s.copy()
    simulated_s[indices] = search.predictor.simulated_s(fit.candidate, indices, progress)
    known = np.flatnonzero(~np.isnan(simulated_s)).tolist()
    moved = simulated_s / search.predicted_s(fit.candidate)
    corrections = (search.corrections * moved)[_nearest(search.predictor.calls, known)]
    return Fit(fit.candidate, simulated_s, replace(search, corrections=corrections))


def fit_all(predictor: Predictor, times_s: Sequence[float], progress: Progress) -> Fit:
    count = len(times_s)
    progress("first guess", 0)
    search, candidate = Search(
        predictor, np.array(times_s), np.full(count, True), np.ones(count)
    ).from_first_guesses()
    quick, fits = _affordable(predictor.events(candidate)), list[Fit]()
    for number in range(1, _MOST_ROUNDS + 1):
        if fits:
            # Corrections hold for one layout, so later rounds keep it.
            search = fits[-1].search
            candidate = search.best(candidate, keeps_layout=True)
        unsimulated = Fit(candidate, np.full(count, np.nan), search)
        fits.append(_simulated(unsimulated, quick, partial(progress, f"round {number}")))
        if np.abs(np.log(fits[-1].search.corrections / search.corrections)).max() < _SETTLED:
            break
    best = min(fits, key=_mean_error)
    slow = [index for index in range(count) if index not in quick]
    return _simulated(best, slow, partial(progress, "longest calls")) if slow else best


def _to_leave_out(calls: Sequence[Call]) -> tuple[NDArray[np.bool_], str]:
    """The calls on which a second fit is tested, and a phrase that describes them.

    Users extrapolate to larger jobs, so the largest job is left out. That needs a smaller job that
    also spans several nodes, or also fits into one. Without it, every third call is left out.
    """
    largest = max(calls, key=lambda call: (call.ranks, call.nodes))
    chosen = np.array([call.ranks == largest.ranks for call in calls])
    if any(c.ranks < largest.ranks and (c.nodes > 1) == (largest.nodes > 1) for c in calls):
        return chosen, f"those of the largest job, with {largest.ranks:,} ranks"
    return np.arange(len(calls)) % 3 == 1, "every third"


def predict_left_out(fit: Fit, progress: Progress) -> tuple[dict[Call, float], str]:
    """Predicts some calls on a machine that was fitted afresh to the others, and names them."""
    predictor, stage = fit.search.predictor, "points left out"
    left_out, which = _to_leave_out(predictor.calls)
    if not left_out.any():
        return {}, which
    progress(stage, 0)
    search = replace(fit.search, used=~left_out, corrections=np.ones(len(left_out)))
    search, candidate = search.from_first_guesses()
    indices = simulated = np.flatnonzero(left_out).tolist()
    times_s = np.full(len(left_out), np.nan)
    if candidate.layout == fit.candidate.layout:
        search = replace(search, corrections=fit.search.corrections)
        candidate = search.best(candidate, keeps_layout=True)
        # The corrected closed form stands in for the calls that take longest to simulate.
        times_s = search.predicted_s(candidate)
        quick = _affordable(np.take(predictor.events(candidate), indices).tolist())
        simulated = [indices[place] for place in quick]
    times_s[simulated] = predictor.simulated_s(candidate, simulated, partial(progress, stage))
    return {predictor.calls[index]: float(times_s[index]) for index in indices}, which
