"""Reading an edge list: one link a line, and optionally lines that name the hosts.

Without those, a node with a single link is a host, and any other a switch.
"""

import re
from collections import Counter

from hearsim.errors import InputError, located, nearest
from hearsim.scenario.fabric.host_ranges import HostRanges
from hearsim.scenario.fabric.link_table import FORMATS, LinkTable, Row, split_row
from hearsim.scenario.fabric.names import ask_if_same, in_order, spans, spelled_twice
from hearsim.scenario.fabric.wiring import Link, Wiring, first_lines
from hearsim.scenario.network import Network

_HOSTS_LINE = re.compile(r'"?hosts\s*[:=](.*)', re.IGNORECASE)


def _read_lines(text: str) -> tuple[list[Row], dict[str, int]]:
    """The table's rows, and each declared host with its line."""
    rows, declared, ranges = [], dict[str, int](), HostRanges()
    for number, line in enumerate(text.splitlines(), start=1):
        content = line.partition("#")[0].strip()
        if hosts := _HOSTS_LINE.match(content):
            with located(f"line {number}"):
                names = ranges.expand(re.sub('[;"]', " ", hosts[1]))  # as a spreadsheet saves it
                if not names:
                    raise InputError('it names no host; write it like "hosts: gpu[01-16], login"')
            declared |= dict.fromkeys(names, number)
        elif content and any((row := split_row(number, content)).cells):
            rows.append(row)
    return rows, declared


def _require_linked(declared: dict[str, int], degrees: Counter[str]) -> None:
    for name, line in declared.items():
        if name not in degrees:
            close = nearest(name, degrees.keys() - declared.keys())
            hint = f'; is it "{close}"?' if close else ""
            raise InputError(f"line {line}: the host {name} has no link{hint}")


def parse_edge_list(text: str, network: Network) -> Wiring:
    """Hosts come in the order of their names, and a host's NICs in the order of their lines."""
    rows, declared = _read_lines(text)
    table = LinkTable(rows, network)
    degrees = Counter(end for link in table.links for end in link.ends)
    _require_linked(declared, degrees)
    single = in_order(name for name, degree in degrees.items() if degree == 1)
    hosts: dict[str, list[Link]] = {name: [] for name in in_order(declared) or single}
    if not degrees:
        raise InputError(f"it has no host and no link; expected {FORMATS}")
    if not hosts:
        raise InputError(
            'it has no host, since no node has exactly one link; name them, as in "hosts: h[1-4]"'
        )
    trunks: list[Link] = []
    for link in table.links:
        first, second = sorted(link.ends, key=lambda end: end not in hosts)
        if second in hosts:
            doubt = "" if declared or trunks or any(hosts.values()) else f"; expected {FORMATS}"
            raise InputError(
                f"line {link.line}: {first} and {second} are joined to no switch{doubt}"
            )
        hosts.get(first, trunks).append(link._replace(ends=(first, second)))

    which = "these nodes are declared" if declared else "the nodes with one link are"
    note = (
        f"In network.edges, {which} hosts: {spans(hosts)}. "
        f"Hosts: {len(hosts):,}; switches: {len(degrees) - len(hosts):,}."
    )
    if undeclared := [name for name in single if name not in hosts]:
        note += f" Switches with only one link: {spans(undeclared)}."
    lines = first_lines(table.links)
    return Wiring(hosts, trunks, note + table.note + ask_if_same(spelled_twice(lines), lines))
