"""Names that come from the user's files, made safe to show."""

from collections.abc import Mapping

_FORMULA_STARTS = ("=", "+", "-", "@")


def printable(name: str) -> str:
    """With control characters, which a terminal would obey, written as escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)


def as_csv_cells(row: Mapping[str, object]) -> dict[str, object]:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""

    def cell(text: str) -> str:
        return ("'" if text.lstrip().startswith(_FORMULA_STARTS) else "") + printable(text)

    return {key: cell(value) if isinstance(value, str) else value for key, value in row.items()}
