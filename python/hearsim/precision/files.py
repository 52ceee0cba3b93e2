"""What `--out` writes: JSON, CSV and a plot, named after the study."""

from hearsim.keys import flatten
from hearsim.precision.results import Report, Summary
from hearsim.report.folder import OutputFolder
from hearsim.report.formats import rows_as_csv, to_json


def _to_csv(report: Report) -> str:
    blank = dict.fromkeys(Summary.__annotations__)
    rows = [
        flatten(
            {
                **row,
                "notes": " ".join(row["notes"]),
                "error_of_result": row["error_of_result"] or blank,
                "error_of_magnitudes": row["error_of_magnitudes"] or blank,
            }
        )
        for row in report["rows"]
    ]
    return rows_as_csv(rows)


def save(folder: OutputFolder | None, report: Report) -> None:
    if folder is None:
        return
    from hearsim.precision.plots import draw  # matplotlib is slow to import

    stem = report["study"]
    folder.save(f"{stem}.json", to_json(report).encode())
    folder.save(f"{stem}.csv", _to_csv(report).encode(errors="replace"))
    folder.save(f"{stem}.png", lambda file: draw(report).savefig(file, format="png", dpi=110))
