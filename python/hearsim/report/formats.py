"""Results as JSON and CSV text."""

import csv
import io
import json
import shlex
from collections.abc import Mapping, Sequence

from hearsim._base.labels import as_csv_cells
from hearsim.scenario.keys import flatten
from hearsim.scenario.named_keys import NamedKey
from hearsim.sim.results import Result, RunResult


def to_json(report: Mapping[str, object]) -> str:
    return json.dumps(report, indent=2, allow_nan=False) + "\n"


def rows_as_csv(rows: Sequence[Mapping[str, object]], columns: Sequence[str] = ()) -> str:
    """Without `columns`, every key of any row."""
    text = io.StringIO()
    columns = columns or list(dict.fromkeys(column for row in rows for column in row))
    writer = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _row(run: RunResult) -> dict[str, object]:
    row = flatten({name: value for name, value in run.items() if name != "swept"})
    del row["model.rounds"], row["steps"]
    if program := run.get("program"):
        del row["program.stdout"], row["program.stderr"]
        row |= {f"program.{name}": shlex.join(program[name]) for name in ("command", "cfg")}
    row["job_times_s"] = "; ".join(map(str, run["job_times_s"]))
    row |= {f"steps.{step['name']}.time_s": step["time_s"] for step in run["steps"]}
    row |= {f"scenario.{key}": value for key, value in run["swept"].items() if NamedKey.parse(key)}
    return row | {"ideal": "; ".join(run["ideal"]), "notes": "; ".join(run["notes"])}


def to_csv(result: Result) -> str:
    """One row per run, with nested fields under dotted names."""
    return rows_as_csv([as_csv_cells(_row(run)) for run in result["runs"]])
