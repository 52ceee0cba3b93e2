"""A table of times with named columns, as a spreadsheet or a script saves it."""

import csv
import re

from hearsim.calibration.measurements import (
    Call,
    Job,
    Measurements,
    algorithm_named,
    seconds,
    whole_number,
)
from hearsim.errors import InputError, located

_SEPARATORS = ",;\t"
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)")  # and not a spreadsheet's error, such as #REF!
_MOST_TITLE_LINES = 100
_OTHER_TITLES = {"avg_us": "time_us", "ppn": "ranks_per_node"}
_USED = ("nodes", "ranks_per_node", "ranks", "algorithm", "bytes", "time_us", "library")


def _cells(line: str, separator: str) -> list[str]:
    try:
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(f"it is no row of a table: {error}") from None
    return [cell.strip() for cell in row]


def _heading(lines: list[str]) -> tuple[int, str, list[str]] | None:
    """Its line's index, its separator and its titles."""
    for index, line in enumerate(lines[:_MOST_TITLE_LINES]):
        for separator in _SEPARATORS:
            titles = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in _cells(line, separator)]
            if {"nodes", "bytes"} <= set(titles):
                return index, separator, [_OTHER_TITLES.get(title, title) for title in titles]
    return None


def recognises(lines: list[str]) -> bool:
    return _heading(lines) is not None


def _call(row: dict[str, str], stated: Job, base: Job) -> Call:
    nodes = whole_number(row["nodes"], "nodes")
    per_node = stated.ranks_per_node or base.ranks_per_node
    if "ranks_per_node" in row:
        per_node = whole_number(row["ranks_per_node"], "ranks_per_node")
    elif "ranks" in row:
        per_node, rest = divmod(whole_number(row["ranks"], "ranks"), nodes)
        if rest:
            raise InputError(f"{nodes:,} nodes cannot share {row['ranks'][:40]} ranks equally")
    if not per_node:
        raise InputError("there is no column ranks_per_node; add it, or give --ranks-per-node")
    algorithm = algorithm_named(row.get("algorithm") or stated.algorithm or "hosts")
    return Call(nodes, per_node, algorithm, whole_number(row["bytes"], "bytes", least=0))


def read(lines: list[str], stated: Job, base: Job) -> Measurements:
    index, separator, titles = _heading(lines) or (0, "", [])
    if "time_us" not in titles:
        raise InputError(f"line {index + 1}: there is no column time_us, for microseconds")
    if twice := [title for title in _USED if titles.count(title) > 1]:
        raise InputError(f"line {index + 1}: two columns are called {twice[0]}; remove one")
    needed = 1 + max(titles.index(title) for title in _USED if title in titles)
    measurements, not_native = Measurements(), 0
    for number, line in enumerate(lines[index + 1 :], start=index + 2):
        with located(f"line {number}"):
            cells = _cells(line, separator)
            if not any(cells) or _COMMENT.match(cells[0]) or line == lines[index]:
                continue
            if len(cells) < needed:
                raise InputError("the row is cut off; complete or remove it")
            if any(cells[len(titles) :]):
                raise InputError("the row has more cells than the heading; is a comma in a number?")
            row = dict(zip(titles, cells, strict=False))
            if row.get("library", "").lower() == "libhear":
                not_native += 1
                continue
            # A spreadsheet separates with semicolons where the comma is its decimal mark.
            time_us = row["time_us"].replace(",", ".") if separator == ";" else row["time_us"]
            measurements.times_s.append((_call(row, stated, base), seconds(time_us)))
    if any(call.algorithm == "hosts" for call, _ in measurements.times_s):
        measurements.notes.append(
            "Rows without an algorithm were taken for the MPI library's own choice."
        )
    if not_native:
        measurements.notes.append(f"{not_native:,} rows of libhear, which encrypts, were skipped.")
    return measurements
