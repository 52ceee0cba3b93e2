"""The part of a platform's graph that a job uses, as links that the simulator has."""

from collections import Counter, defaultdict
from collections.abc import Collection

from hearsim._base.units import show_bit_rate
from hearsim.errors import InputError
from hearsim.scenario.fabric.names import counted
from hearsim.scenario.fabric.simgrid.platform import Edge, Platform, PlatformLink, Sharing
from hearsim.scenario.fabric.simgrid.routes import graph_of, shortest_paths
from hearsim.scenario.fabric.wiring import Link

_LINKS_NAMED = 4


def edges_between(edges: list[Edge], hosts: list[str]) -> list[Edge]:
    """Without the parts that the hosts cannot reach, and the branches that lead to none of them."""
    graph, kept = graph_of(edges), set(hosts)
    reached = shortest_paths(graph, hosts[0])
    for place, host in enumerate(hosts):
        if host not in reached:
            raise InputError(
                f"no routes lead from {hosts[0]} to {host}; add one, or set network.hosts={place}"
            )
    if len(hosts) == 1:
        return [edge for _, edge in graph[hosts[0]][:1]]
    degrees = {node: len(graph[node]) for node in reached}
    tips = [node for node, degree in degrees.items() if degree == 1 and node not in kept]
    for tip in tips:
        del degrees[tip]
        for peer, _ in graph[tip]:
            if peer in degrees:
                degrees[peer] -= 1
                if degrees[peer] == 1 and peer not in kept:
                    tips.append(peer)
    return [edge for edge in edges if edge.ends[0] in degrees and edge.ends[1] in degrees]


def _fair_share(total: float, demands: list[float]) -> float | None:
    """The most that one gets under max-min fairness, or None if all get their demand."""
    for served, demand in enumerate(sorted(demands)):
        share = total / (len(demands) - served)
        if share < demand * (1 - 1e-9):
            return share
        total -= demand
    return None


def with_buses_shared(edges: list[Edge]) -> tuple[list[Edge], list[str]]:
    """Each spoke of a bus gets the rate that it has when all of them send. Also returns remarks."""
    demands: dict[tuple[str, PlatformLink], list[float]] = defaultdict(list)
    for edge in edges:
        if edge.spoke_of and edge.spoke_of.sharing is not Sharing.FATPIPE:
            demands[edge.ends[1], edge.spoke_of].append(edge.bytes_per_s)
    shares, half_duplex, remarks = {}, [], []
    for (hub, bus), rates in demands.items():
        if share := _fair_share(bus.bytes_per_s, rates):
            if len(rates) == 2:  # as on any other link, the two directions do not compete
                half_duplex.append(bus)
                continue
            shares[hub] = share
            remarks.append(
                f"{counted(len(rates), 'link')} share the {show_bit_rate(bus.bytes_per_s)} of "
                f"{bus.name}, so each is held to {show_bit_rate(share)}"
            )
    if remarks:
        others = f", and likewise for {len(remarks) - 1:,} more" if remarks[1:] else ""
        remarks = [
            f"{remarks[0]}{others}. That is SimGrid's rate when all send at once; "
            "a message that travels alone is faster in SimGrid."
        ]
    shared = [
        edge._replace(bytes_per_s=min(edge.bytes_per_s, shares[edge.ends[1]]))
        if edge.spoke_of and edge.ends[1] in shares
        else edge
        for edge in edges
    ]
    crossed = [
        edge.origin
        for edge in edges
        if edge.origin != edge.spoke_of or edge.origin.sharing is Sharing.FATPIPE
    ]
    return shared, remarks + _on_policies(half_duplex + crossed)


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_LINKS_NAMED]) + (", …" if names[_LINKS_NAMED:] else "")


def _on_policies(links: Collection[PlatformLink]) -> list[str]:
    differences = {
        Sharing.SHARED: "have their full rate in each direction, which in SimGrid share it",
        Sharing.FATPIPE: "share their rate between flows, which in SimGrid each have all of it",
    }
    remarks = []
    for sharing, difference in differences.items():
        if names := list(dict.fromkeys(link.name for link in links if link.sharing is sharing)):
            remarks.append(f"{sharing.name} links ({_listed(names)}) {difference}.")
    return remarks


def on_repeated_links(platform: Platform, edges: list[Edge]) -> list[str]:
    places = defaultdict(set)
    for edge in edges:
        if edge.origin.name in platform.links and edge.origin.sharing is not Sharing.FATPIPE:
            places[edge.origin.name].add(edge.ends[1] if edge.spoke_of else edge.ends)
    if repeated := [name for name, ends in places.items() if len(ends) > 1]:
        return [
            f"Routes that cross a link ({_listed(repeated)}) in different places do not compete."
        ]
    return []


def links_of(
    platform: Platform, edges: list[Edge], hosts: list[str], lone_bytes_per_s: float
) -> tuple[dict[str, list[Link]], list[Link]]:
    """Each host's link, and those between switches.

    A host has one link and forwards nothing. So one with several edges gets a switch of its own,
    behind a link with no latency and the rate of all those edges. A host with no edge gets
    `lone_bytes_per_s`.
    """
    if len(edges) == 1 and len(hosts) == 2:
        half = edges[0]._replace(latency_ps=edges[0].latency_ps / 2)
        edges = [half._replace(ends=(host, "<middle>")) for host in hosts]
    degrees = Counter(end for edge in edges for end in edge.ends)
    switch_of = {host: f"<switch of {host}>" for host in hosts if degrees[host] != 1}
    host_links, trunks = {host: list[Link]() for host in hosts}, list[Link]()
    total_rates = defaultdict[str, float](float)
    for edge in edges:
        for end in edge.ends:
            total_rates[end] += edge.bytes_per_s
        one, other = (switch_of.get(end, end) for end in edge.ends)
        ends = (other, one) if other in host_links else (one, other)
        link = Link(edge.origin.line, ends, edge.bytes_per_s, round(edge.latency_ps))
        host_links.get(ends[0], trunks).append(link)
    for host, switch in switch_of.items():
        rate = min(total_rates[host] or lone_bytes_per_s, platform.hosts[host].limiter_bytes_per_s)
        host_links[host].append(Link(platform.zone_of[host].element.line, (host, switch), rate, 0))
    return host_links, trunks
