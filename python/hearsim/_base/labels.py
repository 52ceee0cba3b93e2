"""Names that come from the user's files, made safe to show."""

from collections.abc import Mapping, Sequence

_FORMULA_STARTS = ("=", "+", "-", "@")
_LISTED = 6


def printable(name: str) -> str:
    """The name with its control characters, which a terminal would obey, written as escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)


def listing(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    return ", ".join(map(printable, names[:_LISTED])) + (", ..." if len(names) > _LISTED else "")


def as_csv_cells(row: Mapping[str, object]) -> dict[str, object]:
    """The row with an apostrophe before any text that a spreadsheet would run as a formula."""

    def cell(text: str) -> str:
        return ("'" if text.lstrip().startswith(_FORMULA_STARTS) else "") + printable(text)

    return {key: cell(value) if isinstance(value, str) else value for key, value in row.items()}
