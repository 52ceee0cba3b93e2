"""Finding and decoding scenario files."""

import codecs
import json
import re
import tomllib
from pathlib import Path
from typing import Any

from hearsim.errors import InputError

_MAX_FILE_BYTES = 4 * 2**20
MAX_TABLE_BYTES = 64 * 2**20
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


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError("this is not a text file; save it as UTF-8 text")
    # Text copied from a web page has no-break spaces, which TOML does not count as blanks.
    return re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")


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


def natural_order(name: str) -> list[str]:
    """A sort key that puts h2 before h10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def read_text(path: Path, most_bytes: int = _MAX_FILE_BYTES) -> str:
    """In whichever encoding and line ends it was saved."""
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    if len(data) > most_bytes:
        raise InputError(
            f"too large: over {most_bytes >> 20} MiB; bulk data belongs in a .npy file"
        )
    return _decode(data)


def read_tables(path: Path) -> dict[str, Any]:
    """The content of a TOML file, or of a JSON one such as a result's `scenario`."""
    text = read_text(path)
    if not text.strip():
        raise InputError("the file is empty; set at least one key, such as seed = 1")
    try:
        return dict(json.loads(text)) if text.lstrip().startswith("{") else tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise _syntax_error(error, text) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"cannot parse it: {error}") from None
