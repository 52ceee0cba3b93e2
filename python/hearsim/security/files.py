"""What `--out` writes: security-NAME.json, .csv and .png."""

from hearsim.keys import flatten
from hearsim.report.folder import OutputFolder
from hearsim.report.formats import rows_as_csv, to_json
from hearsim.security.work import Report


def _to_csv(report: Report) -> str:
    rows = [flatten(row) for row in report.get("rows", [report])]
    return rows_as_csv(rows)


def save(folder: OutputFolder | None, name: str, report: Report) -> None:
    if folder is None:
        return
    from hearsim.security.plots import draw  # matplotlib is slow to import

    folder.save(f"security-{name}.json", to_json(report).encode())
    folder.save(f"security-{name}.csv", _to_csv(report).encode(errors="replace"))
    figure = draw(name, report)
    folder.save(f"security-{name}.png", lambda file: figure.savefig(file, format="png", dpi=110))
