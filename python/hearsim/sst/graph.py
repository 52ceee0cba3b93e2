"""Building a run's components and links inside SST.

Every exported file carries a copy of this module, so it imports nothing of hearsim.
"""

from collections import Counter
from typing import Any

# For each switch, from the leaves up: the node and port at the far end of each downward port.
Wiring = list[list[tuple[int, int]]]

_MOST_IMBALANCE = 1.25


def read_wiring(text: str) -> Wiring:
    """One switch a line, as `node:port` pairs."""
    pairs = ([word.split(":") for word in line.split()] for line in text.strip().splitlines())
    return [[(int(node), int(port)) for node, port in line] for line in pairs]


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


def partition(hosts: int, wiring: Wiring, parts: int) -> list[int]:
    """Each node's part. The largest subtrees that give nearly equal parts stay whole."""
    part_of = [0] * hosts
    for subtrees in reversed(_subtrees(hosts, wiring)):
        for run in subtrees:
            middle = (run.start + run.stop - 1) // 2
            part_of[run.start : run.stop] = [middle * parts // hosts] * len(run)
        if max(Counter(part_of).values()) <= _MOST_IMBALANCE * hosts / parts:
            break
    for children in wiring:
        # Switches above several parts are dealt out among them.
        candidates = sorted({part_of[node] for node, _ in children})
        part_of.append(candidates[len(part_of) % len(candidates)])
    return part_of


def build(sst: Any, spec: dict[str, str], wiring: Wiring, records: str = "") -> None:
    """`sst` is the module that SST gives its Python files."""
    hosts = int(spec["network.hosts"])
    threads = sst.getThreadCount()
    latency = f"{max(int(spec['network.latency_ps']), 1)}ps"
    sst.setProgramOption("timebase", "1ps")
    sst.setProgramOption("partitioner", "sst.self")
    # No run lasts this long. Without it, a stalled parallel run would never end.
    sst.setProgramOption("stop-at", f"{2**61}ps")
    lines = "".join(f"{key}={value}\n" for key, value in spec.items())
    sst.addSharedParams("run", {"spec": lines, "records": records})

    nodes = []
    for node, part in enumerate(partition(hosts, wiring, sst.getMPIRankCount() * threads)):
        kind, number = ("host", node) if node < hosts else ("switch", node - hosts)
        component = sst.Component(f"{kind}{number}", f"hearsst.{kind}")
        component.addParam("node", node)
        component.addSharedParamSet("run")
        component.setRank(*divmod(part, threads))
        nodes.append(component)
    for parent, children in enumerate(wiring, hosts):
        for port, (child, child_port) in enumerate(children):
            sst.Link(f"link{parent}_{port}").connect(
                (nodes[parent], f"port{port}", latency),
                (nodes[child], f"port{child_port}", latency),
            )
