"""Reading the output of `ibnetdiscover`: a record for each node, with a line for each linked port.

Every link is listed from both of its ends, which shows whether the file is whole.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from hearsim._base import units
from hearsim._base.text_files import natural_order
from hearsim.errors import InputError, located
from hearsim.scenario.fabric.names import counted, spans
from hearsim.scenario.fabric.wiring import MAX_NAME_LENGTH, Link, Wiring, usual_link_count
from hearsim.scenario.network import Network

# Data rates, after the line code: 8b/10b up to QDR, and 64b/66b for FDR10 and FDR.
_LANE_GBIT_PER_S = {
    "SDR": 2,
    "DDR": 4,
    "QDR": 8,
    "FDR10": 10,
    "FDR": 14.0625 * 64 / 66,
    "EDR": 25,
    "HDR": 50,
    "NDR": 100,
    "XDR": 200,
}

_ID = rf'"([^"]{{1,{MAX_NAME_LENGTH}}})"'
_SIGNATURE = re.compile(r'^[ \t]*+(vendid=0x|(Switch|Ca)[ \t]++\d++[ \t]++"[SH]-)', re.MULTILINE)
_RECORD_START = re.compile(r"(Switch|Ca|Rt)(\s|$)")
_RECORD = re.compile(rf'(Switch|Ca|Rt)\s+\d+\s+{_ID}(?:\s*#\s*"(.*)")?')
_PORT = re.compile(rf'\[([0-9]{{1,3}})\][^"]*{_ID}\[([0-9]{{1,3}})\]')
_WIDTH_AND_SPEED = re.compile(rf"\b(1|2|4|8|12)x({'|'.join(_LANE_GBIT_PER_S)})\b")
# The first word of a description that no host has put its name into.
_FACTORY_WORD = re.compile(r"|MT\d{4,5}|Mellanox|NVIDIA|QLogic|Intel|HCA-\d+|mlx\d_\d+|\(none\)")


class _Port(NamedTuple):
    line: int
    peer: str
    peer_port: int
    bytes_per_s: float | None


@dataclass(frozen=True)
class _Node:
    line: int
    kind: str  # Switch, Ca (a channel adapter) or Rt (a router)
    id: str
    description: str  # of an adapter, usually its host and its device: "node01 mlx5_0"
    card: str  # the system image GUID, which the adapters of one card share
    ports: dict[int, _Port] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return f'"{self.description}" ({self.id})' if self.description else self.id

    @property
    def host(self) -> str:
        return self.description.partition(" ")[0]


def is_ibnetdiscover(text: str) -> bool:
    return _SIGNATURE.search(text) is not None


def _add_port(node: _Node | None, number: int, line: str) -> None:
    match = _PORT.match(line)
    if not match:
        raise InputError("this port does not name its peer and the peer's port; is it cut off?")
    if node is None:
        raise InputError("this port follows no Switch or Ca line; is the file's start missing?")
    if int(match[1]) in node.ports:
        raise InputError(f"{node.label} lists port {match[1]} twice")
    speed = _WIDTH_AND_SPEED.search(line.rpartition('"')[2])
    rate = int(speed[1]) * _LANE_GBIT_PER_S[speed[2]] * 1e9 / 8 if speed else None
    node.ports[int(match[1])] = _Port(number, match[2], int(match[3]), rate)


def _read_nodes(text: str) -> dict[str, _Node]:
    """The nodes by id. Lines of GUIDs, chassis or warnings hold no link and are skipped."""
    nodes: dict[str, _Node] = {}
    node, card = None, ""
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if line.startswith("sysimgguid="):
            card = line.split()[0]
        elif re.match(r"\[[0-9]", line):
            with located(f"line {number}"):
                _add_port(node, number, line)
        elif _RECORD_START.match(line):
            if not (record := _RECORD.match(line)):
                raise InputError(f"line {number}: this record names no node; is it cut off?")
            description = " ".join((record[3] or "")[:MAX_NAME_LENGTH].split())
            node, card = _Node(number, record[1], record[2], description, card or record[2]), ""
            if (first := nodes.setdefault(node.id, node)) is not node:
                raise InputError(f"line {number}: {node.label} is also on line {first.line}")
    return nodes


def _require_both_ends(nodes: dict[str, _Node]) -> None:
    for node in nodes.values():
        if not node.ports:
            raise InputError(f"line {node.line}: {node.label} lists no port; is the file cut off?")
        for number, port in node.ports.items():
            peer = nodes.get(port.peer)
            back = peer.ports.get(port.peer_port) if peer else None
            if back and (back.peer, back.peer_port) == (node.id, number):
                continue
            lack = "has no record"
            if peer:
                lack = f"does not list that link on its port {port.peer_port} (line {peer.line})"
            raise InputError(
                f"line {port.line}: port {number} of {node.label} leads to {port.peer}, "
                f"which {lack}; is the file cut off?"
            )


class _Subnet:
    def __init__(self, nodes: dict[str, _Node], network: Network) -> None:
        self._nodes = nodes
        self._network = network
        self.rates: list[float | None] = []  # of the links given out; None where the file has none

    def _link(self, name: str, port: _Port) -> Link:
        back = self._nodes[port.peer].ports[port.peer_port]
        rate = min(filter(None, (port.bytes_per_s, back.bytes_per_s)), default=None)
        self.rates.append(rate)
        network = self._network
        return Link(port.line, (name, port.peer), rate or network.bandwidth, network.latency)

    def trunks(self) -> list[Link]:
        """A cable between two ports of one switch carries nothing."""
        return [
            self._link(node.id, port)
            for node in self._nodes.values()
            for port in node.ports.values()
            if node.kind == self._nodes[port.peer].kind == "Switch" and node.id < port.peer
        ]

    def host_links(self, name: str, adapters: list[_Node]) -> list[Link]:
        """A host's links, ordered by device (mlx5_2 before mlx5_10) and then by port."""
        links = []
        for adapter in sorted(adapters, key=lambda one: (natural_order(one.description), one.id)):
            for _, port in sorted(adapter.ports.items()):
                if self._nodes[port.peer].kind != "Switch":
                    raise InputError(f"line {port.line}: {adapter.label} is joined to no switch")
                links.append(self._link(name, port))
        return links


def _shared_names(adapters: list[_Node]) -> set[str]:
    """Host names that several machines have, as two adapters called "ubuntu mlx5_0" show."""
    uses = Counter(adapter.description for adapter in adapters)
    return {
        adapter.host
        for adapter in adapters
        if uses[adapter.description] > 1
        and (adapter.description != adapter.host or adapter.host.startswith("localhost"))
    }


def _named_hosts(subnet: _Subnet, adapters: list[_Node]) -> dict[str, list[Link]]:
    hosts = defaultdict(list)
    for adapter in adapters:
        hosts[adapter.host].append(adapter)
    names = sorted(hosts, key=lambda name: (natural_order(name.casefold()), name))
    return {name: subnet.host_links(name, hosts[name]) for name in names}


def _cards(subnet: _Subnet, adapters: list[_Node]) -> dict[str, list[Link]]:
    """Each card's links under the GUID of one of its adapters, in the order of switch ports."""
    cards = defaultdict(list)
    for adapter in sorted(adapters, key=lambda one: min(p[1:3] for p in one.ports.values())):
        cards[adapter.card].append(adapter)
    return {card[0].id: subnet.host_links(card[0].id, card) for card in cards.values()}


def _on_cards(cards: int, taken: int, usual: int) -> str:
    note = ""
    if taken:
        note += f" Nameless adapters were taken for {counted(taken, 'host')}, one for each card."
    if taken < cards:
        note += (
            f" Left out: {counted(cards - taken, 'nameless card')} of unknown hosts, "
            f"since most hosts have {usual} links."
        )
    return note


def _on_rates(rates: list[float | None]) -> str:
    known = Counter(rate for rate in rates if rate)
    shares = [f"{known[rate]:,} at {units.show_bit_rate(rate)}" for rate in sorted(known)[::-1]]
    if unknown := rates.count(None):
        shares.append(f"{unknown:,} of unknown rate, at network.bandwidth")
    return f" Links: {', '.join(shares)}."


def parse_ibnetdiscover(text: str, network: Network) -> Wiring:
    """Adapters with one host name are one host, and each linked port is one of its NICs.

    A card without a host name is a host by itself only if it has as many links as most hosts.
    """
    nodes = _read_nodes(text)
    _require_both_ends(nodes)
    kinds = Counter(node.kind for node in nodes.values())
    adapters = [
        node
        for node in nodes.values()
        if node.kind == "Ca" and "aggregation node" not in node.description.lower()
    ]
    if not adapters:
        raise InputError("it has no Ca record of a host; is the file cut off?")
    with_name = [adapter for adapter in adapters if not _FACTORY_WORD.fullmatch(adapter.host)]
    shared = _shared_names(with_name)
    named = {adapter.id: adapter for adapter in with_name if adapter.host not in shared}

    subnet = _Subnet(nodes, network)
    hosts = _named_hosts(subnet, list(named.values()))
    cards = _cards(subnet, [adapter for adapter in adapters if adapter.id not in named])
    usual = usual_link_count((hosts if 2 * len(named) >= len(adapters) else hosts | cards).values())
    whole = {name: links for name, links in cards.items() if len(links) >= usual}
    trunks = subnet.trunks()

    note = (
        f"network.edges is ibnetdiscover output, with {counted(kinds['Switch'], 'switch')} and "
        f"{counted(kinds['Ca'], 'adapter')}: "
        f"{counted(kinds['Ca'] - len(adapters), 'SHARP aggregation node')}, "
        f"{len(adapters) - len(with_name):,} with no host name, "
    )
    if shared:
        note += (
            f"{len(with_name) - len(named):,} with a name that several hosts have "
            f"({spans(sorted(shared))}), "
        )
    note += f"and {len(named):,} in {counted(len(hosts), 'named host')}."
    note += _on_rates(subnet.rates) + _on_cards(len(cards), len(whole), usual)
    if kinds["Rt"]:
        note += f" Left out: {counted(kinds['Rt'], 'router')} to other subnets."
    return Wiring(hosts | whole, trunks, note, replaces_bandwidth=None not in subnet.rates)
