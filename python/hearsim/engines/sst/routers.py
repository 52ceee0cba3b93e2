"""Building Merlin's routers inside SST, each with one of our switches as its reduction unit.

Every file that is exported for Merlin carries a copy of this module, so it imports nothing of
hearsim.
"""

from typing import Any

# A node, its own number of a port, and the number that its router gives that port.
LinkEnd = tuple[int, int, int]
# Two ends, of which the first is a switch's, a latency in picoseconds, and a rate.
RouterLink = tuple[LinkEnd, LinkEnd, int, str]


def _add_router(sst: Any, name: str, merlin: dict[str, Any], number: int, ports: int) -> Any:
    router = sst.Component(name, "merlin.hr_router")
    router.addSharedParamSet("router")
    router.addParams({"id": number, "num_ports": 2 * ports})
    # The second half of the ports leads to the reduction unit, one for each network port.
    reduction_ports = router.setSubComponent("topology", "hearsst.reduction_ports")
    reduction_ports.setSubComponent("topology", merlin["topology"]).addSharedParamSet("topology")
    return router


def add_routers(
    sst: Any,
    nodes: list[tuple[Any, tuple[int, int]]],
    merlin: dict[str, Any],
    routers: dict[int, tuple[int, int]],
    links: list[RouterLink],
) -> None:
    """`routers` has, by node, Merlin's number of each switch's router and its count of ports."""
    for name in ("router", "topology", "interface"):
        sst.addSharedParams(name, merlin[f"{name}_parameters"])
    of_interface = merlin["interface_parameters"].items()
    sst.addSharedParams("host", {f"interface.{name}": value for name, value in of_interface})
    for host, _ in nodes[: min(routers)]:
        host.addParam("interface", "merlin.linkcontrol")
        host.addSharedParamSet("host")
    router_of = {}
    for node, (number, ports) in routers.items():
        switch, place = nodes[node]
        switch.addParam("in_router", True)
        name = switch.getFullName().replace("switch", "router")
        router_of[node] = _add_router(sst, name, merlin, number, ports)
        router_of[node].setRank(*place)

    def plug_in(end: LinkEnd, rate: str) -> tuple[Any, str]:
        """The component and port at this end of a link. A link runs at its slower end's rate."""
        node, own_port, router_port = end
        if node not in routers:
            return nodes[node][0], f"port{own_port}"
        interface = nodes[node][0].setSubComponent("networkIF", "merlin.linkcontrol", own_port)
        interface.addSharedParamSet("interface")
        interface.addParam("link_bw", rate)
        router_of[node].addParam(f"link_bw:port{router_port}", rate)
        sst.Link(f"reduction{node}_{own_port}").connect(
            (interface, "rtr_port", "1ps"),
            (router_of[node], f"port{routers[node][1] + router_port}", "1ps"),
        )
        return router_of[node], f"port{router_port}"

    for upper, lower, latency_ps, rate in links:
        ends = plug_in(upper, rate), plug_in(lower, rate)
        link = sst.Link(f"link{upper[0]}_{upper[1]}")
        link.connect(*((*end, f"{max(latency_ps, 1)}ps") for end in ends))
        if not merlin["cut_through"]:
            for component, port in ends if lower[0] in routers else ends[1:]:
                component.addPortModule(port, "hearsst.store_and_forward", {"link_bw": rate})
