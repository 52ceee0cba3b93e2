"""Choose what clang-tidy reads: compiled_sources.py BUILD_FOLDER LINT_FOLDER.

Prints the project's own compiled files, one a line, and writes their compile commands to
LINT_FOLDER. The shim is compiled once for each MPI, and clang-tidy runs every command that it finds
for a file. So a file keeps one command, unless it has preprocessor branches.
"""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATABASE = "compile_commands.json"
# clang-tidy cannot read a header that GCC has precompiled.
PRECOMPILED_HEADER = re.compile(r' -include ("[^"]*|\S*)cmake_pch\.hxx"?')

Command = dict[str, str]


def commands_by_source(build_folder: Path) -> dict[Path, list[Command]]:
    commands: dict[Path, list[Command]] = defaultdict(list)
    for command in json.loads((build_folder / DATABASE).read_text("utf-8")):
        source = Path(command["directory"], command["file"]).resolve()
        if ROOT in source.parents and ROOT / "build" not in source.parents:
            command["command"] = PRECOMPILED_HEADER.sub("", command["command"])
            commands[source].append(command)
    return commands


def has_branches(source: Path) -> bool:
    return re.search(r"^#\s*if", source.read_text("utf-8"), re.MULTILINE) is not None


def main(build_folder: Path, lint_folder: Path) -> None:
    sources = commands_by_source(build_folder)
    chosen: list[Command] = []
    for source, commands in sources.items():
        chosen += commands if has_branches(source) else commands[:1]
    lint_folder.mkdir(parents=True, exist_ok=True)
    (lint_folder / DATABASE).write_text(json.dumps(chosen), "utf-8")
    print(*sorted(sources), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
