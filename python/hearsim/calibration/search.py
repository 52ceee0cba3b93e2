"""Finding the machine whose closed-form times, corrected by a factor each, fit best.

The errors are logarithms of predicted over measured time, and large ones count in proportion and
not squared, since a shared machine has outliers. Each parameter is drawn weakly to its first guess,
so a parameter that the times do not determine stays at that guess.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from hearsim.calibration.candidates import Candidate, Predictor
from hearsim.calibration.closed_form import Array
from hearsim.calibration.parameters import Effect

_LEAST_NOISE = 0.04  # the model is no closer than this to any real library
_THRESHOLD_LOG_SPREAD = 2.0
# A further parameter, or another layout, must lower the cost by this. A typical error adds 0.4.
_PENALTY = 2.0
_PASSES = 2


@dataclass(frozen=True)
class Search:
    predictor: Predictor
    measured_s: Array
    used: NDArray[np.bool_]  # the calls that are fitted
    corrections: Array  # simulated over closed-form time
    noise: float = 0.1  # the typical error that no machine would remove

    def predicted_s(self, candidate: Candidate) -> Array:
        closed_form = self.predictor.closed_form(candidate.layout)
        assert closed_form
        return self.corrections * closed_form.times_s(candidate.values)

    def errors(self, candidate: Candidate) -> Array:
        return np.asarray(np.log(self.predicted_s(candidate) / self.measured_s)[self.used])

    def continuous_keys(self, candidate: Candidate) -> list[str]:
        return [key for key in candidate.values if self.predictor.parameters[key].unit != "size"]

    def tuned(self, start: Candidate) -> tuple[float, Candidate]:
        """The least cost with this layout and these thresholds, and the values that have it."""
        if not self.predictor.closed_form(start.layout):
            return math.inf, start
        keys = self.continuous_keys(start)
        parameters = [self.predictor.parameters[key] for key in keys]
        guesses = np.log([self.predictor.guess(each) for each in parameters])
        spreads = np.array([each.log_spread for each in parameters])
        lowest, highest = np.log([each.limits for each in parameters]).reshape(-1, 2).T

        def at(logs: Array) -> Candidate:
            values = dict(zip(keys, np.exp(logs).tolist(), strict=True))
            return Candidate(start.layout, {**start.values, **values})

        def residuals(logs: Array) -> Array:
            errors = self.errors(at(logs)) / self.noise
            softened = errors * np.sqrt(2 / (1 + np.sqrt(1 + errors**2)))
            return np.append(softened, (logs - guesses) / spreads)

        first = np.clip(np.log([start.values[key] for key in keys]), lowest, highest)
        found = least_squares(residuals, first, bounds=(lowest, highest), ftol=1e-4, max_nfev=50)
        return float(found.cost) + self.penalty(start), at(found.x)

    def best(self, start: Candidate, *, keeps_layout: bool) -> Candidate:
        """Tries each layout key and each effect in turn, with the others as they are."""
        machine = self.predictor.machine
        least, best = self.tuned(start)
        for _ in range(_PASSES):
            before = least
            for choice in (*machine.effects, *(() if keeps_layout else machine.layouts)):
                tried = map(self.tuned, self.alternatives(best, choice))
                least, best = min([(least, best), *tried], key=lambda pair: pair[0])
            if before - least < _PENALTY:
                break
        return best

    def with_noise_of(self, candidate: Candidate) -> "Search":
        """Precise times justify more parameters than noisy ones."""
        noise = float(np.mean(np.abs(self.errors(candidate))))
        return replace(self, noise=max(noise, _LEAST_NOISE))

    def from_first_guesses(self) -> tuple["Search", Candidate]:
        """The keys that decide which links messages cross are first tried in all combinations."""
        start, layouts = self.start(), self.predictor.machine.layouts
        keys = [key for key in layouts if key != "allreduce.short"]
        tried = (
            self.tuned(
                Candidate({**start.layout, **dict(zip(keys, values, strict=True))}, start.values)
            )
            for values in itertools.product(*(layouts[key] for key in keys))
        )
        rough = self.best(min(tried, key=lambda pair: pair[0])[1], keeps_layout=False)
        search = self.with_noise_of(rough)
        return search, search.best(rough, keeps_layout=False)

    def alternatives(self, candidate: Candidate, choice: Effect | str) -> Iterator[Candidate]:
        """With other values of a layout key, or with and without an effect."""
        if isinstance(choice, str):
            for value in self.predictor.machine.layouts[choice]:
                yield Candidate({**candidate.layout, choice: value}, candidate.values)
            return
        guesses = {each.key: self.predictor.guess(each) for each in choice.parameters}
        without = {key: value for key, value in candidate.values.items() if key not in guesses}
        if not self._is_in_base(choice):
            yield Candidate(candidate.layout, without)
        yield Candidate(candidate.layout, without | guesses)
        for power in choice.sizes:
            assert choice.threshold
            yield Candidate(candidate.layout, without | guesses | {choice.threshold.key: 2**power})

    def start(self) -> Candidate:
        """The first guesses, with the effects that the base scenario has."""
        first = self.predictor.first
        values = dict(first.values)
        for effect in filter(self._is_in_base, self.predictor.machine.effects):
            values |= {each.key: self.predictor.guess(each) for each in effect.parameters}
        return Candidate(first.layout, values)

    def _is_in_base(self, effect: Effect) -> bool:
        return effect.cost.key in self.predictor.machine.known

    def penalty(self, candidate: Candidate) -> float:
        """The cost of the candidate's complexity: its parameters, and each changed layout key.

        A threshold's distance from its guess adds a little, which settles ties.
        """
        predictor = self.predictor
        penalty = _PENALTY * len(candidate.values)
        penalty += _PENALTY * sum(
            v != predictor.first.layout[k] for k, v in candidate.layout.items()
        )
        for key in candidate.values.keys() - set(self.continuous_keys(candidate)):
            guess = predictor.guess(predictor.parameters[key])
            penalty += (math.log(candidate.values[key] / guess) / _THRESHOLD_LOG_SPREAD) ** 2 / 2
        return penalty
