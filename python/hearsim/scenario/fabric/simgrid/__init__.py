"""Reading a SimGrid platform file. docs/fabrics.md says how each of its parts is simulated."""

from hearsim._base.units import write_flop_rate
from hearsim.scenario.fabric.names import counted
from hearsim.scenario.fabric.simgrid.job import (
    edges_between,
    links_of,
    on_repeated_links,
    with_buses_shared,
)
from hearsim.scenario.fabric.simgrid.junctions import edges_of
from hearsim.scenario.fabric.simgrid.platform import Edge, Host, Platform, RoutesMisfitError
from hearsim.scenario.fabric.simgrid.reader import read_platform
from hearsim.scenario.fabric.simgrid.routes import check_routes, direct_edges
from hearsim.scenario.fabric.wiring import Wiring
from hearsim.scenario.network import Network


def is_platform(text: str) -> bool:
    return text.lstrip().startswith(("<?xml", "<!", "<platform"))


def _host_defaults(hosts: set[Host]) -> tuple[dict[str, float], list[str]]:
    """All hosts of a run are alike, and the weakest sets a job's pace. Also returns remarks."""
    cores, speeds = {host.cores for host in hosts}, {host.flops for host in hosts}
    defaults, remarks = {"ranks": min(cores), "speed": min(speeds)}, []
    if len(cores) > 1:
        remarks.append(
            f"Hosts have {min(cores):,} to {max(cores):,} cores, and host.ranks defaults to the "
            "fewest."
        )
    if len(speeds) > 1:
        remarks.append(
            f"Hosts run at {write_flop_rate(min(speeds))} to {write_flop_rate(max(speeds))}, and "
            "host.speed defaults to the slowest."
        )
    loopbacks = {host.loopback for host in hosts}
    if declared := [each for each in loopbacks if each]:
        defaults["local_bandwidth"] = min(each.bytes_per_s for each in declared)
        defaults["local_latency"] = max(each.latency_ps for each in declared)
        if len(loopbacks) > 1:
            remarks.append("Loopbacks differ, and all hosts get the slowest.")
    elif min(cores) > 1:
        remarks.append(
            "It has no loopback, so host.local_bandwidth and host.local_latency alone time the "
            "messages within a host."
        )
    return defaults, remarks


def _on_file(platform: Platform, hosts: list[str]) -> list[str]:
    has = f"The SimGrid platform has {counted(len(platform.hosts), 'host')}"
    first = f", and the job runs on the first {len(hosts):,}" * (len(hosts) < len(platform.hosts))
    zones = {platform.zone_of[host] for host in hosts}
    named = f"from {hosts[0]} to {hosts[-1]}" if hosts[1:] else hosts[0]
    remarks = [f"{has}{first}, {named}."]
    remarks += [remark for zone, remark in platform.remarks if zone in zones]
    if platform.cfg:
        remarks.append("Its <config> serves only programs on SMPI, and changes no link here.")
    if platform.unused:
        remarks.append(f"Not used: {', '.join(sorted(platform.unused))}.")
    return remarks


def _checked_edges(platform: Platform, hosts: list[str]) -> tuple[list[Edge], list[str]]:
    """Edges whose shortest paths cost what the file's routes do, and remarks on them."""
    try:
        edges = edges_between(edges_of(platform), hosts)
        return edges, check_routes(platform, edges, hosts) + on_repeated_links(platform, edges)
    except RoutesMisfitError:
        if (direct := direct_edges(platform, hosts)) is None:
            raise
    return direct, [
        "Warning: the routes are not the shortest paths of one network, so each two hosts get a "
        "link of their own with their route's latency and bandwidth. Routes that share a link in "
        "the file do not compete for it here."
    ]


def parse_platform(text: str, network: Network) -> Wiring:
    """The part that the first `network.hosts` hosts use. Only they share a backbone's rate."""
    platform = read_platform(text)
    hosts = list(platform.hosts)[: network.hosts if "hosts" in network.model_fields_set else None]
    edges, on_routes = _checked_edges(platform, hosts)
    edges, on_sharing = with_buses_shared(edges)
    defaults, on_hosts = _host_defaults({platform.hosts[host] for host in hosts})
    return Wiring(
        *links_of(platform, edges, hosts, network.bandwidth),
        " ".join(_on_file(platform, hosts) + on_hosts + on_sharing + on_routes),
        replaces_bandwidth=True,
        replaces_latency=True,
        defaults={"host": defaults, "switch": {"latency": 0}},
        platform_cfg=platform.cfg,
    )
