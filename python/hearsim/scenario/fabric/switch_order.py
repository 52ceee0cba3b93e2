"""Ordering a fabric's switches by its structure alone.

Routes and the roots of trees follow from the switches' numbers, so those must not follow from
names or from the order of a file. This is canonical labelling of a graph: a switch's colour is
refined by its neighbours' colours, and ties that remain are broken by trying each choice.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

Link = tuple[int, int, float, int]
"""Two nodes, bytes per second and the latency in picoseconds."""
_Graph = dict[int, dict[int, int]]
"""For each switch its neighbours, each with a number for the kind of links that lead there."""
_Colours = dict[int, int]

# Past these limits a tie goes to the first choice. That changes nothing where the tied switches are
# symmetric, and it takes a great deal of symmetry to get there.
_MAX_LINKS_VISITED = 20_000_000
_MAX_NESTED_TIES = 200
# Past this one the search ends, and switches that are still tied keep the order that they came in.
_MAX_LINKS_REFINED = 30_000_000


def _ranked(values: Mapping[Any, Any]) -> dict[Any, int]:
    """Each value replaced by its place among the distinct values."""
    places = {value: place for place, value in enumerate(sorted(set(values.values())))}
    return {item: places[value] for item, value in values.items()}


def _tied_part(graph: _Graph, colours: _Colours) -> _Graph:
    """The switches that share a refined colour, with the links that can still tell them apart.

    Links of one kind to every switch of a colour cannot.
    """
    sizes = Counter(colours.values())
    tied = {}
    for switch, peers in graph.items():
        if sizes[colours[switch]] > 1:
            joined = Counter((colours[peer], kind) for peer, kind in peers.items())
            joined.update({(colours[switch], kind) for kind in peers.values()})  # and to itself
            tied[switch] = {
                peer: kind
                for peer, kind in peers.items()
                if joined[colours[peer], kind] < sizes[colours[peer]]
            }
    return tied


def _components(graph: _Graph) -> Iterator[_Graph]:
    seen: set[int] = set()
    for start in graph:
        component: _Graph = {}
        frontier = {start} - seen
        while frontier:
            seen |= frontier
            component |= {switch: graph[switch] for switch in frontier}
            frontier = {peer for switch in frontier for peer in graph[switch]} - seen
        if component:
            yield component


def _certificate(graph: _Graph, colours: _Colours, order: list[int]) -> list[Any]:
    """The graph written in this order. Two orders get the same one only through a symmetry."""
    place = {switch: index for index, switch in enumerate(order)}
    return [
        (colours[switch], sorted((place[peer], kind) for peer, kind in graph[switch].items()))
        for switch in order
    ]


class _Search:
    def __init__(self) -> None:
        self._links_visited = 0

    def order(self, graph: _Graph, colours: _Colours, depth: int = 0) -> list[int]:
        """The switches by colour, and those of one colour by their links."""
        colours = self._refined(graph, {switch: colours[switch] for switch in graph})
        if self._links_visited > _MAX_LINKS_REFINED:
            return sorted(graph, key=lambda switch: (colours[switch], switch))
        parts = list(_components(_tied_part(graph, colours)))
        if parts and len(parts[0]) == len(graph):
            return self._break_tie(parts[0], colours, depth)
        orders = [(part, self.order(part, colours, depth)) for part in parts]
        orders.sort(key=lambda found: _certificate(found[0], colours, found[1]))
        tied = chain.from_iterable(order for _, order in orders)
        place = {switch: index for index, switch in enumerate(tied)}
        return sorted(graph, key=lambda switch: (colours[switch], place.get(switch, 0)))

    def _refined(self, graph: _Graph, colours: _Colours) -> _Colours:
        """Split the colours, in order, until switches of one colour have like neighbours."""
        while self._links_visited <= _MAX_LINKS_REFINED:
            sizes = Counter(colours.values())
            keys = {}
            for switch, colour in colours.items():
                peers = graph[switch] if sizes[colour] > 1 else {}
                keys[switch] = (colour, *sorted((colours[p], kind) for p, kind in peers.items()))
                self._links_visited += 1 + len(peers)
            colours = _ranked(keys)
            if len(set(colours.values())) == len(sizes):
                break
        return colours

    def _break_tie(self, graph: _Graph, colours: _Colours, depth: int) -> list[int]:
        """Put each switch of the rarest colour first in turn, and keep the least certificate."""
        if depth > _MAX_NESTED_TIES:
            return sorted(graph, key=colours.__getitem__)
        sizes = Counter(colours.values())
        rarest = min(sizes, key=lambda colour: (sizes[colour], colour))
        tried: list[tuple[list[Any], list[int]]] = []
        symmetries: _Graph = {switch: {} for switch in graph}  # joins a switch to its images
        chosen: list[int] = []
        covered: set[int] = set()
        for first in (switch for switch in graph if colours[switch] == rarest):
            if first in covered:
                continue
            split = {switch: 2 * colour + (switch != first) for switch, colour in colours.items()}
            order = self.order(graph, split, depth + 1)
            certificate = _certificate(graph, colours, order)
            if same := next((other for known, other in tried if known == certificate), None):
                for switch, image in zip(order, same, strict=True):
                    symmetries[switch][image] = symmetries[image][switch] = 0
            else:
                tried.append((certificate, order))
            chosen.append(first)
            orbits = (orbit for orbit in _components(symmetries) if orbit.keys() & chosen)
            covered = set(chain.from_iterable(orbits))
            if self._links_visited > _MAX_LINKS_VISITED:
                break
        return min(tried)[1]


def _levels(graph: _Graph, lowest_hosts: Mapping[int, int]) -> dict[int, tuple[int, int]]:
    """Each switch's distance from the nearest switches with hosts, and their lowest host."""
    levels = {switch: (0, host) for switch, host in lowest_hosts.items()}
    queue = sorted(levels, key=levels.__getitem__)
    for switch in queue:
        distance, host = levels[switch]
        for peer in graph[switch]:
            if peer not in levels:
                levels[peer] = (distance + 1, host)
                queue.append(peer)
    return levels


def switch_order(hosts: int, links: Iterable[Link]) -> list[int]:
    """The switches of a connected fabric whose nodes below `hosts` are its hosts, or their NICs.

    Switches with hosts come first, by their lowest host, and then each level above in turn.
    """
    lowest_hosts: dict[int, int] = {}
    parallel = defaultdict(list)
    for first, second, bytes_per_s, latency_ps in links:
        low, high = sorted((first, second))
        if low < hosts:
            lowest_hosts[high] = min(low, lowest_hosts.get(high, low))
        else:
            parallel[low, high].append((bytes_per_s, latency_ps))
    graph: _Graph = defaultdict(dict, {switch: {} for switch in lowest_hosts})
    kinds = _ranked({ends: tuple(sorted(between)) for ends, between in parallel.items()})
    for (low, high), kind in kinds.items():
        graph[low][high] = graph[high][low] = kind
    return _Search().order(graph, _ranked(_levels(graph, lowest_hosts)))
