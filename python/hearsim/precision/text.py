"""The study's tables on a terminal."""

from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Table

from hearsim.precision.results import (
    Recommendation,
    Report,
    Reproduction,
    Row,
    Scale,
    Statistic,
    by_setting,
    figure,
    scheme_label,
)

_COLUMNS: dict[str, tuple[Scale, Statistic]] = {
    "/Result\nmedian": ("error_of_result", "median"),
    "/Result\nworst": ("error_of_result", "worst"),
    "/Sum|x|\nmedian": ("error_of_magnitudes", "median"),
    "/Sum|x|\n99%": ("error_of_magnitudes", "p99"),
    "/Sum|x|\nworst": ("error_of_magnitudes", "worst"),
}
_SCALE_NAMES = {"error_of_result": "the result", "error_of_magnitudes": "the sum of magnitudes"}


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def _table(first: str, *figures: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0)
    table.add_column(first, overflow="fold")
    for title in figures:
        table.add_column(title, justify="right", no_wrap=True)
    return table


def _error(row: Row, scale: Scale, statistic: Statistic) -> str:
    summary = row[scale]
    if summary is None or not summary["trials"]:
        return "-"
    value = summary[statistic]
    return "inf" if value is None else f"{value:.1e}" if value else "0"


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
            refused.setdefault(row["scheme"], f"{scheme_label(row)} refused: {row['refused']}.")
        if count := row["infinite_errors"]:
            cause = "not finite, or not zero though every input is"
            yield f"{scheme_label(row)}: {count:,} results are {cause}."
    yield from refused.values()


def _footnotes(rows: list[Row]) -> Iterator[str]:
    yield (
        "Errors are against MPFR, over the true result and over the sum of magnitudes (for a "
        "product, the same). Bits lost compares the mean of the latter with plain IEEE. Wire "
        "bytes are per element, over all rounds."
    )
    yield "The network learns:"
    yield from dict.fromkeys(f"  {r['scheme']} {r['op']}: {r['leak']}" for r in rows if r["leak"])
    yield from dict.fromkeys(f"{r['scheme']}: {note}" for r in rows for note in r["notes"])


def print_comparison(report: Report) -> None:
    console = _console()
    for title, rows in by_setting(report["rows"]).items():
        table = _table("Scheme", *_COLUMNS, "Bits\nlost", "Wire\nbytes")
        for row in rows:
            table.add_row(*_cells(row))
        console.print(f"{title}, {rows[0]['trials']:,} trials", table, *_remarks(rows), sep="\n")
        console.print()
    console.print(*_footnotes(report["rows"]), sep="\n")


def print_reproduction(report: Reproduction) -> None:
    print_comparison(report)
    table = _table("Quantity", "Measured", "Paper")
    for claim in report["claims"]:
        measured = "-" if claim["measured"] is None else f"{claim['measured']:.2g}"
        table.add_row(claim["quantity"], measured, f" {claim['paper']}")
    console = _console()
    console.print("", table)
    if report["study"] == "figure3":
        console.print(
            "Orders lost is log10 of the median error over the native one. Where δ=2 cannot hold "
            "a sum, the least δ that can is used; no input range is declared."
        )


def _describe(role: str, row: Row, report: Recommendation) -> Iterator[str]:
    error = figure(row, report["budget"]["scale"], report["budget"]["statistic"])
    yield f"\n{role}: {scheme_label(row)}"
    yield f"  error {error:.2g}, {row['wire_bytes']:.2f} wire bytes per element"
    yield f"  the network learns {row['leak']}"
    if not row["in_network"]:
        yield "  hosts reduce, so the network saves no traffic"
    if row["scheme"] in ("fixed", "hfp-log"):
        yield "  its error is absolute and its range narrow: data of another size needs a new study"
    yield from (f"  {note}" for note in row["notes"])


def print_recommendation(report: Recommendation) -> None:
    budget = report["budget"]
    ((title, rows),) = by_setting(report["rows"]).items()
    lines = [
        f"{title}, {rows[0]['trials']:,} trials",
        f"Budget: a {budget['statistic']} error of {budget['error']:g}, "
        f"relative to {_SCALE_NAMES[budget['scale']]}",
    ]
    cheapest, private = report["cheapest"], report["cheapest_without_leak"]
    if cheapest is None:
        lines.append("\nNo scheme that was tried meets the budget.")
        if closest := report["most_precise"]:
            lines += _describe("Closest", closest, report)
    else:
        lines += _describe("Cheapest", cheapest, report)
        if private is None:
            lines.append("\nNo scheme that was tried meets the budget and leaks nothing.")
        elif private != cheapest:
            lines += _describe("Cheapest that leaks nothing", private, report)
        if (on_hosts := report["on_hosts"]) and on_hosts != private:
            lines += _describe("Without reduction in the network", on_hosts, report)
    lines.append("\nThese errors are measured on a sample, and are not bounds.")
    _console().print(*lines, sep="\n")
