"""Reading a platform file's zones, hosts, links and routes."""

from hearsim.errors import nearest
from hearsim.scenario.fabric.simgrid.clusters import join_cluster_zone, read_cabinet, read_cluster
from hearsim.scenario.fabric.simgrid.document import Element, parse_document
from hearsim.scenario.fabric.simgrid.platform import (
    Host,
    Loopback,
    Platform,
    PlatformLink,
    Route,
    Sharing,
    Zone,
    sharing_of,
)

_ROUTINGS = "Full Floyd Dijkstra DijkstraCache Cluster None Vivaldi Wifi"
_MEMBERS = ("zone", "cluster", "host", "peer", "router")
_HARMLESS = {"prop", "disk", "mount", "storage", "storage_type", "actor", "trace", "random"}
_CHANGES = "links and hosts here neither change nor fail during a run"
_BYPASS = "packets here take shortest paths, and no bypass; remove it"
_REFUSED = {
    "include": "SimGrid no longer reads it; put that file's content here",
    "peer": "latencies from Vivaldi coordinates are not simulated; use <host> and <link>",
    "bypassRoute": _BYPASS,
    "bypassZoneRoute": _BYPASS,
    "bypassASroute": _BYPASS,
}


def _skip(platform: Platform, element: Element, parent: Element) -> None:
    """An element that adds nothing to the machine is noted, and any other is refused."""
    if element.tag == "trace_connect" and element.text("kind", "") != "SPEED":
        raise element.error(f"{_CHANGES}; remove it")
    if element.tag not in (*_HARMLESS, "trace_connect"):
        misplaced = f"it does not belong in the <{parent.tag}> of line {parent.line}"
        raise element.error(_REFUSED.get(element.tag, misplaced))
    platform.unused.add(f"<{element.tag}>")


def _skip_children(platform: Platform, element: Element) -> None:
    for child in element.children:
        _skip(platform, child, element)


def _refuse_profiles(element: Element) -> None:
    for name in ("state_file", "bandwidth_file", "latency_file"):
        if element.has(name):
            raise element.error(f"{_CHANGES}; remove {name}")


def _read_host(platform: Platform, element: Element, zone: Zone) -> None:
    element.allow("id speed core pstate coordinates speed_file availability_file state_file")
    _refuse_profiles(element)
    platform.unused |= set(filter(element.has, ("speed_file", "availability_file")))
    host = Host(element.flops(), element.integer("core", element.text("core", "1")))
    platform.require_room(1, element)
    platform.add_host(element.name(), host, zone, element)


def _read_link(platform: Platform, element: Element) -> None:
    element.allow("id bandwidth latency sharing_policy bandwidth_file latency_file state_file")
    _refuse_profiles(element)
    sharing = sharing_of(element, "sharing_policy", Sharing.SHARED)
    if (name := element.name()) in platform.links:
        raise element.error(f"line {platform.links[name].line} has a link of that name; rename one")
    rate, latency_ps = element.bytes_per_s("bandwidth"), element.latency_ps("latency", "0")
    platform.links[name] = PlatformLink(name, rate, latency_ps, sharing, element.line)


def _route_links(platform: Platform, route: Element) -> tuple[PlatformLink, ...]:
    links = []
    for child in route.children:
        if child.tag != "link_ctn":
            raise child.error("a route holds only <link_ctn>")
        child.allow("id direction")
        if child.name() not in platform.links:
            raise child.error("there is no such link")
        links.append(platform.links[child.name()])
    if not links:
        raise route.error("it has no <link_ctn>")
    return tuple(links)


def _route_end(platform: Platform, element: Element, zone: Zone, end: str) -> str:
    """The host or router at the end `src` or `dst`."""
    member = element.name(end)
    if element.tag == "route":
        if platform.zone_of.get(member) is not zone:
            raise element.error(f'the zone {zone.name} has no host or router "{member}"')
        return member
    inner = platform.zones.get(member)
    if inner is None or inner.parent is not zone:
        raise element.error(f'the zone {zone.name} has no zone or cluster "{member}"')
    gateway = element.name(f"gw_{end}")
    if gateway not in platform.zone_of or inner not in platform.zone_of[gateway].lineage:
        routers = [name for name in platform.zone_of if name not in platform.hosts]
        close = nearest(gateway, (name for name in routers if platform.zone_of[name] is inner))
        hint = f'; is it "{close}"?' if close else ""
        raise element.error(f'{member} has no host or router "{gateway}"{hint}')
    return gateway


def _read_route(platform: Platform, element: Element, zone: Zone) -> None:
    element.allow("src dst symmetrical" + (" gw_src gw_dst" if element.tag == "zoneRoute" else ""))
    source, destination = (_route_end(platform, element, zone, end) for end in ("src", "dst"))
    one, other, links = element.name("src"), element.name("dst"), _route_links(platform, element)
    if one == other:
        if one in platform.hosts:
            rate = min(link.bytes_per_s for link in links)
            loopback = Loopback(rate, sum(link.latency_ps for link in links))
            platform.hosts[one] = platform.hosts[one]._replace(loopback=loopback)
        return
    if zone.routing in ("CLUSTER", "NONE"):
        raise element.error(f'the routing of {zone.name} takes no routes; use routing="Full"')
    routes = {(one, other): Route(source, destination, links, element)}
    if element.choice("symmetrical", "YES NO") == "YES":
        routes[other, one] = Route(destination, source, links[::-1], element)
    for (start, end), route in routes.items():
        if (first := zone.routes.setdefault(start, {}).setdefault(end, route)) is not route:
            raise element.error(
                f"line {first.element.line} already has a route from {start} to {end}; "
                'a route serves both directions unless it has symmetrical="NO"'
            )


def _read_zone(platform: Platform, element: Element, parent: Zone | None) -> None:
    element.allow("id routing")
    element.text("routing")  # it has no default
    zone = platform.add_zone(element, parent, element.choice("routing", _ROUTINGS))
    members = sum(child.tag in _MEMBERS for child in element.children)
    if zone.routing in ("VIVALDI", "WIFI") and members > 1:
        raise element.error(
            f"{element.text('routing')} routing is not simulated, since it has no cables; "
            'use routing="Floyd" with links and routes'
        )
    cabinet_links, routes = dict[str, PlatformLink](), []
    for child in element.children:
        match child.tag, zone.is_cluster:
            case "zone", False:
                _read_zone(platform, child, zone)
            case "cluster", False:
                read_cluster(platform, child, zone)
            case "host", _:
                _read_host(platform, child, zone)
            case "router", _:
                child.allow("id coordinates")
                platform.add_router(child.name(), zone, child)
            case ("link", _) | ("backbone", True):
                _read_link(platform, child)
            case "cabinet", True:
                cabinet_links |= read_cabinet(platform, child, zone)
            case "host_link", True:
                pass  # read with the whole zone
            case "route" | "zoneRoute", _:
                routes.append(child)
            case _:
                _skip(platform, child, element)
        if child.tag in ("cluster", "host", "router", "link", "cabinet"):
            _skip_children(platform, child)
    for route in routes:
        _read_route(platform, route, zone)
    if zone.is_cluster:
        join_cluster_zone(platform, zone, cabinet_links)


def _read_config(platform: Platform, element: Element) -> None:
    """Of two values for one property, SimGrid keeps the first."""
    for child in element.children:
        if child.tag != "prop":
            raise child.error("<config> holds only <prop>")
        platform.cfg.setdefault(child.name(), child.text("value"))


def read_platform(text: str) -> Platform:
    root, platform = parse_document(text), Platform()
    if root.tag != "platform":
        raise root.error("expected a SimGrid platform file, whose root is <platform>")
    if not root.text("version", "").strip().startswith("4"):
        raise root.error("only versions 4 and 4.1 are read; simgrid_update_xml converts older ones")
    for child in root.children:
        if child.tag in ("zone", "cluster") and platform.zones:
            raise child.error("a platform has one outermost zone; put both in a <zone>")
        if child.tag == "config":
            _read_config(platform, child)
        elif child.tag == "zone":
            _read_zone(platform, child, None)
        elif child.tag == "cluster":
            read_cluster(platform, child, None)
            _skip_children(platform, child)
        else:
            _skip(platform, child, root)
    if not platform.hosts:
        raise root.error("it has no host; expected a <zone> with a <cluster> or a <host>")
    return platform
