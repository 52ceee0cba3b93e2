"""The study's tables on a terminal."""

from collections.abc import Iterator

from rich import box
from rich.table import Table

from hearsim._base.labels import printable
from hearsim.precision.results import (
    SCALE_NAMES,
    Budget,
    Choice,
    Figures,
    Recommendation,
    Report,
    Reproduction,
    Row,
    Scale,
    Statistic,
    block_of,
    by_setting,
    figure,
    scheme_label,
    statistic_label,
    worst_tensors,
)
from hearsim.report.terminal import plain_console

_COLUMNS: dict[str, tuple[Scale, Statistic]] = {
    "L2": ("error_of_result", "l2"),
    "/Result\nmedian": ("error_of_result", "median"),
    "/Result\nworst": ("error_of_result", "worst"),
    "/Sum|x|\nmedian": ("error_of_magnitudes", "median"),
    "/Sum|x|\n99%": ("error_of_magnitudes", "p99"),
    "/Sum|x|\nworst": ("error_of_magnitudes", "worst"),
}
_MOST_TENSORS = 20
_TENSOR_NAME_WIDTH = 32
_FIGURE_WIDTH = 8


def _table(first: str, *figures: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0)
    table.add_column(first, overflow="fold")
    for title in figures:
        table.add_column(title, justify="right", no_wrap=True)
    return table


def _error(row: Figures, scale: Scale, statistic: Statistic) -> str:
    summary = row["error_of_magnitudes" if statistic == "l2" else scale]
    if summary is None or not summary["trials"]:
        return "-"
    value = figure(row, scale, statistic)
    return "inf" if value is None else f"{value:.1e}" if value else "0"


def _heading(title: str, row: Row) -> str:
    zeros = row["zero_columns"]
    left_out = (
        f"; {zeros:,} of {row['elements']:,} elements are zero on every rank" if zeros else ""
    )
    return f"{title}, {row['trials']:,} trials{left_out}"


def _column_title(row: Row) -> str:
    """The scheme's label in lines that are no wider than a figure."""
    label = scheme_label(row).replace("scale_bits=", "bits=").replace("block=", "block ")
    return label.replace(" ", "\n")


def _tensor_tables(
    rows: list[Row], scale: Scale, statistic: Statistic, width: int
) -> Iterator[str | Table]:
    """A line for each tensor and a column for each row, in as many tables as the width needs."""
    rows = [row for row in rows if len(row["tensors"]) > 1]
    if not rows:
        return
    tensors = rows[0]["tensors"]
    shown = worst_tensors(rows, scale, statistic, _MOST_TENSORS)
    title = f"\nThe {statistic_label(statistic)} error of each tensor"
    if len(shown) < len(tensors):
        title += f": the worst {len(shown)} of {len(tensors):,}; --json and --out have them all"
    yield title
    name_width = min(max(len(tensors[index]["name"]) for index in shown), _TENSOR_NAME_WIDTH)
    columns = max((width - name_width) // _FIGURE_WIDTH - 1, 1)
    for some in (rows[first : first + columns] for first in range(0, len(rows), columns)):
        table = _table("Tensor", *map(_column_title, some))
        for index in shown:
            errors = (_error(row["tensors"][index], scale, statistic) for row in some)
            table.add_row(printable(tensors[index]["name"]), *errors)
        yield table


def _cells(row: Row) -> list[str]:
    if row["refused"]:
        return [scheme_label(row), "refused"]
    errors = (_error(row, *column) for column in _COLUMNS.values())
    lost = "-" if row["bits_lost"] is None else f"{row['bits_lost']:z.1f}"
    return [scheme_label(row), *errors, lost, f"{row['wire_bytes']:.2f}"]


def _remarks(rows: list[Row]) -> Iterator[str]:
    refused: dict[str, str] = {}
    for row in rows:
        if row["refused"]:
            refused.setdefault(
                row["scheme"], f"{scheme_label(row)} refused: {printable(row['refused'])}."
            )
        if count := row["infinite_errors"]:
            cause = "not finite, or not zero though every input is"
            yield f"{scheme_label(row)}: {count:,} results are {cause}."
    yield from refused.values()


def _footnotes(rows: list[Row]) -> Iterator[str]:
    yield (
        "Errors are against MPFR. /Result divides an error by the true result, and /Sum|x| by the "
        "sum of the terms' magnitudes; for a product both are the same. Bits lost compares the "
        "mean /Sum|x| error with that of plain IEEE arithmetic. Wire bytes are per element, over "
        "all rounds. L2 is the norm of the error divided by the norm of the result."
    )
    if any(map(block_of, rows)):
        yield (
            "With a block, the error is relative to the block's largest values and not to the "
            "element, so small elements can be lost."
        )
    yield "The network learns:"
    yield from dict.fromkeys(f"  {r['scheme']} {r['op']}: {r['leak']}" for r in rows if r["leak"])
    yield from dict.fromkeys(f"{r['scheme']}: {note}" for r in rows for note in r["notes"])


def print_comparison(report: Report) -> None:
    console = plain_console()
    for title, rows in by_setting(report["rows"]).items():
        table = _table("Scheme", *_COLUMNS, "Bits\nlost", "Wire\nbytes")
        for row in rows:
            table.add_row(*_cells(row))
        by_tensor = _tensor_tables(rows, "error_of_result", "l2", console.width)
        for part in (_heading(title, rows[0]), table, *_remarks(rows), *by_tensor, ""):
            console.print(part)
    console.print(*report["notes"], *_footnotes(report["rows"]), sep="\n")


def print_reproduction(report: Reproduction) -> None:
    print_comparison(report)
    table = _table("Quantity", "Measured", "Paper")
    for claim in report["claims"]:
        measured = "-" if claim["measured"] is None else f"{claim['measured']:.2g}"
        table.add_row(claim["quantity"], measured, f" {claim['paper']}")
    console = plain_console()
    console.print("", table)
    if report["study"] == "figure3":
        console.print(
            "Orders lost is log10 of the median error over the native one. Where δ=2 cannot hold "
            "a sum, the least δ that can is used; no input range is declared."
        )


def _describe(role: str, row: Row, budget: Budget) -> Iterator[str]:
    error = figure(row, budget["scale"], budget["statistic"])
    yield f"\n{role}: {scheme_label(row)}"
    yield f"  error {error:.2g}, {row['wire_bytes']:.2f} wire bytes per element"
    yield f"  the network learns {row['leak']}"
    if not row["in_network"]:
        yield "  hosts reduce, so the network saves no traffic"
    if row["largest_input"] is not None:
        yield "  its error is absolute and its range narrow: data of another size needs a new study"
    if row["infinity"] not in ("kept", "refused"):
        yield f"  an infinite input comes back as a {row['infinity']}"
    yield from (f"  {note}" for note in row["notes"])


def _roles(choice: Choice) -> Iterator[tuple[str, Row | None]]:
    """The rows to show, each after its role, and sentences on those that are missing."""
    cheapest, private = choice["cheapest"], choice["cheapest_without_leak"]
    if cheapest is None:
        yield "No scheme that was tried meets the budget.", None
        if closest := choice["most_precise"]:
            yield "Closest", closest
        return
    yield "Cheapest", cheapest
    if private is None:
        yield "No scheme that was tried meets the budget and leaks nothing.", None
    elif private != cheapest:
        yield "Cheapest that leaks nothing", private
    if (on_hosts := choice["on_hosts"]) and on_hosts != private:
        yield "Without reduction in the network", on_hosts


def print_recommendation(report: Recommendation) -> None:
    console, budget = plain_console(), report["budget"]
    scale, statistic = budget["scale"], budget["statistic"]
    for title, rows in by_setting(report["rows"]).items():
        choice = report["by_dtype"][rows[0]["dtype"]]
        roles = list(_roles(choice))
        parts: list[str | Table] = [
            _heading(title, rows[0]),
            f"Budget: {'an' if statistic == 'l2' else 'a'} {statistic_label(statistic)} error of "
            f"{budget['error']:g}, relative to {SCALE_NAMES[scale]}",
        ]
        for role, row in roles:
            parts += _describe(role, row, budget) if row else [f"\n{role}"]
        parts += _tensor_tables([row for _, row in roles if row], scale, statistic, console.width)
        parts += (f"\nWarning: {warning}" for warning in choice["warnings"])
        for part in (*parts, ""):
            console.print(part)
    caveat = "These errors are measured on this data, and are not bounds."
    console.print(*report["notes"], caveat, sep="\n")
