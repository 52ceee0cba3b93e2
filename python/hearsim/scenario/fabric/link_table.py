"""The rows and columns of an edge list: its title, its heading, and a link in each other row."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from hearsim._base import units
from hearsim.errors import InputError, located
from hearsim.scenario.fabric.names import pattern_of
from hearsim.scenario.fabric.wiring import MAX_NAME_LENGTH, Link
from hearsim.scenario.network import Network

MAX_ROW_LENGTH = 4096
FORMATS = "an edge list, ibnetdiscover's plain output or Slurm's topology.conf"
_MAX_ROWS_ABOVE_LINKS = 8
_ROWS_THAT_SHOW_THE_FORMAT = 3

_NAME_HEADING = re.compile(
    r"(from|to|source|target|destination|src|dst|(node|device)[ _]?[12ab]|host|switch)"
    r"([ _]?(node|name|device))?"
)
_PORT_HEADING = re.compile(r"((local|src|source|from)[ _]?)?(port|interface)([ _]?[1a])?")
_QUANTITY_HEADINGS = {
    "bandwidth": re.compile(r"(link[ _]?)?(bandwidth|bw\b|rate|speed)"),
    "latency": re.compile(r"(link[ _]?)?(latency|lat\b|delay)"),
}
# In the order of their columns where there is no heading.
_PARSERS: dict[str, Callable[[object], float]] = {
    "bandwidth": units.parse_rate,
    "latency": units.parse_time,
}


class Row(NamedTuple):
    line: int
    cells: list[str]


def split_row(line: int, text: str) -> Row:
    if len(text) > MAX_ROW_LENGTH:
        raise InputError(f"line {line} has over {MAX_ROW_LENGTH:,} characters; expected {FORMATS}")
    if separator := next((mark for mark in ";,\t" if mark in text), None):
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        return Row(line, [cell.strip() for cell in cells])
    first, *rest = text.split(maxsplit=2)
    # A number and its unit are one cell, and so are a heading and its unit in brackets.
    others = re.findall(r"[\d.]\S*(?:\s+[^\d\s.]\S*)?|\S+(?:\s+[(\[]\S*)?", "".join(rest[1:]))
    return Row(line, [first, *rest[:1], *others])


@dataclass(frozen=True)
class _Columns:
    names: tuple[int, int] = (0, 1)
    quantities: dict[int, tuple[str, str]] = field(default_factory=dict)  # which, and its unit
    titled: frozenset[int] = frozenset()

    def ends(self, row: Row) -> tuple[str, str]:
        first, second = (row.cells[i] if i < len(row.cells) else "" for i in self.names)
        return first, second


def _columns_under(heading: Row) -> _Columns | None:
    """None unless the row has the words of a heading."""
    words = [cell.lower() for cell in heading.cells]
    quantities = {}
    for quantity, pattern in _QUANTITY_HEADINGS.items():
        for column in [i for i, word in enumerate(words) if pattern.match(word)][:1]:
            unit = re.search(r"[(\[]([^()\[\]]+)[)\]]$", heading.cells[column])
            quantities[column] = (quantity, unit[1] if unit else "")
    names = [column for column, word in enumerate(words) if _NAME_HEADING.fullmatch(word)]
    # "node1 node2" is a heading, and "node1 switch" a link.
    if len(names) < 2 or words[names[0]][-1].isdigit() != words[names[1]][-1].isdigit():
        if min(quantities, default=0) < 2:
            return None
        names = [0, 1]
    titled = frozenset(column for column, word in enumerate(words) if word)
    return _Columns((names[0], names[1]), quantities, titled)


def _find_heading(rows: list[Row]) -> tuple[int, _Columns] | None:
    """The heading's index and columns. A row that shares a node with another one is a link."""
    for index, row in enumerate(rows[:-1][:_MAX_ROWS_ABOVE_LINKS] or rows):
        if columns := _columns_under(row):
            if all(_NAME_HEADING.fullmatch(cell.lower()) for cell in row.cells[:2]):
                return index, columns
            titles = set(columns.ends(row)) - {""}
            others = (other for other in rows[index + 1 :] if other.cells != row.cells)
            if all(titles.isdisjoint(columns.ends(other)) for other in others):
                return index, columns
    return None


def _count_titles(rows: list[Row]) -> int:
    """How many of the first rows are titles: their first two cells resemble no name below."""
    last_rows = {pattern_of(name): i for i, row in enumerate(rows) for name in row.cells[:2]}
    for index, row in enumerate(rows[:_MAX_ROWS_ABOVE_LINKS]):
        if any(name and last_rows[pattern_of(name)] > index for name in row.cells[:2]):
            return index
    return 0


def _quantity_in(cell: str) -> str | None:
    """Which quantity a cell holds, if its unit tells."""
    for quantity, parse in _PARSERS.items():
        try:
            parse(cell)
        except ValueError:
            continue
        return quantity if cell[-1].isalpha() else None
    return None


def _check_names(first: str, second: str) -> None:
    if not first or not second:
        raise InputError(
            f'"{(first or second)[:40]}" is no link; '
            'write two names, and optionally "100 Gb/s" and then "300 ns"'
        )
    if re.fullmatch(r"<?-+>?", second):
        raise InputError(f'leave out "{second}"; write just the two names')
    for name in (first, second):
        if len(name) > MAX_NAME_LENGTH:
            raise InputError(f'the name "{name[:40]}…" is over {MAX_NAME_LENGTH} characters long')
        if re.search(r"[\[{]\d+(-|\.\.)\d", name):
            raise InputError(
                f'"{name}" would be one node, not a range; write a line for each link. '
                'Only a line that starts with "hosts:" takes ranges'
            )
    if first == second:
        raise InputError(f"it joins {first} with itself")


class LinkTable:
    def __init__(self, rows: list[Row], network: Network) -> None:
        self._network = network
        self._unused: dict[int, str] = {}  # the first cell of each column that was passed over
        heading = _find_heading(rows)
        titles, self._columns = heading or (_count_titles(rows), _Columns())
        self._titles, body = rows[:titles], rows[titles:]
        if heading:
            body = [row for row in body if row.cells != rows[titles].cells]
        self._nodes = {name for row in body for name in self._columns.ends(row)}
        for title in self._titles:
            if not heading and _PORT_HEADING.fullmatch("".join(title.cells[1:2]).lower()):
                raise InputError(
                    f"line {title.line}: the second column holds ports, and not nodes; "
                    'head the two columns of nodes "from" and "to"'
                )
            if set(self._columns.ends(title)) & self._nodes:
                self._refuse_if_link(title)
        self.links = [self._located_link(row, index) for index, row in enumerate(body)]

    @property
    def note(self) -> str:
        """What was passed over, as sentences to append."""
        titles = ", ".join(f"line {row.line}" for row in self._titles)
        cells = [f'column {i + 1} ("{cell[:20]}")' for i, cell in sorted(self._unused.items())]
        unused = ", ".join(cells[:6]) + (", …" if cells[6:] else "")
        return (titles and f" Taken for a title: {titles}.") + (unused and f" Not used: {unused}.")

    def _refuse_if_link(self, title: Row) -> None:
        others = [cell for i, cell in enumerate(title.cells) if i not in self._columns.names]
        if all(self._columns.ends(title)) and all(map(_quantity_in, filter(None, others))):
            raise InputError(f"line {title.line}: this link stands above the heading; move it down")

    def _located_link(self, row: Row, index: int) -> Link:
        try:
            return self._link(row)
        except InputError as error:
            doubt = f". The file must be {FORMATS}" if index < _ROWS_THAT_SHOW_THE_FORMAT else ""
            raise InputError(f"line {row.line}: {error}{doubt}") from None

    def _link(self, row: Row) -> Link:
        first, second = self._columns.ends(row)
        _check_names(first, second)
        with located(f"the link from {first} to {second}"):
            values = self._quantities(row)
        rate = values.get("bandwidth", self._network.bandwidth)
        return Link(
            row.line, (first, second), rate, int(values.get("latency", self._network.latency))
        )

    def _quantities(self, row: Row) -> dict[str, float]:
        """A cell is known by its heading, by its unit, or as a number by its place."""
        columns, values = self._columns, dict[str, float]()
        headed = {quantity for i, (quantity, _) in columns.quantities.items() if i < len(row.cells)}
        by_place = dict(enumerate(_PARSERS, start=2))
        for column, cell in enumerate(row.cells):
            if not cell or column in columns.names:
                continue
            quantity, unit = columns.quantities.get(column, (None, ""))
            if quantity is None:
                quantity = _quantity_in(cell)
                if not quantity and column not in columns.titled and re.match(r"[-+.]?\d", cell):
                    quantity = by_place.get(column)
                if quantity is None or quantity in headed:
                    self._pass_over(column, cell)
                    continue
            if quantity in values:
                raise InputError(f'"{cell[:40]}" is a second {quantity}')
            try:
                values[quantity] = _PARSERS[quantity](cell + unit if cell[-1].isdigit() else cell)
            except ValueError as error:
                raise InputError(str(error)) from None
        return values

    def _pass_over(self, column: int, cell: str) -> None:
        if cell in self._nodes and column not in self._columns.titled:
            raise InputError(f"{cell} is a third node; write a line for each link")
        self._unused.setdefault(column, cell)
