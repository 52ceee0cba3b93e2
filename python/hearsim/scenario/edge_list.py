"""Reading the user's own fabric: one link a line, as two names and then its bandwidth and latency.

A node with a single link is a host, and any other a switch.
"""

import csv
import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from hearsim._base import units
from hearsim._base.text_files import MAX_TABLE_BYTES, natural_order, read_text
from hearsim.errors import InputError, located
from hearsim.scenario.model import Network
from hearsim.scenario.switch_order import switch_order

_HEADINGS = {"from", "to", "source", "target", "src", "dst", "node1", "node2", "host", "switch"}
_PATTERNS_NAMED = 6
_PATTERNS_TRIED = 20


@dataclass(frozen=True)
class Link:
    line: int
    ends: tuple[str, str]
    bytes_per_s: float
    latency_ps: int


@dataclass(frozen=True)
class EdgeList:
    hosts: int
    links: list[list[float]]  # each is two nodes, bytes per second and picoseconds
    note: str  # which nodes were taken for hosts
    host_link_bytes_per_s: float  # of the slowest link to a host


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


def _link(line: int, cells: list[str], network: Network) -> Link:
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
        line,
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
                links.append(_link(number, cells, network))
    return links


def _first_lines(links: list[Link]) -> dict[str, int]:
    """Each node, in the file's order, with the line that first names it."""
    lines: dict[str, int] = {}
    for link in links:
        for end in link.ends:
            lines.setdefault(end, link.line)
    return lines


def _parts(links: list[Link]) -> list[set[str]]:
    """The sets of nodes that links join, the largest first."""
    peers = defaultdict(set)
    for first, second in (link.ends for link in links):
        peers[first].add(second)
        peers[second].add(first)
    parts, seen = [], set[str]()
    for start in peers:
        part, edge = set[str](), {start} - seen
        while edge:
            part |= edge
            edge = {peer for node in edge for peer in peers[node]} - part
        if part:
            parts.append(part)
            seen |= part
    return sorted(parts, key=len, reverse=True)


def _by_pattern(names: Iterable[str]) -> dict[str, list[str]]:
    patterns: dict[str, list[str]] = {}
    for name in names:
        patterns.setdefault(re.sub(r"\d+", "0", name), []).append(name)
    return patterns


def _spelled_twice(names: Iterable[str]) -> tuple[str, str] | None:
    """Two names that differ only in case, in leading zeros or in the marks between their parts."""
    spellings: dict[tuple[str, ...], str] = {}
    for name in names:
        words = re.findall(r"[^\W\d_]+|\d+", name.casefold())
        key = tuple(word.lstrip("0") for word in words)
        if spellings.setdefault(key, name) != name:
            return spellings[key], name
    return None


def _misspelled(ours: list[str], theirs: list[str]) -> tuple[str, str] | None:
    """A name from each list, which differ by a letter or so. Numbers are meant to differ."""
    our_patterns, their_patterns = _by_pattern(ours), _by_pattern(theirs)
    for pattern in [each for each in their_patterns if each not in our_patterns][:_PATTERNS_TRIED]:
        name = their_patterns[pattern][0]
        for close in difflib.get_close_matches(pattern, our_patterns, 1, cutoff=0.75):
            return difflib.get_close_matches(name, our_patterns[close], 1, cutoff=0)[0], name
    return None


def _asked_if_one(pair: tuple[str, str] | None, lines: dict[str, int]) -> str:
    named = " and ".join(f'"{name}" (line {lines[name]})' for name in pair or ())
    return named and f" Are {named} one node?"


def _require_connected(links: list[Link], lines: dict[str, int]) -> None:
    parts = _parts(links)
    if len(parts) == 1:
        return
    ours, theirs = ([name for name in lines if name in part] for part in parts[:2])
    raise InputError(
        f"the fabric falls into {len(parts):,} parts: no links lead from {ours[0]} "
        f"(line {lines[ours[0]]}) to {theirs[0]} (line {lines[theirs[0]]})."
        + _asked_if_one(_spelled_twice(lines) or _misspelled(ours, theirs), lines)
    )


def _note(hosts: list[str], switches: int) -> str:
    """Names hosts by their pattern, so that a switch that was left with one link stands out."""
    patterns = _by_pattern(hosts)
    spans = [one[0] if len(one) == 1 else f"{one[0]} to {one[-1]}" for one in patterns.values()]
    named = ", ".join(spans[:_PATTERNS_NAMED]) + (", …" if spans[_PATTERNS_NAMED:] else "")
    return (
        f"In network.edges, the nodes with one link are hosts: {named}. "
        f"Hosts: {len(hosts):,}; switches: {switches:,}."
    )


def _numbered(links: list[Link], names: list[str], hosts: int) -> list[list[float]]:
    """The same for every way of writing one fabric. `names` starts with the hosts, in order."""
    node = {name: index for index, name in enumerate(names)}
    joined = [
        (node[link.ends[0]], node[link.ends[1]], link.bytes_per_s, link.latency_ps)
        for link in links
    ]
    order = [*range(hosts), *switch_order(hosts, joined)]
    number = {old: new for new, old in enumerate(order)}
    return sorted([*sorted((number[one], number[other])), *speed] for one, other, *speed in joined)


def read_edge_list(path: Path, network: Network) -> EdgeList:
    """Hosts are numbered in the order of their names, with h2 before h10.

    Switches are numbered by their place in the fabric, so their names change no result.
    """
    links = _read_links(path, network)
    degrees = Counter(end for link in links for end in link.ends)
    names = sorted(degrees, key=lambda name: (degrees[name] > 1, natural_order(name), name))
    hosts = sum(degree == 1 for degree in degrees.values())
    if not hosts:
        raise InputError("it has no host; a host is a node with exactly one link")
    for link in links:
        if all(degrees[end] == 1 for end in link.ends):
            raise InputError(f"line {link.line}: {' and '.join(link.ends)} are joined to no switch")
    first_lines = _first_lines(links)
    _require_connected(links, first_lines)
    note = _note(names[:hosts], len(names) - hosts)
    doubt = _asked_if_one(_spelled_twice(first_lines), first_lines)
    slowest = min(link.bytes_per_s for link in links if 1 in map(degrees.get, link.ends))
    return EdgeList(hosts, _numbered(links, names, hosts), note + doubt, slowest)
