"""CSV as spreadsheets and data frames write it: a row for each rank, or else a headed column."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearsim.errors import InputError
from hearsim.scenario_files import MAX_TABLE_BYTES, read_text

_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf(inity)?|nan)", re.IGNORECASE)
_STARTS_AS_NUMBER = re.compile(r"[+-]?[.,]?\d")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_WITH_COMMA = re.compile(r"[+-]?\d+,\d+")
_RANK = re.compile(r"(rank|host|worker|gpu)[ _-]?(\d+)", re.IGNORECASE)
_INDEX_HEADINGS = {"", "rank", "host", "worker", "gpu", "index", "id", "element", "unnamed: 0"}

Row = tuple[int, list[str]]  # its line, and its cells


def _rows(text: str) -> Iterator[Row]:
    lines = text.replace("\N{MINUS SIGN}", "-").split("\n")
    last = next((line for line in reversed(lines) if line.strip(" ;,\t") and line[0] != "#"), "")
    delimiter = next(
        (mark for mark in ";\t|," if mark in last), " " if " " in last.strip() else ","
    )
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            stripped = [cell.strip() for cell in cells]
            while stripped and not stripped[-1]:
                stripped.pop()
            if stripped and not stripped[0].startswith("#"):
                yield reader.line_num, stripped
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from None


def _is_heading(cells: list[str]) -> bool:
    """A title or a header. A rank's row may start with a label, but has numbers after it."""
    names_an_index = cells[0].lower() in _INDEX_HEADINGS and _counts_up(cells[1:])
    return names_an_index or not any(
        _STARTS_AS_NUMBER.match(c) or _NUMBER.fullmatch(c) for c in cells
    )


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(start + i) for i in range(len(cells))] for start in (0, 1))


def _without_margins(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The header, and the rows of values; both without a first column of labels."""
    first = next((index for index, (_, cells) in enumerate(rows) if not _is_heading(cells)), None)
    if first is None:
        raise InputError("it holds no numbers; write one row of values for each rank")
    header, body = rows[first - 1][1] if first else [], rows[first:]
    # A data frame without names numbers its columns, which is plain to see only above fractions.
    fractions = any(not cell.lstrip("+-").isdigit() for _, cells in body[1:2] for cell in cells)
    if not header and fractions and len(body[0][1]) > 2 and _counts_up(body[0][1]):
        header, body = body[0][1], body[1:]
    named = len(header) == len(body[0][1]) and header[0].lower() in _INDEX_HEADINGS
    labelled = not any(
        _NUMBER.fullmatch(cells[0]) or _STARTS_AS_NUMBER.match(cells[0]) for _, cells in body
    )
    if named or labelled:
        return header[1 - len(body[0][1]) :], [(line, cells[1:]) for line, cells in body]
    return header, body


def _check(body: list[Row]) -> None:
    first_line, width = body[0][0], len(body[0][1])
    for line, cells in body:
        if len(cells) != width:
            raise InputError(
                f"line {line} has {len(cells)} values, but line {first_line} has {width}"
            )
        for column, cell in enumerate(cells, start=1):
            if not _NUMBER.fullmatch(cell):
                problem = f'"{cell[:40]}" is not a plain number' if cell else "it is empty"
                raise InputError(f"line {line}, value {column}: {problem}; write it like -1234.5")
    commas = [(line, cell) for line, cells in body for cell in cells if "," in cell]
    points = any("." in cell for _, cells in body for cell in cells)
    if commas and (points or all(_THOUSANDS.fullmatch(cell) for _, cell in commas)):
        line, cell = commas[0]
        raise InputError(
            f'line {line}: the comma in "{cell}" is ambiguous; use a decimal point and no separator'
        )


def _values(row: Row, dtype: str) -> NDArray[Any]:
    line, cells = row
    try:
        if np.dtype(dtype).kind in "iub":
            return np.array([int(cell) for cell in cells], dtype)
        wide = np.array([float(cell.replace(",", ".")) for cell in cells])
        with np.errstate(over="ignore"):
            values = wide.astype(dtype)
        if (np.isfinite(wide) == np.isfinite(values)).all():
            return values
    except (ValueError, OverflowError):
        pass
    raise InputError(f"line {line}: {dtype} cannot hold one of its values; choose another dtype")


def read_table(path: Path, dtype: str) -> NDArray[Any]:
    """Text has no type, so the caller names one."""
    text = read_text(path, MAX_TABLE_BYTES)
    header, body = _without_margins(list(_rows(text)))
    _check(body)
    lines = text.split("\n")
    if (
        np.dtype(dtype).kind not in "iub"
        and len(header) != 2
        and all(_WITH_COMMA.fullmatch(lines[line - 1].strip()) for line, _ in body)
    ):
        raise InputError(
            f"line {body[0][0]} may be two values, or one with a decimal comma; use decimal points"
        )
    values = np.stack([_values(row, dtype) for row in body])
    ranks = [int(found[2]) for name in header if (found := _RANK.fullmatch(name))]
    if len(ranks) == values.shape[1]:
        return values.T[np.argsort(ranks)]
    return values
