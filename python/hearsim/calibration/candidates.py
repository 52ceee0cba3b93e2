"""One guess at a machine, and the simulator's and the closed form's times for it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hearsim import _native
from hearsim._base import units
from hearsim.calibration.closed_form import Array, ClosedForm
from hearsim.calibration.machine import Machine, Settings, scenario_of
from hearsim.calibration.measurements import Call
from hearsim.calibration.parameters import Parameter, Values
from hearsim.errors import InputError, located
from hearsim.scenario.experiment import Experiment, Run
from hearsim.sim.preparation import prepare
from hearsim.sim.spec import Spec
from hearsim.simulation import Simulation

Layout = Mapping[str, str | int]


@dataclass(frozen=True)
class Candidate:
    layout: Layout
    values: Values  # of the candidate's parameters and thresholds


def label(call: Call) -> str:
    return (
        f"{call.nodes:,} × {call.ranks_per_node:,} ranks, {call.algorithm}, "
        f"{units.show_size(call.bytes)}"
    )


class Predictor:
    """Predicts the times of the measured calls, in their order, on any candidate."""

    def __init__(self, machine: Machine, calls: Sequence[Call]) -> None:
        self.machine, self.calls = machine, calls
        self.parameters: dict[str, Parameter] = {each.key: each for each in machine.parameters}
        for effect in machine.effects:
            self.parameters |= {each.key: each for each in effect.parameters}
        self.first = Candidate(
            {key: choices[0] for key, choices in machine.layouts.items()},
            {each.key: self.guess(each) for each in machine.parameters},
        )
        self._specs: list[Spec] = []
        for run in self._runs(self.first, range(len(calls))):
            with located(run.name):
                prepared = prepare(run)
            link_rate = {"network.bandwidth": prepared.host_link_bytes_per_s}
            self._specs.append(prepared.spec | link_rate | {"run.host_algorithms": []})
        self._closed_forms: dict[tuple[str | int, ...], ClosedForm | None] = {}

    def guess(self, parameter: Parameter) -> float:
        return self.machine.known.get(parameter.key, parameter.guess)

    def settings(self, candidate: Candidate) -> Settings:
        fitted = {
            key: self.parameters[name].written(value)
            for name, value in candidate.values.items()
            for key in self.parameters[name].keys
        }
        return fitted | dict(candidate.layout) | self.machine.given

    def closed_form(self, layout: Layout) -> ClosedForm | None:
        """None if some call cannot run in this layout."""
        name = tuple(layout.values())
        if name not in self._closed_forms:
            keys = {
                key: units.parse_size(value) if key == "allreduce.short" else value
                for key, value in layout.items()
            }
            try:
                self._closed_forms[name] = ClosedForm(self.calls, [s | keys for s in self._specs])
            except _native.InputError as error:
                if layout == self.first.layout:
                    raise InputError(str(error)) from None
                self._closed_forms[name] = None
        return self._closed_forms[name]

    def simulated_s(
        self, candidate: Candidate, indices: Sequence[int], progress: Callable[[float], None]
    ) -> Array:
        """The times that `hear simulate` gives for these calls on this candidate."""
        simulation = self._simulation(candidate, indices)
        work, done = simulation.work_left(), [0.0] * len(indices)

        def note_progress(index: int, fraction: float) -> None:
            done[index] = fraction * work[index]
            progress(sum(done) / sum(work))

        return np.array([run["time_s"] for run in simulation.run(note_progress)["runs"]])

    def events(self, candidate: Candidate) -> list[float]:
        """An estimate of the work of simulating each call."""
        return self._simulation(candidate, range(len(self.calls))).work_left()

    def _simulation(self, candidate: Candidate, indices: Sequence[int]) -> Simulation:
        return Simulation(Experiment("calibration", self._runs(candidate, indices)))

    def _runs(self, candidate: Candidate, indices: Sequence[int]) -> tuple[Run, ...]:
        settings, is_of_gpus = self.settings(candidate), self.machine.is_of_gpus
        return tuple(
            Run(label(call), {}, scenario_of(call, settings, is_of_gpus=is_of_gpus))
            for call in (self.calls[index] for index in indices)
        )
