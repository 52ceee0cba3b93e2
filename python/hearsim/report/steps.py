"""A workload's steps, as the few rows that a table or a plot has room for."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from hearsim.scenario.named_keys import named_tables
from hearsim.sim.results import RunResult, StepResult


@dataclass(frozen=True)
class StepRow:
    label: str
    kind: str
    how: str  # the scheme and the algorithm, or else the kind
    repeats: int
    time_s: float


def _how(step: StepResult) -> str:
    levels = "hierarchical" if step["hierarchical"] else None
    return " ".join(filter(None, (step["scheme"], levels, step["algorithm"]))) or step["kind"]


def _summed(label: str, rows: Sequence[StepRow]) -> StepRow:
    kind = rows[0].kind
    how = rows[0].how if len({row.how for row in rows}) == 1 else kind
    return StepRow(label, kind, how, sum(r.repeats for r in rows), sum(r.time_s for r in rows))


def _by_kind(run: RunResult) -> list[StepRow]:
    """A row for each named step, and one for the unnamed steps that are alike."""
    given = {step["name"] for step in named_tables(run["scenario"]["workload"]["step"])}
    groups: dict[tuple[str | None, str, str], list[StepRow]] = defaultdict(list)
    for step in run["steps"]:
        name, kind, how = step["name"], step["kind"], _how(step)
        unnamed = name not in given and re.fullmatch(rf"{kind} [\d.]+", name)
        row = StepRow(name, kind, how, step["repeats"], step["time_s"])
        groups[None if unnamed else name, kind, how].append(row)
    ways = Counter(kind for name, kind, _ in groups if name is None)

    def label(kind: str, how: str) -> str:
        text = f"{kind} ({how})" if ways[kind] > 1 else kind
        return f"unnamed {text}" if text in given else text

    return [_summed(name or label(kind, how), rows) for (name, kind, how), rows in groups.items()]


def _longest_labels(rows: Iterable[StepRow], most: int) -> Collection[str]:
    """The labels that keep a row of their own: those with the longest times.

    Room is left for one more row for each kind of step among the rest.
    """
    kinds = {row.label: row.kind for row in sorted(rows, key=lambda row: -row.time_s)}
    labels, kept = list(kinds), min(most, len(kinds))
    while kept and kept + len({kinds[label] for label in labels[kept:]}) > most:
        kept -= 1
    rest = Counter(kinds[label] for label in labels[kept:])
    return {*labels[:kept], *(label for label in labels[kept:] if rest[kinds[label]] == 1)}


def step_rows(runs: Sequence[RunResult], most: int) -> list[list[StepRow]]:
    """Each run's rows in the program's order, under at most `most` labels, or one for each kind.

    If there are more, the shortest are summed by kind, so that every kind stays in sight.
    """
    grouped = [_by_kind(run) for run in runs]
    shown = _longest_labels((row for rows in grouped for row in rows), most)
    folded = []
    for rows in grouped:
        others = defaultdict(list)
        for row in rows:
            if row.label not in shown:
                others[f"other {row.kind} steps"].append(row)
        kept = [row for row in rows if row.label in shown]
        folded.append([*kept, *(_summed(label, rest) for label, rest in others.items())])
    return folded
