"""Translating our topologies to Merlin's: its parameters, and its numbers of routers and ports."""

import itertools
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hearsim import _native
from hearsim._base import units
from hearsim.engines.sst.routers import RouterLink

# For each switch of the network, its links to nodes with lower numbers: the node and port at the
# far end, the latency in picoseconds, and the rate.
RatedWiring = list[list[tuple[int, int, int, float]]]
Port = tuple[int, int]  # a node, and its own number of the port


@dataclass(frozen=True)
class Layout:
    topology: str
    parameters: dict[str, Any]
    routers: dict[int, tuple[int, int]]  # by node: Merlin's number, and how many ports it has
    router_ports: dict[Port, int]  # Merlin's numbers, where they differ from ours


def _links(hosts: int, wiring: RatedWiring) -> Iterator[tuple[Port, Port, int, float]]:
    for node, links in enumerate(wiring, hosts):
        for port, (lower, lower_port, latency_ps, rate) in enumerate(links):
            yield (node, port), (lower, lower_port), latency_ps, rate


def _single_router(hosts: int, wiring: RatedWiring) -> Layout:
    return Layout("merlin.singlerouter", {}, {hosts: (0, len(wiring[0]))}, {})


def _fat_tree(hosts: int, wiring: RatedWiring, *, adaptive: bool) -> Layout:
    """Merlin numbers a full tree. Ours may lack its last routers, and hosts on any leaf."""
    level_of: dict[int, int] = {}
    levels = defaultdict(list)
    for node, links in enumerate(wiring, hosts):
        level_of[node] = level_of.get(links[0][0], -1) + 1
        levels[level_of[node]].append(node)
    uplinks = Counter(lower for _, (lower, _), *_ in _links(hosts, wiring))
    down = [max(len(wiring[node - hosts]) for node in nodes) for nodes in levels.values()]
    up = [uplinks[nodes[0]] for nodes in levels.values()]

    routers, router_ports, first = {}, {}, 0
    for level, nodes in levels.items():
        for number, node in enumerate(nodes, first):
            routers[node] = (number, down[level] + up[level])
            for uplink in range(up[level]):
                router_ports[node, len(wiring[node - hosts]) + uplink] = down[level] + uplink
        first += math.prod(down[level + 1 :]) * math.prod(up[:level])
    shape = ":".join(f"{d},{u}" if u else str(d) for d, u in zip(down, up, strict=True))
    parameters = {"shape": shape, "routing_alg": "adaptive" if adaptive else "deterministic"}
    return Layout("merlin.fattree", parameters, routers, router_ports)


def _dragonfly(
    hosts: int, wiring: RatedWiring, shape: tuple[int, int, int, int], *, adaptive: bool
) -> Layout:
    """A router's ports lead to its hosts, then to its group, and then to other groups."""
    nics, members, groups, parallel = shape
    first_global = nics + members - 1
    global_ports = -(-(groups - 1) * parallel // members)

    def global_port(group: int, other: int, link: int) -> Port:
        """The core assigns a group's global links to its switches round-robin."""
        port, member = divmod((other - (other > group)) * parallel + link, members)
        return hosts + group * members + member, first_global + port

    free_ports = defaultdict(list)  # by two switches, the higher first
    for lower, upper in itertools.combinations(range(groups), 2):
        for link in range(parallel):
            one, other = global_port(upper, lower, link), global_port(lower, upper, link)
            free_ports[one[0], other[0]].append((one[1], other[1]))
    router_ports = {}
    for one, other, *_ in _links(hosts, wiring):
        if other[0] < hosts:
            continue
        (group, member), (other_group, other_member) = (
            divmod(node - hosts, members) for node, _ in (one, other)
        )
        router_ports[one], router_ports[other] = (
            (nics + other_member, nics + member - 1)
            if group == other_group
            else free_ports[one[0], other[0]].pop()
        )

    link_map = [-1] * (members * global_ports)
    for other_group, link in itertools.product(range(1, groups), range(parallel)):
        node, port = global_port(0, other_group, link)
        place = (node - hosts) * global_ports + port - first_global
        link_map[place] = link * (groups - 1) + other_group - 1
    # UGAL draws a third group, or a second router in a group, and would draw for ever without one.
    has_detours = groups != 2 and members > 1
    parameters = {
        "hosts_per_router": nics,
        "routers_per_group": members,
        "num_groups": groups,
        "intergroup_per_router": global_ports,
        "intergroup_links": max(parallel, 1),
        "global_link_map": link_map or [-1],
        "algorithm": ("ugal" if has_detours else "min-a") if adaptive else "minimal",
    }
    routers = {hosts + n: (n, first_global + global_ports) for n in range(len(wiring))}
    return Layout("merlin.dragonfly", parameters, routers, router_ports)


def _layout(spec: Mapping[str, Any], wiring: RatedWiring, *, adaptive: bool) -> Layout:
    hosts = spec["network.hosts"]
    if len(wiring) == 1:
        return _single_router(hosts, wiring)
    if spec["network.topology"] == "fat-tree":
        return _fat_tree(hosts, wiring, adaptive=adaptive)
    return _dragonfly(hosts, wiring, _native.dragonfly_shape(json.dumps(spec)), adaptive=adaptive)


def merlin_network(
    spec: Mapping[str, Any], keys: Mapping[str, Any], wiring: RatedWiring
) -> tuple[dict[str, Any], dict[int, tuple[int, int]], list[RouterLink]]:
    """The arguments of `routers.add_routers`. `keys` are those of `network.merlin`."""
    layout = _layout(spec, wiring, adaptive=keys["routing"] == "adaptive")
    links = list(_links(spec["network.hosts"], wiring))
    fastest = max(rate for *_, rate in links)
    of_ports = {
        "link_bw": units.write_rate(fastest, bits=True),
        "input_buf_size": units.write_size(keys["input_buffer"]),
        "output_buf_size": units.write_size(keys["output_buffer"]),
    }
    merlin = {
        "router_parameters": {
            **of_ports,
            "flit_size": units.write_size(keys["flit"]),
            "xbar_bw": units.write_rate(fastest * keys["speedup"], bits=True),
            "input_latency": units.write_time(spec["switch.latency"]),
            "input_latency:reduction": "0 ns",
            "num_vns": 1,
        },
        "interface_parameters": of_ports,
        "topology": layout.topology,
        "topology_parameters": layout.parameters,
        "cut_through": keys["cut_through"],
    }
    router_links: list[RouterLink] = [
        (
            (*upper, layout.router_ports.get(upper, upper[1])),
            (*lower, layout.router_ports.get(lower, lower[1])),
            latency_ps,
            units.write_rate(rate, bits=True),
        )
        for upper, lower, latency_ps, rate in links
    ]
    return merlin, layout.routers, router_links
