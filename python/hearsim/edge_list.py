"""Reading the user's own fabric: one link a line, as two names and then its bandwidth and latency.

A node with a single link is a host, and any other a switch.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hearsim import units
from hearsim.errors import InputError, located
from hearsim.scenario import Network
from hearsim.scenario_files import MAX_TABLE_BYTES, natural_order, read_text

_HEADINGS = {"from", "to", "source", "target", "src", "dst", "node1", "node2", "host", "switch"}
_PATTERNS_NAMED = 6


@dataclass(frozen=True)
class Link:
    ends: tuple[str, str]
    bytes_per_s: float
    latency_ps: int


@dataclass(frozen=True)
class EdgeList:
    hosts: int
    text: str  # as the core reads it
    note: str  # which nodes were taken for hosts


def _fields(line: str) -> list[str]:
    if separator := next((mark for mark in ";,\t" if mark in line), None):
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        return [cell.strip() for cell in cells]
    first, *rest = line.split(maxsplit=2)
    quantities = re.findall(r"[\d.]\S*(?:\s+[^\d\s.]\S*)?|\S+", "".join(rest[1:]))
    return [first, *rest[:1], *quantities]


def _or_default(cell: str, parse: Callable[[object], float], default: float) -> float:
    try:
        return parse(cell) if cell else default
    except ValueError as error:
        raise InputError(str(error)) from None


def _link(cells: list[str], network: Network) -> Link:
    first, second, rate, latency, *extra = [*cells, "", "", ""]
    if not first or not second or any(extra):
        raise InputError('write two names, and optionally "100 Gb/s" and then "300 ns"')
    if re.fullmatch(r"<?-+>?", second):
        raise InputError(f'leave out "{second}"; write just the two names')
    if ranged := next(
        (name for name in (first, second) if re.search(r"[\[{]\d+(-|\.\.)\d", name)), None
    ):
        raise InputError(f'"{ranged}" would be one node, not a range; write a line for each link')
    if first == second:
        raise InputError(f"it joins {first} with itself")
    return Link(
        (first, second),
        _or_default(rate, units.parse_rate, network.bandwidth),
        int(_or_default(latency, units.parse_time, network.latency)),
    )


def _is_heading(cells: list[str]) -> bool:
    words = [cell.lower() for cell in cells]
    return set(words[:2]) <= _HEADINGS or "".join(words[2:3]).startswith(("bandwidth", "rate"))


def _read_links(path: Path, network: Network) -> list[Link]:
    links: list[Link] = []
    for number, line in enumerate(read_text(path, MAX_TABLE_BYTES).splitlines(), start=1):
        content = line.partition("#")[0].strip()
        cells = _fields(content) if content else []
        if any(cells) and (links or not _is_heading(cells)):
            with located(f"line {number}"):
                links.append(_link(cells, network))
    return links


def _note(hosts: list[str], switches: int) -> str:
    """Names hosts by their pattern, so that a switch that was left with one link stands out."""
    patterns: dict[str, list[str]] = {}
    for name in hosts:
        patterns.setdefault(re.sub(r"\d+", "0", name), []).append(name)
    spans = [one[0] if len(one) == 1 else f"{one[0]} to {one[-1]}" for one in patterns.values()]
    named = ", ".join(spans[:_PATTERNS_NAMED]) + (", …" if spans[_PATTERNS_NAMED:] else "")
    return (
        f"In network.edges, the nodes with one link are hosts: {named}. "
        f"Hosts: {len(hosts):,}; switches: {switches:,}."
    )


def read_edge_list(path: Path, network: Network) -> EdgeList:
    """Hosts are numbered in the order of their names, with h2 before h10."""
    links = _read_links(path, network)
    degrees = Counter(end for link in links for end in link.ends)
    names = sorted(degrees, key=lambda name: (degrees[name] > 1, natural_order(name)))
    hosts = sum(degree == 1 for degree in degrees.values())
    if not hosts:
        raise InputError("it has no host; a host is a node with exactly one link")
    for link in links:
        if all(degrees[end] == 1 for end in link.ends):
            raise InputError(f"{' and '.join(link.ends)} are joined to no switch")
    number = {name: index for index, name in enumerate(names)}
    lines = (
        f"{number[link.ends[0]]} {number[link.ends[1]]} {link.bytes_per_s} {link.latency_ps}"
        for link in links
    )
    return EdgeList(hosts, " ".join(lines), _note(names[:hosts], len(names) - hosts))
