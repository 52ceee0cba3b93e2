"""From routes, which only list links, to a graph in which each link has two ends.

Two links that follow each other in a route meet at a junction. If the neighbours of a link fall
into two sides, such that every route crosses it from one side to the other, all those of a side
meet it at one junction. Otherwise the link is a bus: a switch with a spoke to each neighbour.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from itertools import count
from typing import Generic, TypeVar

from hearsim.scenario.fabric.simgrid.platform import (
    Edge,
    Platform,
    PlatformLink,
    Route,
    RoutesMisfitError,
    Sharing,
)

_T = TypeVar("_T", bound=Hashable)
_Stop = str | PlatformLink
"""What a route passes: a host or a router, by its name, or a link."""
_Junction = str | frozenset[_Stop]
"""A host or a router, or the place where two links meet."""
_Crossings = Mapping[_Stop, list[_Stop]]
"""For each neighbour of a link, those to which some route crosses the link from there."""


class _DisjointSets(Generic[_T]):
    def __init__(self) -> None:
        self._parents: dict[_T, _T] = {}

    def find(self, item: _T) -> _T:
        while (parent := self._parents.get(item, item)) != item:
            self._parents[item] = item = self._parents.get(parent, parent)
        return item

    def join(self, kept: _T, other: _T) -> None:
        self._parents[self.find(other)] = self.find(kept)


def _routes_and_reverses(platform: Platform) -> Iterator[tuple[Route, Route | None]]:
    for zone in platform.zones.values():
        for start, routes in zone.routes.items():
            for end, route in routes.items():
                yield route, zone.routes.get(end, {}).get(start)


def _duplex_links(platform: Platform) -> dict[PlatformLink, PlatformLink]:
    """Two equal links that a route and its reverse cross at the same place are one cable."""
    cables, paired = _DisjointSets[PlatformLink](), set[PlatformLink]()
    for route, reverse in _routes_and_reverses(platform):
        if reverse and len(reverse.links) == len(route.links):
            for there, back in zip(route.links, reversed(reverse.links), strict=True):
                is_alike = (
                    there.bytes_per_s == back.bytes_per_s and there.latency_ps == back.latency_ps
                )
                if there != back and is_alike:
                    cables.join(there, back)
                    paired.add(there)
    return {
        link: cables.find(link)._replace(sharing=Sharing.SPLITDUPLEX)
        for link in paired
        if link.sharing is Sharing.SHARED
    }


def _crossings(platform: Platform) -> dict[PlatformLink, _Crossings]:
    duplex = _duplex_links(platform)
    crossings: dict[PlatformLink, dict[_Stop, list[_Stop]]] = defaultdict(lambda: defaultdict(list))
    for route, _ in _routes_and_reverses(platform):
        links = [duplex.get(link, link) for link in route.links]
        first, last = (platform.node_of.get(end, end) for end in (route.source, route.destination))
        stops: list[_Stop] = [first, *links, last]
        for before, link, after in zip(stops, links, stops[2:], strict=False):
            crossings[link][before].append(after)
            crossings[link][after].append(before)
    return dict(crossings)


def _sides(crossings: _Crossings) -> Iterator[list[list[_Stop]]]:
    """For each set of neighbours that routes connect: its two sides, or on a bus one for each."""
    side_of: dict[_Stop, int] = {}
    for start in crossings:
        if start in side_of:
            continue
        side_of[start], reached, has_two_sides = 0, [start], True
        for stop in reached:
            for other in crossings[stop]:
                if other not in side_of:
                    side_of[other] = 1 - side_of[stop]
                    reached.append(other)
                has_two_sides &= side_of[other] != side_of[stop]
        sides = [[stop for stop in reached if side_of[stop] == side] for side in (0, 1)]
        if has_two_sides and all(sum(isinstance(s, str) for s in side) < 2 for side in sides):
            yield sides
        else:
            yield [[stop] for stop in reached]


def _name_junctions(
    platform: Platform, junctions: _DisjointSets[_Junction]
) -> dict[_Junction, str]:
    """Name each junction after the host at it, or else after a router."""
    names: dict[_Junction, str] = {}
    for point in sorted(platform.zone_of, key=lambda point: point not in platform.hosts):
        node = platform.node_of.get(point, point)
        name = names.setdefault(junctions.find(node), node)
        if name != point and point in platform.hosts:
            raise RoutesMisfitError(
                f"the routes of {name} and {point} fit no network in which each link has two "
                "ends; add routers where their links meet"
            )
    return names


def edges_of(platform: Platform) -> list[Edge]:
    """All the platform's edges. A link that routes use in separate places has one in each."""
    junctions, places = _DisjointSets[_Junction](), []
    for link, crossings in _crossings(platform).items():
        for sides in _sides(crossings):
            ends = [
                [stop if isinstance(stop, str) else frozenset((link, stop)) for stop in side]
                for side in sides
            ]
            for first, *others in ends:
                for other in others:
                    junctions.join(first, other)
            places.append((link, [side[0] for side in ends]))
    names, numbers = _name_junctions(platform, junctions), count()

    def name_of(junction: _Junction) -> str:
        return names.setdefault(junctions.find(junction), f"<junction {next(numbers)}>")

    edges, seen = [], set[tuple[PlatformLink, frozenset[str]]]()
    for link, link_ends in places:
        nodes = list(dict.fromkeys(map(name_of, link_ends)))
        if len(nodes) < 2 or (link, frozenset(nodes)) in seen:
            continue
        seen.add((link, frozenset(nodes)))
        if len(nodes) == 2:
            edges.append(Edge.of(link, *nodes))
        else:
            bus, half_ps = f"<bus {next(numbers)}>", link.latency_ps / 2
            edges += [Edge((node, bus), link.bytes_per_s, half_ps, link, link) for node in nodes]
    for zone in platform.zones.values():
        for edge in zone.edges:
            one, other = (names.get(junctions.find(end), end) for end in edge.ends)
            edges.append(edge._replace(ends=(one, other)))
    return edges
