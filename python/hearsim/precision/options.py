"""Checking options. A list may be one value, several, or text with commas."""

from collections.abc import Iterable, Sequence

from hearsim.errors import InputError, nearest

Names = str | Iterable[str]
Numbers = int | str | Iterable[int | str]


def _words(given: Numbers) -> list[str]:
    items = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [word.strip() for item in items for word in str(item).split(",")]


def checked_name(option: str, word: str, known: Sequence[str]) -> str:
    if word not in known:
        close = nearest(word, known)
        hint = f' (did you mean "{close}"?)' if close else ""
        raise InputError(f'{option}: "{word}" is no choice here{hint}; use {", ".join(known)}')
    return word


def checked_number(option: str, given: int | str, lowest: int, highest: int) -> int:
    try:
        if lowest <= (value := int(str(given))) <= highest:
            return value
    except ValueError:
        pass
    raise InputError(f'{option}: give a whole number from {lowest:,} to {highest:,}, not "{given}"')


def checked_names(option: str, given: Names, known: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(checked_name(option, word, known) for word in _words(given)))


def checked_numbers(option: str, given: Numbers, lowest: int, highest: int) -> list[int]:
    return list(
        dict.fromkeys(checked_number(option, word, lowest, highest) for word in _words(given))
    )
