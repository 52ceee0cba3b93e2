"""A fabric as its file describes it, in any format."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

MAX_SWITCHES = 16_384
MAX_NAME_LENGTH = 255


class Link(NamedTuple):
    line: int
    ends: tuple[str, str]
    bytes_per_s: float
    latency_ps: int


@dataclass(frozen=True)
class Wiring:
    hosts: dict[str, list[Link]]  # in order, with a link for each NIC: from the host to a switch
    trunks: list[Link]  # the links between switches
    note: str  # tells the user how the file was interpreted
    uses_tiers: bool = False  # trunks follow network.tier2 and tier3
    replaces_bandwidth: bool = False  # the file has measured the rate of every link
    replaces_latency: bool = False
    defaults: dict[str, dict[str, float]] = field(default_factory=dict)  # by table and key
    platform_cfg: dict[str, str] = field(default_factory=dict)  # a SimGrid platform's <config>

    @property
    def host_links(self) -> list[Link]:
        return [link for links in self.hosts.values() for link in links]

    @property
    def switches(self) -> set[str]:
        leaves = {link.ends[1] for link in self.host_links}
        return leaves.union(end for link in self.trunks for end in link.ends)


def usual_link_count(hosts: Iterable[list[Link]]) -> int:
    """The commonest number of links of a host, and of two such numbers the smaller."""
    counts = Counter(map(len, hosts))
    return min(counts, key=lambda links: (-counts[links], links))


def first_lines(links: Iterable[Link]) -> dict[str, int]:
    """Each node, in the file's order, with the line that first names it."""
    lines: dict[str, int] = {}
    for link in sorted(links, key=lambda link: link.line):
        for end in link.ends:
            lines.setdefault(end, link.line)
    return lines
