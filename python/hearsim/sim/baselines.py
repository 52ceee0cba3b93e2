"""Each run's speed-up over its baseline, as the runs finish in any order."""

from collections import defaultdict
from collections.abc import Mapping

from hearsim.scenario.experiment import Experiment
from hearsim.sim.results import RunResult, stopped_early


class Baselines:
    def __init__(self, experiment: Experiment) -> None:
        self._pairs: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by either member
        for run, baseline in enumerate(experiment.baseline_indices()):
            if baseline is not None:
                for member in {run, baseline}:
                    self._pairs[member].append((run, baseline))

    def compare(self, newest: int, finished: Mapping[int, RunResult]) -> None:
        """Fill in `speedup` and `baseline` wherever the run `newest` completes a pair."""
        for own, other in self._pairs[newest]:
            if (run := finished.get(own)) and (baseline := finished.get(other)):
                run["baseline"] = baseline["name"]
                compares = run["time_s"] and not (stopped_early(run) or stopped_early(baseline))
                run["speedup"] = baseline["time_s"] / run["time_s"] if compares else None
