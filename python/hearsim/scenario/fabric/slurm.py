"""Reading Slurm's `topology.conf`: each switch, with the nodes or the switches below it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hearsim.errors import InputError, located, nearest
from hearsim.scenario.fabric.host_ranges import HostRanges
from hearsim.scenario.fabric.names import ask_if_same, counted, in_order, spelled_twice
from hearsim.scenario.fabric.wiring import MAX_NAME_LENGTH, Link, Wiring, first_lines
from hearsim.scenario.network import Network

_SIGNATURE = re.compile(r"^[^#\n]*\b(switch|block|ring)name[ \t]*=", re.IGNORECASE | re.MULTILINE)
_SETTING = re.compile(r'\s*(\w++)\s*+=\s*+(?!\w++\s*+=)("[^"]*+"|[^\s"]++)')
_KEYS = {"switchname", "switches", "nodes", "linkspeed", "level"}
_KEYS_OF_OTHER_PLUGINS = {"blockname", "blocksizes", "ringname"}


class _Switch(NamedTuple):
    line: int
    nodes: list[str]
    children: list[str]
    has_link_speed: bool


def is_topology_conf(text: str) -> bool:
    return _SIGNATURE.search(text) is not None


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """The statements, each with the number of its first line. A backslash continues a line."""
    pieces: list[str] = []
    for number, line in enumerate(text.splitlines(), start=1):
        content = line.partition("#")[0].rstrip()
        pieces.append(content.removesuffix("\\"))
        if not content.endswith("\\"):
            # A list may be broken after a comma, and its next line indented.
            if statement := re.sub(r",\s+", ",", "".join(pieces)).strip():
                yield number - len(pieces) + 1, statement
            pieces = []
    if pieces:
        raise InputError(f"line {number}: it ends in a backslash; is the file cut off?")


def _settings(statement: str) -> dict[str, str]:
    """The statement's values, by their keys in lower case."""
    if statement.lower().startswith("include"):
        raise InputError("Include is not followed; put that file's lines here")
    settings: dict[str, str] = {}
    position = 0
    while match := _SETTING.match(statement, position):
        key, position = match[1].lower(), match.end()
        if key in _KEYS_OF_OTHER_PLUGINS:
            raise InputError(
                f"{match[1]} groups nodes but names no switch or link; "
                "give the SwitchName lines of topology/tree, or ibnetdiscover's output"
            )
        if key not in _KEYS:
            raise InputError(
                f'"{match[1][:40]}" is not one of SwitchName, Switches, Nodes and LinkSpeed'
            )
        if key in settings:
            raise InputError(f"{match[1]} is given twice")
        settings[key] = match[2].strip('"').replace("(null)", "")  # Slurm prints that for none
    if rest := statement[position:].strip():
        raise InputError(f'expected KEY=VALUE, such as Nodes=node[01-16], and not "{rest[:40]}"')
    return settings


def _read_switches(text: str) -> dict[str, _Switch]:
    switches: dict[str, _Switch] = {}
    ranges = HostRanges()
    for line, statement in _statements(text):
        with located(f"line {line}"):
            settings = _settings(statement)
            if not 0 < len(name := settings.get("switchname", "")) <= MAX_NAME_LENGTH:
                raise InputError(f"it needs a SwitchName, of at most {MAX_NAME_LENGTH} characters")
            if name in switches:
                raise InputError(f"the switch {name} is also on line {switches[name].line}")
            children = ranges.expand(settings.get("switches", ""))
            # `scontrol show topology` adds Level, and repeats all the nodes below a switch.
            repeats_nodes = bool(children) and "level" in settings
            nodes = [] if repeats_nodes else ranges.expand(settings.get("nodes", ""))
            if nodes == ["ALL"]:
                raise InputError("only slurm.conf knows what Nodes=ALL stands for; list the nodes")
            if not nodes and not children and "level" not in settings:
                raise InputError(f"the switch {name} has neither Nodes nor Switches")
            switches[name] = _Switch(line, nodes, children, "linkspeed" in settings)
    return switches


def _trunks(switches: dict[str, _Switch], network: Network) -> list[Link]:
    """One link for each two switches, even if each lists the other."""
    _, (lower_rate, lower_ps), (upper_rate, upper_ps) = network.tiers
    in_any_case = {name.casefold(): name for name in switches}
    trunks: dict[frozenset[str], Link] = {}
    for name, switch in switches.items():
        for written in switch.children:
            child = written if written in switches else in_any_case.get(written.casefold())
            if child is None:
                close = nearest(written, switches.keys() - {name, *switch.children})
                raise InputError(
                    f"line {switch.line}: {name} lists the switch {written}, "
                    "which has no SwitchName line" + (f'; is it "{close}"?' if close else "")
                )
            if child == name:
                raise InputError(f"line {switch.line}: {name} lists itself")
            joins_leaf = switch.nodes or switches[child].nodes
            speed = (lower_rate, lower_ps) if joins_leaf else (upper_rate, upper_ps)
            trunks.setdefault(frozenset((name, child)), Link(switch.line, (child, name), *speed))
    return list(trunks.values())


def parse_topology_conf(text: str, network: Network) -> Wiring:
    """A node under several switches has a NIC on each, in the order of the lines."""
    switches = _read_switches(text)
    trunks = _trunks(switches, network)
    hosts: dict[str, list[Link]] = {}
    for name, switch in switches.items():
        for node in switch.nodes:
            link = Link(switch.line, (node, name), network.bandwidth, network.latency)
            hosts.setdefault(node, []).append(link)
    if not hosts:
        raise InputError("no switch has Nodes, so there is no host")
    note = (
        f"network.edges is Slurm's topology.conf, with {counted(len(hosts), 'host')} and "
        f"{counted(len(switches), 'switch')}. It gives no rates, so hosts have network.bandwidth."
    )
    if trunks:
        note += (
            " It counts no cables, so one link joins a switch to each parent; "
            "set network.tier2.bandwidth and tier3 to the rate of all those cables together."
        )
    if any(switch.has_link_speed for switch in switches.values()):
        note += " LinkSpeed has no unit, and was not used."
    lines = first_lines(links[0] for links in hosts.values())
    note += ask_if_same(spelled_twice(hosts), lines)
    return Wiring({name: hosts[name] for name in in_order(hosts)}, trunks, note, uses_tiers=True)
