"""Print the project's own files in a compile_commands.json, one a line."""

import json
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def own_sources(database: Path) -> list[Path]:
    entries = json.loads(database.read_text("utf-8"))
    files = {Path(entry["directory"], entry["file"]).resolve() for entry in entries}
    return sorted(f for f in files if ROOT in f.parents and ROOT / "build" not in f.parents)


if __name__ == "__main__":
    print(*own_sources(Path(sys.argv[1])), sep="\n")
