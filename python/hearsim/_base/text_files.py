"""Reading the text files that users write, and ordering the names in them."""

import codecs
import re
from pathlib import Path

from hearsim.errors import InputError

_MAX_FILE_BYTES = 4 * 2**20
MAX_TABLE_BYTES = 64 * 2**20


class NotTextError(InputError):
    """The file is binary."""


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise NotTextError("this is not a text file; save it as UTF-8 text")
    # Text copied from a web page has no-break spaces, which TOML does not count as blanks.
    return re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")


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
