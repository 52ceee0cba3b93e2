"""CSV as spreadsheets and data frames write it: a row for each rank, or else a headed column."""

import csv
import re
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearsim._base.text_files import MAX_TABLE_BYTES, read_text
from hearsim.errors import InputError

_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf(inity)?|nan)", re.IGNORECASE)
_STARTS_AS_NUMBER = re.compile(r"[+-]?[.,]?\d")
# The name of a layer in a numbered list, such as 0.weight or 10.attn.0. What could be a number with
# a typo, an exponent or a suffix, such as 1.o5, 1.e, 1.d0 or 2.f, is not one.
_NUMBERED_LAYER = re.compile(
    r"\d+(\.\d+)*[._/](?![oli\d]+$|[defj]\d*(-\d+)?$|[a-z]\d+$)[a-z_][\w./:-]*", re.IGNORECASE
)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_WITH_COMMA = re.compile(r"[+-]?\d+,\d+")
_RANK = re.compile(r"(rank|host|worker|gpu)[ _-]?(\d{1,18})", re.IGNORECASE)
_ID = r"([ _-]?(id|index|no|number))?"
_RANK_HEADING = re.compile(rf"(global[ _-]?)?rank{_ID}", re.IGNORECASE)
_INDEX_HEADING = re.compile(
    rf"|unnamed: \d+|id|idx|index|((global|local)[ _-]?)?"
    rf"(rank|host|node|worker|gpu|element|step|epoch|iteration){_ID}",
    re.IGNORECASE,
)
_NAME_HEADING = re.compile(
    r"(layer|module|param(eter)?|tensor)([ _-]?name)?|name|key", re.IGNORECASE
)
_MISSING = re.compile(r"#?n/?a|null|none|#[a-z/0]+[!?]", re.IGNORECASE)
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_MOST_DIGITS = 18
_NO_NUMBERS = "it holds no numbers; write one row of values for each rank"

Row = tuple[int, list[str]]  # its line, and its cells


def _rows(text: str) -> Iterator[Row]:
    lines = text.replace("\N{MINUS SIGN}", "-").split("\n")
    lines = ["" if line.startswith("```") else line for line in lines]  # a Markdown fence
    last = next((line for line in reversed(lines) if line.strip(" ;,\t") and line[0] != "#"), "")
    delimiter = next(
        (mark for mark in ";\t|," if mark in last), " " if " " in last.strip() else ","
    )
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    seen_values = False
    try:
        for cells in reader:
            stripped = [cell.strip() for cell in cells]
            while stripped and not stripped[-1]:
                stripped.pop()
            if stripped and stripped[0].startswith("#") and not _MISSING.fullmatch(stripped[0]):
                # numpy.savetxt writes its header as a comment.
                names = [name for cell in stripped if (name := cell.lstrip("# "))]
                is_header = len(names) > 1 and (
                    all(map(_RANK.fullmatch, names[1:])) or _RANK_HEADING.fullmatch(names[0])
                )
                stripped = names if is_header and not seen_values and _is_heading(names) else []
            if stripped:
                seen_values = seen_values or not _is_heading(stripped)
                yield reader.line_num, stripped
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from None


def _is_value(cell: str) -> bool:
    """A number, or what stands where one should."""
    return not _NUMBERED_LAYER.fullmatch(cell) and bool(
        _STARTS_AS_NUMBER.match(cell) or _NUMBER.fullmatch(cell) or _MISSING.fullmatch(cell)
    )


def _is_label(cell: str) -> bool:
    is_word = (cell[:1].isalpha() or cell[:1] == "_") and not _is_value(cell)
    return is_word or bool(_NUMBERED_LAYER.fullmatch(cell))


def _is_heading(cells: list[str]) -> bool:
    """A title or a header. A rank's row may start with a label, but has numbers after it."""
    numbered = list(dropwhile(_INDEX_HEADING.fullmatch, cells))
    return (numbered != cells and _counts_up(numbered)) or not any(map(_is_value, cells))


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(start + i) for i in range(len(cells))] for start in (0, 1))


def _has_fractions(rows: list[Row]) -> bool:
    numbers = (cell for _, cells in rows for cell in cells if _NUMBER.fullmatch(cell))
    return any(not number.lstrip("+-").isdigit() for number in numbers)


def _names_ranks(header: list[str]) -> bool:
    """Whether the header has a column of rank numbers, or a column for each rank."""
    columns = [name for name in header if _RANK.fullmatch(name)]
    return len(columns) > 1 or any(map(_RANK_HEADING.fullmatch, header))


def _split_header(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """A name for each column, or none at all, and the rows below."""
    first = next((index for index, (_, cells) in enumerate(rows) if not _is_heading(cells)), None)
    if first is None:
        raise InputError(_NO_NUMBERS)
    above, body = [cells for _, cells in rows[:first]], rows[first:]
    top = body[0][1]
    if fitting := [cells for cells in above if len(cells) == len(top)]:
        # Of a title, names and units, only the names can say which columns are not values.
        return max(fitting, key=lambda cells: sum(map(_is_known_name, cells))), body
    if above and len(above[-1]) > len(top) and _names_ranks(above[-1]):
        raise InputError(
            f'line {body[0][0]}, column "{above[-1][len(top)]}": it is empty; fill or remove it'
        )
    # R leaves out the heading of its row names.
    has_row_names = not _is_value(top[0]) or (len(top) > 2 and _counts_up([c[0] for _, c in body]))
    if above and len(above[-1]) == len(top) - 1 and has_row_names:
        return ["", *above[-1]], body
    # A data frame without names numbers its columns, which is plain to see only above fractions.
    if len(top) > 2 and _counts_up(top) and _has_fractions(body[1:]):
        if top[0] == "1":
            raise InputError(
                f"line {body[0][0]} may number the columns; remove it, or write 1.0 if it is data"
            )
        return top, body[1:]
    return [], body


def _is_known_name(name: str) -> bool:
    return bool(name and (_INDEX_HEADING.fullmatch(name) or _RANK.fullmatch(name)))


def _rank_order(numbers: list[int], places: list[str]) -> list[int]:
    """The indices that sort ranks' numbers, which must run on from 0 or 1."""
    order = sorted(range(len(numbers)), key=numbers.__getitem__)
    for expected, index in enumerate(order, min(*numbers, 1)):
        if numbers[index] < expected:
            raise InputError(
                f"{places[index]}: rank {numbers[index]} is there twice; "
                "write all the values of a rank in one row"
            )
        if numbers[index] > expected:
            raise InputError(f"{places[index]}: rank {expected} is missing; add it, or renumber")
    return order


def _check_shape(body: list[Row]) -> None:
    first_line, width = body[0][0], len(body[0][1])
    for line, cells in body:
        if _SUMMARY.fullmatch(cells[0]):
            raise InputError(f'line {line}: "{cells[0]}" is not a rank; remove that row')
        if len(cells) != width:
            raise InputError(
                f"line {line} has {len(cells)} values, but line {first_line} has {width}; "
                "every rank needs the same"
            )


def _holds_numbers(column: int, body: list[Row]) -> bool:
    return any(_NUMBER.fullmatch(cells[column]) for _, cells in body)


def _labels_beside_ranks(header: list[str], body: list[Row], known: set[int]) -> set[int]:
    """If some columns are headed as ranks, the indices of the others, which hold labels."""
    others = {index for index, name in enumerate(header) if not _RANK.fullmatch(name)}
    if len(header) - len(others) < 2:
        return set()
    for index in sorted(others - known):
        if _holds_numbers(index, body) and not _NAME_HEADING.fullmatch(header[index]):
            raise InputError(
                f'column "{header[index]}" holds numbers, but is not headed as a rank like the '
                'others; correct its heading, or head it "name" if it holds labels'
            )
    return others


def _without_labels(header: list[str], body: list[Row]) -> tuple[list[str], list[Row]]:
    """The columns of values, with the rows in the order that a column of ranks gives."""
    labels = {
        index
        for index, name in enumerate(header)
        if (_INDEX_HEADING.fullmatch(name) and (name or not any(header[:index])))
        or all(_is_label(cells[index]) for _, cells in body)
        or (_NAME_HEADING.fullmatch(name) and not _holds_numbers(index, body))
    }
    labels |= _labels_beside_ranks(header, body, labels)
    first_column = [cells[0] for _, cells in body]
    if not any(map(_is_value, first_column)):
        labels.add(0)
    if not labels and len(body) > 2 and _counts_up(first_column) and _has_fractions(body):
        raise InputError(
            f"line {body[0][0]}: the first column counts the rows; head it "
            f'"rank" in a row that names every column, or write {first_column[0]}.0 if it is data'
        )
    for index, name in enumerate(header):
        if _RANK_HEADING.fullmatch(name) and all(cells[index].isdecimal() for _, cells in body):
            numbers = [int(cells[index][:_MOST_DIGITS]) for _, cells in body]
            body = [body[i] for i in _rank_order(numbers, [f"line {line}" for line, _ in body])]
    if len(labels) == len(body[0][1]):
        raise InputError(_NO_NUMBERS)

    def kept(cells: list[str]) -> list[str]:
        return [cell for index, cell in enumerate(cells) if index not in labels]

    return kept(header), [(line, kept(cells)) for line, cells in body]


def _check_numbers(header: list[str], body: list[Row]) -> None:
    for line, cells in body:
        for column, cell in enumerate(cells, start=1):
            if not _NUMBER.fullmatch(cell):
                problem = f'"{cell[:40]}" is not a plain number' if cell else "it is empty"
                place = f'column "{header[column - 1]}"' if header else f"value {column}"
                remedy = "write it like -1234.5"
                if cell and not _holds_numbers(column - 1, body):
                    remedy += ', or head the column "name" if it holds labels'
                raise InputError(f"line {line}, {place}: {problem}; {remedy}")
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
    header, body = _split_header(list(_rows(text)))
    _check_shape(body)
    header, body = _without_labels(header, body)
    _check_numbers(header, body)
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
        return values.T[_rank_order(ranks, [f'column "{name}"' for name in header])]
    return values
