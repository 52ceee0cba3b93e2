"""Finding and parsing scenario files."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from hearsim._base.text_files import read_text
from hearsim.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]


def bundled_scenarios() -> dict[str, Path]:
    installed = _PACKAGE / "scenarios"
    folder = installed if installed.is_dir() else _PACKAGE.parents[1] / "sim-configs"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find_scenario(name: str) -> Path:
    """The file called `name`, or else the bundled scenario of that name."""
    path, bundled = Path(name), bundled_scenarios()
    stem = name.removesuffix(".toml")
    try:
        if path.exists() and not path.is_dir():
            return path
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    if stem in bundled:
        return bundled[stem]
    problem = "this is a directory" if path.is_dir() else "no such file"
    raise InputError(f"{problem}; name a scenario file or a bundled one: {', '.join(bundled)}")


def _syntax_error(error: tomllib.TOMLDecodeError, text: str) -> InputError:
    message = f"not valid TOML: {error}"
    if position := re.search(r"at line (\d+)", str(error)):
        line = text.split("\n")[int(position[1]) - 1].strip()
        message += f": {line[:80]}"
        if re.match(r"\[\s*(case|workload\.step|workload\.group)\s*]", line):
            message += "; start each such table with double brackets"
        elif "twice" in str(error) or "overwrite" in str(error):
            message += "; it is there twice, so merge or remove one"
        elif re.search(r"=\s*(True|False)\b", line):
            message += "; write true and false in lower case"
        elif re.match(r"[\w.]+\s*:", line):
            message += "; write key = value"
        elif re.search(r"""=\s*(?![\s"'\[{])[^#]*[^\W\d]""", line):
            message += '; text and values with units need straight quotes, as in "300 ns"'
    return InputError(message)


def read_tables(path: Path) -> dict[str, Any]:
    return parse_tables(read_text(path))


def parse_tables(text: str) -> dict[str, Any]:
    """The content of a TOML file, or of a JSON one such as a result's `scenario`."""
    if not text.strip():
        raise InputError("the file is empty; set at least one key, such as seed = 1")
    try:
        return dict(json.loads(text)) if text.lstrip().startswith("{") else tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise _syntax_error(error, text) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"cannot parse it: {error}") from None
