"""A calibration for the terminal."""

from rich.table import Table

from hearsim._base.labels import printable
from hearsim._base.units import show_size, show_time
from hearsim.calibration.results import Calibration, Errors, Status
from hearsim.report.terminal import plain_console, plain_table


def _points(result: Calibration) -> Table:
    figures = ["Nodes", "Ranks\neach", "Size", "Measured", "Simulated", "Error", "If left\nout"]
    table = plain_table(["Algorithm"], figures)
    for point in result["points"]:
        table.add_row(
            point["algorithm"],
            f"{point['nodes']:,}",
            f"{point['ranks_per_node']:,}",
            show_size(point["bytes"]),
            show_time(point["measured_s"]),
            show_time(point["simulated_s"]),
            f"{point['error']:+.0%}",
            "" if point["left_out_error"] is None else f"{point['left_out_error']:+.0%}",
        )
    return table


def _parameters(result: Calibration, status: Status, title: str) -> Table:
    table = plain_table([title, "Value", ""], [])
    for row in result["parameters"]:
        if row["status"] == status:
            table.add_row(row["key"], str(row["value"]), row["remark"])
    return table


def _summary(title: str, errors: Errors) -> str:
    return (
        f"{title}: median error {errors['median']:.1%}, worst {errors['worst']:.1%} "
        f"({errors['points']:,} points)"
    )


def print_calibration(result: Calibration) -> None:
    console = plain_console()
    console.print(_points(result))
    for table in (
        _parameters(result, "fitted", "Fitted"),
        _parameters(result, "undetermined", "The data cannot determine"),
    ):
        if table.row_count:
            console.print("", table)
    if unused := [row["key"] for row in result["parameters"] if row["status"] == "unused"]:
        console.print(f"\nNo point shows these, so they are unset: {', '.join(unused)}.")
    console.print("", _summary("Fitted points", result["fitted"]), sep="\n")
    if result["left_out"]:
        console.print(_summary("Points left out", result["left_out"]))
    console.print("", *map(printable, result["notes"]), sep="\n")
    if result["scenario_file"]:
        console.print(
            printable(f"Wrote {result['scenario_file']} and {result['plot_file']}."), soft_wrap=True
        )
