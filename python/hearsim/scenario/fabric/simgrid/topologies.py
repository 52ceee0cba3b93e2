"""The links of a <cluster> whose topology is FAT_TREE, DRAGONFLY or TORUS."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from hearsim.scenario.fabric.simgrid.document import Element

Node = int | tuple[int, ...]
"""A host's place in the cluster, or a switch's coordinates."""


class Cable(NamedTuple):
    one: Node
    other: Node
    width: int = 1  # its rate, in multiples of the cluster's `bw`


class Topology(Protocol):
    hosts: int
    switches: int
    links: int

    def __init__(self, element: Element) -> None: ...

    def cables(self) -> Iterator[Cable]: ...


def _parameters(element: Element) -> list[list[int]]:
    text = element.text("topo_parameters")
    if len(text) > 200:
        raise element.error("topo_parameters is over 200 characters long")
    return [
        [element.integer("topo_parameters", number) for number in part.split(",")]
        for part in text.split(";")
    ]


class FatTree:
    """A parallel-ports generalized fat tree. Level 0 is the hosts."""

    def __init__(self, element: Element) -> None:
        (levels, *extra), *lists = _parameters(element)
        if extra or [len(each) for each in lists] != [levels] * 3:
            raise element.error(
                "a FAT_TREE's topo_parameters are the number of levels, and then each level's "
                'children, parents and parallel links, as in "2;4,4;1,2;1,2"'
            )
        self._children, self._parents, self._parallel = lists
        self._sizes = [
            math.prod(self._parents[:level] + self._children[level:]) for level in range(levels + 1)
        ]
        self.hosts, self.switches = self._sizes[0], sum(self._sizes[1:])
        self.links = sum(
            map(math.prod, zip(self._sizes[:-1], self._parents, self._parallel, strict=True))
        )

    def cables(self) -> Iterator[Cable]:
        """A node's place has a digit for each level, and its parents' differ only in its own."""
        for level, (children, parents) in enumerate(
            zip(self._children, self._parents, strict=True)
        ):
            weight = math.prod(self._parents[:level])
            for place, digit in itertools.product(range(self._sizes[level]), range(parents)):
                higher, lower = place // (weight * children), place % weight
                parent = (level + 1, (higher * parents + digit) * weight + lower)
                cable = Cable((level, place) if level else place, parent)
                yield from [cable] * self._parallel[level]


class Dragonfly:
    """Groups of chassis of routers. Router j of group i is joined to router i of group j."""

    def __init__(self, element: Element) -> None:
        parameters = _parameters(element)
        if [len(each) for each in parameters] != [2, 2, 2, 1]:
            raise element.error(
                "a DRAGONFLY's topo_parameters are the groups, chassis and routers, each with the "
                'links between two of them, and then a router\'s hosts, as in "3,4;4,3;5,1;2"'
            )
        self._shape = groups, chassis, routers = [count for count, _ in parameters[:3]]
        self._widths = [width for _, width in parameters[:3]]
        (self._per_router,) = parameters[3]
        if groups > chassis * routers:
            raise element.error(f"{groups} groups need as many routers in each group")
        self.switches = math.prod(self._shape)
        self.hosts = self.switches * self._per_router
        self.links = self.hosts + self.switches * (chassis + routers - 2) // 2
        self.links += math.comb(groups, 2)

    def cables(self) -> Iterator[Cable]:
        groups, _, routers = self._shape
        between_groups, between_chassis, within_chassis = self._widths
        for index, here in enumerate(itertools.product(*map(range, self._shape))):
            group, chassis, router = here
            for slot in range(self._per_router):
                yield Cable(index * self._per_router + slot, here)
            for other in range(router):
                yield Cable(here, (group, chassis, other), within_chassis)
            for other in range(chassis):
                yield Cable(here, (group, other, router), between_chassis)
        for one, other in itertools.combinations(range(groups), 2):
            ends = (one, *divmod(other, routers)), (other, *divmod(one, routers))
            yield Cable(*ends, between_groups)


class Torus:
    """Each host is joined to the next in each dimension, of which the first counts fastest."""

    def __init__(self, element: Element) -> None:
        self._sizes, *extra = _parameters(element)
        if extra:
            raise element.error('a TORUS\'s topo_parameters are its dimensions, as in "3,2,2"')
        self.hosts = self.switches = math.prod(self._sizes)
        self.links = self.hosts * len(self._sizes)

    def cables(self) -> Iterator[Cable]:
        for dimension, size in enumerate(self._sizes):
            stride = math.prod(self._sizes[:dimension])
            for host in range(self.hosts if size > 1 else 0):
                is_last = host // stride % size == size - 1
                yield Cable(host, host - (size - 1) * stride if is_last else host + stride)


TOPOLOGIES: dict[str, type[Topology]] = {
    "FAT_TREE": FatTree,
    "DRAGONFLY": Dragonfly,
    "TORUS": Torus,
}
