"""Fitting through the simulator: search in closed form, simulate, correct, and search again."""

from collections.abc import Sequence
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
# After two rounds, another is taken only while all stay within this many estimated events.
_MOST_EVENTS = 6e7


@dataclass(frozen=True)
class Fit:
    candidate: Candidate
    simulated_s: Array
    search: Search  # with this candidate's corrections


def _mean_error(fit: Fit) -> float:
    return float(np.mean(np.abs(np.log(fit.simulated_s / fit.search.measured_s))))


def fit_all(predictor: Predictor, times_s: Sequence[float], progress: Progress) -> Fit:
    calls, measured_s = range(len(times_s)), np.array(times_s)
    search = Search(predictor, measured_s, np.full(len(calls), True), np.ones(len(calls)))
    progress("first guess", 0)
    search, candidate = search.from_first_guesses()
    fits, events = list[Fit](), 0.0
    for number in range(1, _MOST_ROUNDS + 1):
        simulated_s, spent = predictor.simulated_s(
            candidate, calls, partial(progress, f"round {number}")
        )
        moved = np.log(simulated_s / measured_s) - search.errors(candidate)
        search = replace(search, corrections=search.corrections * np.exp(moved))
        fits.append(Fit(candidate, simulated_s, search))
        events += spent
        if np.abs(moved).max() < _SETTLED or (number > 1 and events + spent > _MOST_EVENTS):
            break
        # Corrections hold for one layout, so later rounds keep it.
        candidate = search.best(candidate, keeps_layout=True)
    return min(fits, key=_mean_error)


def _to_leave_out(calls: Sequence[Call]) -> tuple[NDArray[np.bool_], str]:
    """The calls on which a second fit is tested, and what they are.

    Users extrapolate to larger jobs, so these are the largest, if the others are of the same kind.
    """
    largest = max(calls, key=lambda call: (call.ranks, call.nodes))
    chosen = np.array([call.ranks == largest.ranks for call in calls])
    if any(c.ranks < largest.ranks and (c.nodes > 1) == (largest.nodes > 1) for c in calls):
        return chosen, f"those of the largest job, with {largest.ranks:,} ranks"
    return np.arange(len(calls)) % 3 == 1, "every third"


def predict_left_out(fit: Fit, progress: Progress) -> tuple[dict[Call, float], str]:
    """Simulates some calls on a machine that was fitted afresh to the others, and names them."""
    predictor, stage = fit.search.predictor, "points left out"
    left_out, which = _to_leave_out(predictor.calls)
    if not left_out.any():
        return {}, which
    progress(stage, 0)
    search = replace(fit.search, used=~left_out, corrections=np.ones(len(left_out)))
    search, candidate = search.from_first_guesses()
    if candidate.layout == fit.candidate.layout:
        corrected = replace(search, corrections=fit.search.corrections)
        candidate = corrected.best(candidate, keeps_layout=True)
    indices = np.flatnonzero(left_out).tolist()
    times_s, _ = predictor.simulated_s(candidate, indices, partial(progress, stage))
    calls = (predictor.calls[index] for index in indices)
    return dict(zip(calls, times_s.tolist(), strict=True)), which
