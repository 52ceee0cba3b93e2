"""Wording about the names of nodes: short lists of them, and typos in their spelling."""

import difflib
import re
from collections.abc import Iterable, Mapping

from hearsim._base.text_files import natural_order

_PATTERNS_NAMED = 6
_PATTERNS_TRIED = 20


def counted(count: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("ch") else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def in_order(names: Iterable[str]) -> list[str]:
    """With h2 before h10."""
    return sorted(names, key=lambda name: (natural_order(name), name))


def pattern_of(name: str) -> str:
    """The same for names that differ only in their numbers."""
    return re.sub(r"\d+", "0", name)


def _by_pattern(names: Iterable[str]) -> dict[str, list[str]]:
    patterns: dict[str, list[str]] = {}
    for name in names:
        patterns.setdefault(pattern_of(name), []).append(name)
    return patterns


def spans(names: Iterable[str]) -> str:
    """The first and last name of each pattern, so that an odd one stands out."""
    patterns = _by_pattern(names).values()
    named = [one[0] if len(one) == 1 else f"{one[0]} to {one[-1]}" for one in patterns]
    return ", ".join(named[:_PATTERNS_NAMED]) + (", …" if named[_PATTERNS_NAMED:] else "")


def spelled_twice(names: Iterable[str]) -> tuple[str, str] | None:
    """Two names that differ only in case, in leading zeros or in the marks between their parts."""
    spellings: dict[tuple[str, ...], str] = {}
    for name in names:
        words = re.findall(r"[^\W\d_]+|\d+", name.casefold())
        key = tuple(word.lstrip("0") for word in words)
        if spellings.setdefault(key, name) != name:
            return spellings[key], name
    return None


def misspelled(ours: list[str], theirs: list[str]) -> tuple[str, str] | None:
    """A name from each list, which differ by a letter or so. Numbers are meant to differ."""
    our_patterns, their_patterns = _by_pattern(ours), _by_pattern(theirs)
    for pattern in [each for each in their_patterns if each not in our_patterns][:_PATTERNS_TRIED]:
        name = their_patterns[pattern][0]
        for close in difflib.get_close_matches(pattern, our_patterns, 1, cutoff=0.75):
            return difflib.get_close_matches(name, our_patterns[close], 1, cutoff=0)[0], name
    return None


def ask_if_same(pair: tuple[str, str] | None, lines: Mapping[str, int]) -> str:
    """A question to append to a message: are these two names one node? Empty without a pair."""
    named = " and ".join(f'"{name}" (line {lines[name]})' for name in pair or ())
    return named and f" Are {named} one node?"
