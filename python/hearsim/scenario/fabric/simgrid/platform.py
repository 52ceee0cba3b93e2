"""A platform as SimGrid sees it: nested zones of hosts and routers, links, and routes."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from hearsim.errors import InputError
from hearsim.scenario.fabric.host_ranges import MAX_NAMES
from hearsim.scenario.fabric.simgrid.document import Element


class RoutesMisfitError(InputError):
    """The file's routes are not the shortest paths of the network that their links form."""


class Sharing(Enum):
    SPLITDUPLEX = auto()  # each direction has the rate, as on our links
    SHARED = auto()  # all flows share it, whatever their direction
    FATPIPE = auto()  # each flow has it


class PlatformLink(NamedTuple):
    name: str
    bytes_per_s: float
    latency_ps: int
    sharing: Sharing
    line: int


class Edge(NamedTuple):
    """One of our links. A platform's link that joins over two nodes is a switch with spokes."""

    ends: tuple[str, str]
    bytes_per_s: float
    latency_ps: float
    origin: PlatformLink
    spoke_of: PlatformLink | None = None  # its rate is shared by all the spokes of ends[1]

    @classmethod
    def of(cls, link: PlatformLink, one: str, other: str) -> "Edge":
        return cls((one, other), link.bytes_per_s, link.latency_ps, link)


class Loopback(NamedTuple):
    bytes_per_s: float
    latency_ps: int


class Host(NamedTuple):
    flops: float
    cores: int
    loopback: Loopback | None = None
    limiter_bytes_per_s: float = float("inf")


class Route(NamedTuple):
    """From a host or router to another. Between two zones, these are their gateways."""

    source: str
    destination: str
    links: tuple[PlatformLink, ...]
    element: Element


@dataclass(eq=False)
class Zone:
    name: str
    element: Element
    parent: "Zone | None"
    routing: str  # in upper case
    routes: dict[str, dict[str, Route]] = field(default_factory=dict)  # by the members they join
    edges: list[Edge] = field(default_factory=list)  # of a cluster, which has no routes

    @property
    def is_cluster(self) -> bool:
        return self.routing == "CLUSTER"

    @property
    def lineage(self) -> list["Zone"]:
        """From the outermost zone to this one."""
        return [*(self.parent.lineage if self.parent else ()), self]

    def switch(self, label: object) -> str:
        """A name for a switch that the file only implies."""
        return f"<switch {label} of {self.name}>"


@dataclass
class Platform:
    zones: dict[str, Zone] = field(default_factory=dict)
    hosts: dict[str, Host] = field(default_factory=dict)  # in the file's order
    zone_of: dict[str, Zone] = field(default_factory=dict)  # of each host and router
    links: dict[str, PlatformLink] = field(default_factory=dict)
    node_of: dict[str, str] = field(default_factory=dict)  # the switch that a cluster's router is
    cfg: dict[str, str] = field(default_factory=dict)
    unused: set[str] = field(default_factory=set)  # kinds of element and attribute
    remarks: list[tuple[Zone, str]] = field(default_factory=list)  # for a job in that zone

    def _require_new(self, name: str, element: Element) -> None:
        if name in self.zone_of or name in self.zones:
            raise element.error(f'two hosts, routers or zones are called "{name}"; rename one')

    def add_zone(self, element: Element, parent: Zone | None, routing: str) -> Zone:
        zone = Zone(element.name(), element, parent, routing)
        self._require_new(zone.name, element)
        self.zones[zone.name] = zone
        return zone

    def add_router(self, name: str, zone: Zone, element: Element) -> None:
        self._require_new(name, element)
        self.zone_of[name] = zone

    def add_host(self, name: str, host: Host, zone: Zone, element: Element) -> None:
        self._require_new(name, element)
        self.zone_of[name] = zone
        self.hosts[name] = host

    def require_room(self, hosts: int, element: Element) -> None:
        if (total := len(self.hosts) + hosts) > MAX_NAMES:
            raise element.error(f"it makes {total:,} hosts, and the limit is {MAX_NAMES:,}")


def sharing_of(element: Element, attribute: str, default: Sharing) -> Sharing:
    others = [sharing.name for sharing in Sharing if sharing is not default]
    if element.text(attribute, "") == "WIFI":
        raise element.error("a WIFI link is not simulated; use a wired one")
    if element.text(attribute, "") == "FULLDUPLEX":  # its name before SimGrid 3.19
        return Sharing.SPLITDUPLEX
    return Sharing[element.choice(attribute, " ".join([default.name, *others]))]
