"""Reading the text files that users write, and ordering the names in them."""

import logging
import re
from pathlib import Path

from hearsim.errors import InputError

_MAX_FILE_BYTES = 4 * 2**20
MAX_TABLE_BYTES = 64 * 2**20
# For a file without a byte-order mark. Latin-1 takes any bytes, so the library never has to guess.
_ENCODINGS = ("utf-8", "windows-1252", "latin-1")

# The library logs a warning for an empty file, which the callers report themselves.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


class NotTextError(InputError):
    """The file is binary."""


def _decode(data: bytes) -> str:
    from bs4.dammit import UnicodeDammit  # slow to import

    text = UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup or ""
    if "\0" in text:
        raise NotTextError("this is not a text file; save it as UTF-8 text")
    # Text copied from a web page has no-break spaces, which TOML does not count as blanks.
    return re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")


def natural_order(name: str) -> list[str]:
    """A sort key that puts h2 before h10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def read_text(path: Path, most_bytes: int = _MAX_FILE_BYTES) -> str:
    """The file's text, from UTF-8, UTF-16 or Windows-1252, with every line end as a newline."""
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
