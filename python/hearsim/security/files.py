"""What `--out` writes: security-NAME.json, .csv and .png."""

from hearsim._base.labels import as_csv_cells
from hearsim._base.output_folder import OutputFolder
from hearsim.report.formats import rows_as_csv, to_json
from hearsim.scenario.keys import flatten
from hearsim.security.work import Report


def _to_csv(report: Report) -> str:
    parts = (report, *report.get("other_types", []))
    rows = [row for part in parts for row in part.get("rows", [part])]
    return rows_as_csv([as_csv_cells(flatten(row)) for row in rows])


def save(folder: OutputFolder | None, name: str, report: Report) -> None:
    if folder is None:
        return
    from hearsim.security.plots import draw  # matplotlib is slow to import

    folder.save(f"security-{name}.json", to_json(report).encode())
    folder.save(f"security-{name}.csv", _to_csv(report).encode(errors="replace"))
    figure = draw(name, report)
    folder.save(f"security-{name}.png", lambda file: figure.savefig(file, format="png", dpi=110))
