"""What `--out` writes: JSON, CSV and a plot, named after the study, and the same by tensor."""

from hearsim._base.labels import as_csv_cells
from hearsim._base.output_folder import OutputFolder
from hearsim.precision.library import Subject
from hearsim.precision.results import Figures, Report, Row, Summary
from hearsim.report.formats import rows_as_csv, to_json
from hearsim.scenario.keys import flatten

_SETTING = ("dtype", "op", "ranks", "shape", "data")


def _cells(figures: Figures, **others: object) -> dict[str, object]:
    blank = dict.fromkeys(Summary.__annotations__)
    cells = {**figures, **others}
    cells |= {scale: cells[scale] or blank for scale in ("error_of_result", "error_of_magnitudes")}
    cells.pop("tensors", None)
    return as_csv_cells(flatten(cells))


def _tensor_lines(row: Row) -> list[dict[str, object]]:
    key = (*_SETTING, *Subject.__annotations__)
    named = as_csv_cells({name: value for name, value in row.items() if name in key})
    return [named | _cells(tensor) for tensor in row["tensors"]]


def save(folder: OutputFolder | None, report: Report) -> None:
    if folder is None:
        return
    from hearsim.precision.plots import draw, draw_tensors  # matplotlib is slow to import

    stem = report["study"]
    by_tensor = (f"{stem}-tensors.csv", f"{stem}-tensors.png")  # not every run writes these
    with folder.replacing(f"{stem}.json", stale=by_tensor) as file:
        file.write(to_json(report).encode())
    lines = [_cells(row, notes=" ".join(row["notes"])) for row in report["rows"]]
    folder.save(f"{stem}.csv", rows_as_csv(lines).encode(errors="replace"))
    folder.save(f"{stem}.png", lambda file: draw(report).savefig(file, format="png", dpi=110))
    if lines := [line for row in report["rows"] for line in _tensor_lines(row)]:
        folder.save(f"{stem}-tensors.csv", rows_as_csv(lines).encode(errors="replace"))
        page = draw_tensors(report)
        folder.save(f"{stem}-tensors.png", lambda file: page.savefig(file, format="png", dpi=110))
