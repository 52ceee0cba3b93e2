"""Checking that shortest paths in our graph have the latency and bandwidth of SimGrid's routes."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import combinations, pairwise
from typing import NamedTuple

from hearsim._base.units import PS_PER_S, show_bit_rate, show_time
from hearsim.scenario.fabric.simgrid.platform import (
    Edge,
    Platform,
    PlatformLink,
    Route,
    RoutesMisfitError,
    Sharing,
    Zone,
)

_MAX_STEPS = 1_000_000
_MAX_DIRECTLY_JOINED_HOSTS = 64

Graph = Mapping[str, list[tuple[str, Edge]]]
"""Each node's neighbours."""


class Cost(NamedTuple):
    latency_ps: float = 0
    bytes_per_s: float = math.inf  # of the bottleneck

    def then(self, latency_ps: float, bytes_per_s: float) -> "Cost":
        return Cost(self.latency_ps + latency_ps, min(self.bytes_per_s, bytes_per_s))

    def __str__(self) -> str:
        rate = show_bit_rate(self.bytes_per_s) if self.bytes_per_s < math.inf else "no limit"
        return f"{show_time(self.latency_ps / PS_PER_S)} and {rate}"


class Paths(NamedTuple):
    """All the shortest paths between two nodes."""

    hops: int
    best: Cost
    worst: Cost

    def may_cost(self, cost: Cost) -> bool:
        return (
            self.best.latency_ps <= cost.latency_ps <= self.worst.latency_ps
            and self.worst.bytes_per_s <= cost.bytes_per_s <= self.best.bytes_per_s
        )


def graph_of(edges: Iterable[Edge]) -> Graph:
    graph = defaultdict(list)
    for edge in edges:
        one, other = edge.ends
        graph[one].append((other, edge))
        graph[other].append((one, edge))
    return graph


def shortest_paths(graph: Graph, source: str) -> dict[str, Paths]:
    found, queue = {source: Paths(0, Cost(), Cost())}, [source]
    for node in queue:
        hops, best_here, worst_here = found[node]
        for peer, edge in graph[node]:
            known = found.get(peer)
            if known and known.hops <= hops:
                continue
            best = best_here.then(edge.latency_ps, edge.bytes_per_s)
            worst = worst_here.then(edge.latency_ps, edge.bytes_per_s)
            if known:
                best = Cost(min(best[0], known.best[0]), max(best[1], known.best[1]))
                worst = Cost(max(worst[0], known.worst[0]), min(worst[1], known.worst[1]))
            else:
                queue.append(peer)
            found[peer] = Paths(hops + 1, best, worst)
    return found


class _NoRouteError(Exception):
    pass


class _SimGridRoutes:
    """The innermost zone that holds both ends routes between its members, through gateways."""

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._in_clusters: dict[str, dict[str, Paths]] = {}
        self._previous: dict[str, dict[str, str]] = {}

    def common_zone(self, source: str, destination: str) -> tuple[Zone, str, str]:
        """With its two members that hold the ends, or are them."""
        ours, theirs = (self._platform.zone_of[end].lineage for end in (source, destination))
        depth = sum(one is other for one, other in zip(ours, theirs, strict=False))
        start = ours[depth].name if ours[depth:] else source
        return ours[depth - 1], start, theirs[depth].name if theirs[depth:] else destination

    def _in_cluster(self, zone: Zone, source: str, destination: str) -> Cost:
        """The search starts at the end that it has started at before, or else at a router."""
        if destination in self._in_clusters or destination not in self._platform.hosts:
            source, destination = destination, source
        nodes = self._platform.node_of
        if source not in self._in_clusters:
            graph = graph_of(zone.edges)
            self._in_clusters[source] = shortest_paths(graph, nodes.get(source, source))
        return self._in_clusters[source][nodes.get(destination, destination)].best

    def _fewest_links(self, zone: Zone, start: str) -> dict[str, str]:
        """The member before each other one, on the way from `start`."""
        if start not in self._previous:
            previous, queue = dict[str, str](), [(0, start, start)]
            while queue:
                links, member, before = heapq.heappop(queue)
                if member not in previous:
                    previous[member] = before
                    for peer, route in zone.routes.get(member, {}).items():
                        heapq.heappush(queue, (links + len(route.links), peer, member))
            self._previous[start] = previous
        return self._previous[start]

    def legs(self, zone: Zone, start: str, end: str) -> list[Route]:
        if zone.routing == "FULL":
            if end not in zone.routes.get(start, {}):
                raise _NoRouteError
            return [zone.routes[start][end]]
        previous, members = self._fewest_links(zone, start), [end]
        if end not in previous:
            raise _NoRouteError
        while members[-1] != start:
            members.append(previous[members[-1]])
        return [zone.routes[one][other] for one, other in pairwise(reversed(members))]

    def cost(self, source: str, destination: str) -> Cost:
        if source == destination:
            return Cost()
        zone, start, end = self.common_zone(source, destination)
        if zone.is_cluster:
            return self._in_cluster(zone, source, destination)
        cost, here = Cost(), source
        for leg in self.legs(zone, start, end):
            cost, here = cost.then(*self.cost(here, leg.source)), leg.destination
            for link in leg.links:
                cost = cost.then(link.latency_ps, link.bytes_per_s)
        return cost.then(*self.cost(here, destination))


def _representative_hosts(platform: Platform, hosts: list[str]) -> list[str]:
    """One host stands for a cluster that every route enters at the same gateway."""
    gateways = defaultdict(set)
    for zone in platform.zones.values():
        for routes in zone.routes.values():
            for route in routes.values():
                for gateway in (route.source, route.destination):
                    gateways[platform.zone_of[gateway]].add(gateway)
    chosen: dict[Zone | str, str] = {}
    for host in hosts:
        zone = platform.zone_of[host]
        chosen.setdefault(zone if zone.is_cluster and len(gateways[zone]) < 2 else host, host)
    return list(chosen.values())


def check_routes(platform: Platform, edges: list[Edge], hosts: list[str]) -> list[str]:
    """Raises RoutesMisfitError if no shortest path is like SimGrid's route. Returns remarks."""
    graph, simgrid = graph_of(edges), _SimGridRoutes(platform)
    ends, remarks = _representative_hosts(platform, hosts), dict[str, str]()
    stride = math.ceil(len(ends) * (len(edges) + 8 * len(ends)) / _MAX_STEPS)
    if len(sources := ends[::stride]) < len(ends):
        remarks["sampled"] = f"Routes were compared with SimGrid's from {len(sources):,} hosts."
    for source in sources if len(ends) > 1 else ():
        found = shortest_paths(graph, source)
        for destination in ends:
            zone, start, end = simgrid.common_zone(source, destination)
            if zone.is_cluster:
                continue
            paths, pair = found[destination], f"from {source} to {destination}"
            try:
                cost = simgrid.cost(source, destination)
            except _NoRouteError:
                remark = f"Where the file has no route, as {pair}, packets take a shortest path."
                remarks.setdefault("missing", remark)
                continue
            if not paths.may_cost(cost):
                route = simgrid.legs(zone, start, end)[0].element
                raise RoutesMisfitError(
                    f"line {route.line}: <{route.tag}>: the route {pair} has {cost}, but packets "
                    f"here take a path with the fewest links, and that has {paths.best}"
                )
            if paths.best != paths.worst and "several" not in remarks:
                remarks["several"] = (
                    f"Packets spread over all paths with the fewest links. Those {pair} range "
                    f"from {paths.best} to {paths.worst}, and the file's route has {cost}."
                )
    return list(remarks.values())


def direct_edges(platform: Platform, hosts: list[str]) -> list[Edge] | None:
    """An edge like SimGrid's route for each two hosts, if they are few and in no cluster.

    None also if a route is missing or unlike its reverse.
    """
    zones = [platform.zone_of[host] for host in hosts]
    if len(hosts) > _MAX_DIRECTLY_JOINED_HOSTS or any(zone.is_cluster for zone in zones):
        return None
    simgrid, edges = _SimGridRoutes(platform), []
    for one, other in combinations(hosts, 2):
        try:
            there, back = simgrid.cost(one, other), simgrid.cost(other, one)
        except _NoRouteError:
            return None
        if there != back:
            return None
        line = platform.zone_of[one].element.line
        link = PlatformLink(
            "", there.bytes_per_s, round(there.latency_ps), Sharing.SPLITDUPLEX, line
        )
        edges.append(Edge.of(link, one, other))
    return edges
