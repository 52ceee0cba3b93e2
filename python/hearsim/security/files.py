"""What `--out` writes: security-NAME.json, .csv and .png."""

import csv
import io
from pathlib import Path

from hearsim.keys import flatten
from hearsim.report.folder import OutputFolder
from hearsim.report.formats import to_json
from hearsim.security.work import Report


def open_folder(out: Path | str | None) -> OutputFolder | None:
    return None if out is None else OutputFolder(Path(out))


def _to_csv(report: Report) -> str:
    rows = [flatten(row) for row in report.get("rows", [report])]
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def save(folder: OutputFolder | None, name: str, report: Report) -> None:
    if folder is None:
        return
    from hearsim.security.plots import draw  # matplotlib is slow to import

    folder.save(f"security-{name}.json", to_json(report).encode())
    folder.save(f"security-{name}.csv", _to_csv(report).encode(errors="replace"))
    figure = draw(name, report)
    folder.save(f"security-{name}.png", lambda file: figure.savefig(file, format="png", dpi=110))
