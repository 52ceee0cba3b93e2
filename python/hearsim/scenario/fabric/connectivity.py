"""Refusing a fabric in which some hosts cannot reach others."""

from collections.abc import Iterable

from hearsim.errors import InputError
from hearsim.scenario.fabric.names import ask_if_same, misspelled, spelled_twice
from hearsim.scenario.fabric.wiring import Link, Wiring, first_lines


def _parts(nodes: Iterable[str], links: list[Link]) -> list[set[str]]:
    """The sets of nodes that links join, the largest first."""
    peers = {node: set[str]() for node in nodes}
    for first, second in (link.ends for link in links):
        peers[first].add(second)
        peers[second].add(first)
    parts, seen = [], set[str]()
    for start in peers:
        part, frontier = set[str](), {start} - seen
        while frontier:
            part |= frontier
            frontier = {peer for node in frontier for peer in peers[node]} - part
        if part:
            parts.append(part)
            seen |= part
    return sorted(parts, key=len, reverse=True)


def require_connected(wiring: Wiring) -> None:
    """The switches must be connected among themselves, since a host forwards nothing."""
    links, switches = wiring.host_links + wiring.trunks, wiring.switches
    lines = first_lines(links)
    switch_parts = _parts((name for name in lines if name in switches), wiring.trunks)
    if len(switch_parts) == 1:
        return
    parts, reason = _parts(lines, links), "."
    if len(parts) == 1:
        parts, reason = switch_parts, ", except through hosts, which forward nothing."
    ours, theirs = ([name for name in lines if name in part] for part in parts[:2])
    raise InputError(
        f"the fabric falls into {len(parts):,} parts: no links lead from {ours[0]} "
        f"(line {lines[ours[0]]}) to {theirs[0]} (line {lines[theirs[0]]}){reason}"
        + ask_if_same(spelled_twice(lines) or misspelled(ours, theirs), lines)
    )
