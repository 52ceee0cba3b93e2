"""Tables on stdout."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from hearsim.report import tables
from hearsim.sim.results import Result

_UNWRAPPED_NAME = 14  # letters for which a table of 80 columns has room
_MOST_RUNS_IN_DETAIL = 10


def plain_console() -> Console:
    """A console on stdout that reads no markup in the user's text."""
    return Console(markup=False, highlight=False, emoji=False)


def plain_table(text_titles: Sequence[str] = (), figure_titles: Sequence[str] = ()) -> Table:
    """An empty table: columns of text, which may wrap, and then right-aligned ones of figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in text_titles:
        table.add_column(title, overflow="fold")
    for title in figure_titles:
        table.add_column(title, justify="right", no_wrap=True)
    return table


def _drawn(columns: tables.Table) -> Table:
    table = plain_table()
    for column in columns:
        if column.numeric:
            table.add_column(column.title, justify="right", no_wrap=True)
        else:
            short_names = column is columns[0] and max(map(len, column.cells)) <= _UNWRAPPED_NAME
            table.add_column(column.title, overflow="fold", no_wrap=short_names)
    for row in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*map(tables.printable, row))
    return table


def print_result(result: Result, *, details: bool = False) -> None:
    """Without `details`, several runs get only the tables that their scenario calls for."""
    console, runs = plain_console(), result["runs"]
    details = details or len(runs) == 1
    if heading := tables.heading(runs):
        console.print(heading, end="\n\n")
    has_steps = any(run["steps"] for run in runs)
    workload = has_steps and (details or len(runs) <= _MOST_RUNS_IN_DETAIL)
    if has_steps and not workload and (grid := tables.grid(runs)):
        console.print("Simulated time and speed-up", _drawn(grid), "", _drawn(tables.by_case(runs)))
    else:
        console.print(_drawn(tables.summary(runs, narrow=True)))
    network = details or any(run["retransmissions"] for run in runs)
    for wanted, title, table in (
        (details or workload, "Where the simulated time goes", tables.split),
        (workload, "Steps", tables.steps),
        (network, "Network", tables.network),
    ):
        if wanted and len(columns := table(runs)) > 1:
            console.print(f"\n{title}")
            console.print(_drawn(columns))
    footnotes = [*(tables.network_footnotes(runs) if network else ()), *tables.footnotes(result)]
    if footnotes:
        console.print("", *map(tables.printable, footnotes), sep="\n")
