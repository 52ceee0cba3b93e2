"""Slurm's notation for many names, such as `rack[1-2]n[01-16,20],login`."""

import itertools
import math
import re

from hearsim.errors import InputError
from hearsim.scenario.fabric.wiring import MAX_NAME_LENGTH

MAX_NAMES = 500_000

_TERM = re.compile(r"(?:[^\s,\[]|\[[^\[\]]*+\]?)++")
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_RANGE = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")


def _numbers(text: str) -> tuple[range, int]:
    """One range, and the digits to which its numbers are padded."""
    match = _RANGE.fullmatch(text.strip())
    if not match or not (numbers := range(int(match[1]), int(match[2] or match[1]) + 1)):
        raise InputError(f'"{text[:40]}" is not a rising range; write it like node[01-16,20]')
    return numbers, len(match[1])


class HostRanges:
    """Expands the ranges of one file, which together may hold `MAX_NAMES` names."""

    def __init__(self) -> None:
        self._names = 0

    def expand(self, text: str) -> list[str]:
        """Each name once, in the order written."""
        names = (name for term in _TERM.findall(text) for name in self._expand_term(term))
        return list(dict.fromkeys(names))

    def _expand_term(self, term: str) -> list[str]:
        pieces = _BRACKETS.split(term)
        fixed = pieces[::2]
        if any("[" in text or "]" in text for text in fixed):
            raise InputError(f'the brackets of "{term[:80]}" do not pair up; is the line cut off?')
        brackets = [list(map(_numbers, inside.split(","))) for inside in pieces[1::2]]
        digits = sum(max(max(len(str(r[-1])), width) for r, width in each) for each in brackets)
        if sum(map(len, fixed)) + digits > MAX_NAME_LENGTH:
            raise InputError(f'the name "{term[:40]}…" is over {MAX_NAME_LENGTH} characters long')
        self._names += math.prod(sum(len(r) for r, _ in each) for each in brackets)
        if self._names > MAX_NAMES:
            raise InputError(f'with "{term[:80]}", the file names over {MAX_NAMES:,} nodes')
        choices = [
            [f"{number:0{width}}{suffix}" for numbers, width in each for number in numbers]
            for each, suffix in zip(brackets, fixed[1:], strict=True)
        ]
        return [fixed[0] + "".join(chosen) for chosen in itertools.product(*choices)]
