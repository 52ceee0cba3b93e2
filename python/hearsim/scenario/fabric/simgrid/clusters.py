"""Reading clusters: the element <cluster>, and zones whose routing is Cluster."""

import math
from collections.abc import Mapping

from hearsim.scenario.fabric.names import counted
from hearsim.scenario.fabric.simgrid.document import Element
from hearsim.scenario.fabric.simgrid.platform import (
    Edge,
    Host,
    Loopback,
    Platform,
    PlatformLink,
    Sharing,
    Zone,
    sharing_of,
)
from hearsim.scenario.fabric.simgrid.topologies import TOPOLOGIES, Node, Topology
from hearsim.scenario.fabric.wiring import MAX_SWITCHES

_MAX_LINKS = 1_000_000
_OF_CABINETS = "id prefix suffix radical speed bw lat"
_OF_CLUSTERS = (
    f"{_OF_CABINETS} core sharing_policy topology topo_parameters bb_bw bb_lat bb_sharing_policy "
    "router_id limiter_link loopback_bw loopback_lat"
)


def _host_names(platform: Platform, element: Element) -> list[str]:
    ranges = []
    for part in element.text("radical").split(","):
        first, dash, last = part.partition("-")
        start = element.integer("radical", first, least=0)
        end = element.integer("radical", last, least=start) if dash else start
        ranges.append(range(start, end + 1))
    platform.require_room(sum(map(len, ranges)), element)
    prefix, suffix = element.name("prefix"), element.name("suffix")
    return [f"{prefix}{number}{suffix}" for numbers in ranges for number in numbers]


def _link_of(element: Element) -> PlatformLink:
    """What every link of a cluster or a cabinet is like."""
    sharing = sharing_of(element, "sharing_policy", Sharing.SPLITDUPLEX)
    rate, latency_ps = element.bytes_per_s("bw"), element.latency_ps("lat")
    return PlatformLink(f"those of {element.name()}", rate, latency_ps, sharing, element.line)


def _join_star(
    platform: Platform,
    zone: Zone,
    host_links: Mapping[str, PlatformLink],
    routers: list[str],
    backbone: PlatformLink | None,
) -> None:
    """A route crosses the backbone once, so each of its two spokes has half the latency."""
    hub = outside = zone.switch("hub")
    if backbone is None:
        zone.edges += [Edge.of(link, host, hub) for host, link in host_links.items()]
    else:
        outside, half_ps = zone.switch("router"), backbone.latency_ps / 2
        zone.edges.append(Edge((outside, hub), backbone.bytes_per_s, half_ps, backbone))
        for host, link in host_links.items():
            rate = min(link.bytes_per_s, backbone.bytes_per_s)
            zone.edges.append(Edge((host, hub), rate, link.latency_ps + half_ps, link, backbone))
    platform.node_of |= dict.fromkeys(routers, outside)


def _join_flat(platform: Platform, zone: Zone, hosts: list[str], link: PlatformLink) -> None:
    element, backbone = zone.element, None
    rate = element.bytes_per_s("bb_bw", is_optional=True)
    latency_ps = element.latency_ps("bb_lat", "0")
    if rate < math.inf:
        sharing = Sharing[element.choice("bb_sharing_policy", "SHARED FATPIPE")]
        backbone = PlatformLink(f"{zone.name}_backbone", rate, latency_ps, sharing, element.line)
    elif latency_ps:
        raise element.error("bb_lat needs bb_bw, the backbone's bandwidth")
    usual_name = f"{element.text('prefix')}{zone.name}_router{element.text('suffix')}"
    router = element.text("router_id", "") or usual_name
    platform.add_router(router, zone, element)
    _join_star(platform, zone, dict.fromkeys(hosts, link), [router], backbone)


def _checked_topology(platform: Platform, zone: Zone, kind: str, hosts: int) -> Topology:
    element = zone.element
    topology = TOPOLOGIES[kind](element)
    if topology.hosts > hosts:
        raise element.error(
            f"topo_parameters need {topology.hosts:,} hosts, and radical names {hosts:,}"
        )
    earlier_links = sum(len(each.edges) for each in platform.zones.values())
    if topology.switches > MAX_SWITCHES or earlier_links + topology.links > _MAX_LINKS:
        raise element.error(
            f"it has {topology.switches:,} switches and {topology.links:,} links, and a platform's "
            f"limits are {MAX_SWITCHES:,} and {_MAX_LINKS:,}"
        )
    if spare := hosts - topology.hosts:
        remark = f"The topology of {zone.name} has no place for {counted(spare, 'host')}."
        platform.remarks.append((zone, remark))
    if kind == "DRAGONFLY":
        remark = (
            f"In the dragonfly {zone.name}, packets take shortest paths. Between some routers, "
            "SimGrid's own route has another number of links, and so another latency."
        )
        platform.remarks.append((zone, remark))
    platform.unused |= {f"{name} of a {kind}" for name in ("bb_bw", "bb_lat") if element.has(name)}
    return topology


def read_cluster(platform: Platform, element: Element, parent: Zone | None) -> None:
    element.allow(_OF_CLUSTERS)
    zone = platform.add_zone(element, parent, "CLUSTER")
    names, link = _host_names(platform, element), _link_of(element)
    kind = element.choice("topology", " ".join(["FLAT", *TOPOLOGIES]))
    topology = None if kind == "FLAT" else _checked_topology(platform, zone, kind, len(names))

    limiter = element.bytes_per_s("limiter_link", is_optional=True)
    loopback = Loopback(
        element.bytes_per_s("loopback_bw", is_optional=True),
        element.latency_ps("loopback_lat", "0"),
    )
    cores = element.integer("core", element.text("core", "1"))
    host = Host(element.flops(), cores, None if loopback == (math.inf, 0) else loopback, limiter)
    for name in names[: topology.hosts if topology else None]:
        platform.add_host(name, host, zone, element)
    if limiter < (math.inf if topology else 2 * link.bytes_per_s):
        remark = (
            f"The limiter_link of {zone.name} limits each direction of each link by itself; in "
            "SimGrid it limits all of a node's traffic together."
        )
        platform.remarks.append((zone, remark))

    def name_of(node: Node) -> str:
        return names[node] if isinstance(node, int) else zone.switch(node)

    if topology is None:
        _join_flat(platform, zone, names, link._replace(bytes_per_s=min(link.bytes_per_s, limiter)))
        return
    for one, other, width in topology.cables():
        rate = min(width * link.bytes_per_s, limiter)
        zone.edges.append(Edge((name_of(one), name_of(other)), rate, link.latency_ps, link))


def _named_link(platform: Platform, element: Element, attribute: str) -> PlatformLink:
    """SimGrid calls the directions of a SPLITDUPLEX link NAME_UP and NAME_DOWN."""
    name = element.text(attribute)
    stem, _, direction = name.rpartition("_")
    if name in platform.links:
        return platform.links[name]
    if direction in ("UP", "DOWN") and stem in platform.links:
        return platform.links[stem]
    raise element.error(f'there is no link "{name[:80]}"')


def _read_host_link(platform: Platform, element: Element) -> PlatformLink:
    element.allow("id up down")
    up, down = (_named_link(platform, element, attribute) for attribute in ("up", "down"))
    if (up.bytes_per_s, up.latency_ps) != (down.bytes_per_s, down.latency_ps):
        raise element.error(
            "up and down differ, and a link here has one bandwidth and latency for both directions"
        )
    is_pair = up != down and up.sharing is Sharing.SHARED
    return up._replace(sharing=Sharing.SPLITDUPLEX) if is_pair else up


def read_cabinet(platform: Platform, element: Element, zone: Zone) -> dict[str, PlatformLink]:
    """Its hosts, each with its link."""
    element.allow(_OF_CABINETS)
    names, host = _host_names(platform, element), Host(element.flops(), 1)
    for name in names:
        platform.add_host(name, host, zone, element)
    return dict.fromkeys(names, _link_of(element))


def join_cluster_zone(
    platform: Platform, zone: Zone, cabinet_links: Mapping[str, PlatformLink]
) -> None:
    """Add the zone's edges. Its hosts, routers and links must have been read."""
    host_links, owners = dict(cabinet_links), dict[str, str]()
    hosts, routers, backbone = {}, [], None
    for child in zone.element.children:
        if child.tag == "host":
            hosts[child.name()] = child
        elif child.tag == "router":
            routers.append(child.name())
        elif child.tag == "backbone":
            backbone = platform.links[child.name()]
    for child in zone.element.children:
        if child.tag == "host_link":
            if (host := child.name()) not in hosts:
                raise child.error(f"the zone {zone.name} has no such host")
            host_links[host] = link = _read_host_link(platform, child)
            if owners.setdefault(link.name, host) != host:
                raise child.error(f"{owners[link.name]} has the same link; give each host its own")
    for name, element in hosts.items():
        if name not in host_links:
            raise element.error("it has no <host_link>, so nothing joins it to the cluster")
    _join_star(platform, zone, host_links, routers, backbone)
