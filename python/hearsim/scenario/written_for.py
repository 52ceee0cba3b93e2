"""Warning of a list of steps that means something else on another number of ranks."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import PositiveInt, TypeAdapter, ValidationError

from hearsim.scenario.model import Scenario
from hearsim.scenario.workload import Step

_RECORD_AGAIN = "Record the job again: HEAR_RECORD now keeps every rank's own program."


@dataclass(frozen=True)
class WrittenFor:
    """The job that a scenario file describes before its cases and any overrides.

    `ranks` is None if the file does not say. A recording of rank 0 is the list of steps that
    HEAR_RECORD wrote in earlier releases.
    """

    ranks: int | None = None
    is_recording_of_rank_0: bool = False

    @classmethod
    def of(cls, text: str, settings: Mapping[str, Any]) -> "WrittenFor":
        """`settings` are the file's own, by dotted key. Only a comment marks a recording."""
        is_recording_of_rank_0 = "# Recorded by HEAR_RECORD: rank 0's calls" in text
        given = [settings.get("network.hosts")]
        given += [settings.get(key, 1) for key in ("host.ranks", "jobs.count")]
        try:
            hosts, ranks, jobs = TypeAdapter(list[PositiveInt]).validate_python(given)
        except ValidationError:
            return cls(None, is_recording_of_rank_0)
        return cls(hosts * ranks // jobs, is_recording_of_rank_0)

    def notes(self, scenario: Scenario) -> list[str]:
        if not scenario.workload.step:
            return []
        ranks = scenario.job_ranks
        notes = list(self._on_offsets(scenario, ranks))
        return [self._on_recording(ranks), *notes] if self.is_recording_of_rank_0 else notes

    def _on_recording(self, ranks: int) -> str:
        if self.ranks in (None, ranks):
            return (
                "This recording holds only rank 0's steps, and is right only on as many ranks as"
                f" the recorded job had. {_RECORD_AGAIN}"
            )
        return (
            f"Warning: do not trust this time. The recording holds rank 0's steps in a job of"
            f" {self.ranks:,} ranks, and this run has {ranks:,}. Its partners are offsets that fit"
            f" only {self.ranks:,} ranks, and each broadcast is one send, which does not grow with"
            f" the job. {_RECORD_AGAIN}"
        )

    def _on_offsets(self, scenario: Scenario, ranks: int) -> Iterator[str]:
        """A long offset that wraps is a short one the other way, but in only one size of group."""
        if not self.ranks or self.ranks == ranks:
            return
        strides: dict[str | None, int] = {None: 1}  # of the groups that grow with the job
        for group in scenario.workload.group:
            if group.size is None and group.ranks is None:
                strides[group.name] = group.stride
        for step in _all_steps(scenario.workload.step):
            if not (step.wrap and step.offset and step.group in strides):
                continue
            size = self.ranks // strides[step.group]
            if size / 2 < abs(step.offset) < size:
                nearer = step.offset - size if step.offset > 0 else step.offset + size
                yield (
                    f"Warning: in the file's group of {size:,} ranks, a send with offset"
                    f" {step.offset} reaches the member at {nearer:+}. In this run's group of"
                    f" {ranks // strides[step.group]:,} it does not; if that member was meant,"
                    f" write offset = {nearer}."
                )


def _all_steps(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        yield from _all_steps(step.step or ())
