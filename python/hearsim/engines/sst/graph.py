"""Building a run's components and links inside SST.

Every exported file carries a copy of this module, so it imports nothing of hearsim.
"""

from collections import Counter
from typing import Any

# For each switch, the links of its first ports, which lead to nodes with lower numbers: the node
# and port at the far end, and the latency in picoseconds.
Wiring = list[list[tuple[int, int, int]]]
# Each node's component, and its MPI rank and thread.
Nodes = list[tuple[Any, tuple[int, int]]]

_MOST_IMBALANCE = 1.25


def read_wiring(text: str) -> Wiring:
    """One switch a line, as `node:port:latency` and then a full stop."""
    lines = ([word.split(":") for word in line.split()] for line in text.split(".")[:-1])
    return [[(int(node), int(port), int(time)) for node, port, time in line] for line in lines]


def _subtrees(hosts: int, wiring: Wiring) -> list[set[range]]:
    """The runs of hosts under the nodes of each level, from the hosts up."""
    below = [range(host, host + 1) for host in range(hosts)]
    level_of = [0] * hosts
    levels = [set(below)]
    for children in wiring:
        below.append(range(below[children[0][0]].start, below[children[-1][0]].stop))
        level_of.append(level_of[children[0][0]] + 1)
        if level_of[-1] == len(levels):
            levels.append(set())
        levels[level_of[-1]].add(below[-1])
    return levels


def _by_leaf(hosts: int, wiring: Wiring, parts: int) -> list[int]:
    """Each host's partition in a fabric that is not a tree. A switch's hosts stay together."""
    part_of = [0] * hosts
    placed = 0
    for links in wiring:
        own = [node for node, *_ in links if node < hosts]
        for host in own:
            part_of[host] = placed * parts // hosts
        placed += len(own)
    return part_of


def _by_subtree(hosts: int, wiring: Wiring, parts: int) -> list[int]:
    """Each host's partition. The largest subtrees that keep the sizes nearly equal stay whole."""
    part_of = [0] * hosts
    for subtrees in reversed(_subtrees(hosts, wiring)):
        for run in subtrees:
            middle = (run.start + run.stop - 1) // 2
            part_of[run.start : run.stop] = [middle * parts // hosts] * len(run)
        if max(Counter(part_of).values()) <= _MOST_IMBALANCE * hosts / parts:
            break
    return part_of


def partition(hosts: int, wiring: Wiring, parts: int, *, tree: bool = True) -> list[int]:
    """The partition of each node, from 0 to `parts` - 1."""
    if sum(node < hosts for links in wiring for node, *_ in links) > hosts:
        # A host with several links belongs to no single switch.
        part_of = [host * parts // hosts for host in range(hosts)]
    else:
        part_of = (_by_subtree if tree else _by_leaf)(hosts, wiring, parts)
    for links in wiring:
        lower = [node for node, *_ in links]
        below = [node for node in lower if node < hosts] or lower or [0]
        # A switch whose children lie in several partitions goes to one of them, in turn.
        candidates = sorted({part_of[node] for node in below})
        part_of.append(candidates[len(part_of) % len(candidates)])
    return part_of


def add_nodes(sst: Any, parameters: dict[str, Any], wiring: Wiring) -> Nodes:
    """`sst` is the module that SST gives its Python files."""
    hosts = parameters["network.hosts"]
    threads = sst.getThreadCount()
    tree = parameters["network.topology"] in ("star", "fat-tree")
    sst.setProgramOption("timebase", "1ps")
    sst.setProgramOption("partitioner", "sst.self")
    # No run lasts this long. Without it, a stalled parallel run would never end.
    sst.setProgramOption("stop-at", f"{2**61}ps")
    sst.addSharedParams("run", parameters)

    nodes = []
    for node, part in enumerate(
        partition(hosts, wiring, sst.getMPIRankCount() * threads, tree=tree)
    ):
        kind, number = ("host", node) if node < hosts else ("switch", node - hosts)
        component = sst.Component(f"{kind}{number}", f"hearsst.{kind}")
        component.addParam("node", node)
        component.addSharedParamSet("run")
        place = divmod(part, threads)
        component.setRank(*place)
        nodes.append((component, place))
    return nodes


def add_links(sst: Any, nodes: Nodes, wiring: Wiring) -> None:
    """`wiring` is that of all the switches, or of the last ones."""
    for parent, children in enumerate(wiring, len(nodes) - len(wiring)):
        for port, (child, child_port, latency_ps) in enumerate(children):
            latency = f"{max(latency_ps, 1)}ps"
            sst.Link(f"link{parent}_{port}").connect(
                (nodes[parent][0], f"port{port}", latency),
                (nodes[child][0], f"port{child_port}", latency),
            )
