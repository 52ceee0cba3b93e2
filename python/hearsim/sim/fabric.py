"""Fitting a scenario to the user's own fabric: which hosts and NICs the job runs on."""

from dataclasses import dataclass
from typing import Any

from hearsim.errors import InputError, located
from hearsim.scenario import Network, Scenario
from hearsim.scenario.fabric import Link, Wiring, read_wiring
from hearsim.scenario.fabric.names import counted, in_order, spans
from hearsim.scenario.fabric.switch_order import switch_order
from hearsim.scenario.fabric.wiring import usual_link_count

_SHAPE_KEYS = ("radix", "levels", "leaf_hosts", "oversubscription", "rails", "dragonfly")


@dataclass(frozen=True)
class Fabric:
    # Each is two nodes, bytes per second and picoseconds. A host's are in the order of its NICs.
    links: list[list[float]]
    note: str  # how the file was taken, and what of it the job uses
    host_link_bytes_per_s: float  # of the slowest link to a host
    platform_cfg: dict[str, str]


def _choose_nics(scenario: Scenario, wiring: Wiring) -> int:
    """The number of NICs that each host uses: the same on all, and at most one per rank."""
    host, usual = scenario.host, usual_link_count(wiring.hosts.values())
    nics = host.nics if "nics" in host.model_fields_set else usual
    if "ranks" in host.model_fields_set:
        nics = min(nics, host.ranks)
    if all(len(links) < nics for links in wiring.hosts.values()):
        raise InputError(
            f"host.nics is {host.nics}, but no host has so many links; most have {usual}. "
            f"Set host.nics={usual}"
        )
    return nics


def _choose_hosts(network: Network, wiring: Wiring, nics: int) -> list[str]:
    able = [name for name, links in wiring.hosts.items() if len(links) >= nics]
    if "hosts" not in network.model_fields_set:
        return able
    if network.hosts > len(able):
        with_nics = f" with {nics} links or more" if len(able) < len(wiring.hosts) else ""
        raise InputError(
            f"it has {counted(len(able), 'host')}{with_nics}, but network.hosts is "
            f"{network.hosts}; set network.hosts={len(able)} or fewer, or remove that key"
        )
    return able[: network.hosts]


def _fastest(links: list[Link], count: int) -> list[Link]:
    """The `count` fastest links, in their original order. Ties go to the earlier link."""
    places = sorted(range(len(links)), key=lambda place: -links[place].bytes_per_s)
    return [links[place] for place in sorted(places[:count])]


def _numbered(wiring: Wiring, nic_links: list[Link], nics: int) -> list[list[float]]:
    """The links between numbered nodes: hosts first, then switches by position and not by name."""
    all_nics = len(nic_links)
    node = {name: all_nics + index for index, name in enumerate(in_order(wiring.switches))}
    joined = [
        (nic, node[k.ends[1]], k.bytes_per_s, k.latency_ps) for nic, k in enumerate(nic_links)
    ]
    joined += [
        (node[k.ends[0]], node[k.ends[1]], k.bytes_per_s, k.latency_ps) for k in wiring.trunks
    ]
    order = switch_order(all_nics, joined)
    number = {old: new for new, old in enumerate(order, start=all_nics // nics)}
    to_hosts = [[nic // nics, number[leaf], *speed] for nic, leaf, *speed in joined[:all_nics]]
    return to_hosts + sorted(
        [*sorted((number[one], number[other])), *speed] for one, other, *speed in joined[all_nics:]
    )


def _on_choice(wiring: Wiring, hosts: list[str], nics: int, ranks: int) -> str:
    """Sentences to append, unless the job simply has every host with its one link."""
    note = ""
    if len(hosts) < len(wiring.hosts) or nics > 1:
        note += (
            f" The job runs on {counted(len(hosts), 'host')} ({spans(hosts)}), "
            f"each with {counted(nics, 'NIC')} and {counted(ranks, 'rank')}."
        )
    lacking = [name for name, links in wiring.hosts.items() if len(links) < nics]
    if lacking:
        note += (
            f" Left out: {counted(len(lacking), 'host')} with fewer than {nics} links "
            f"({spans(lacking)}), which a lower host.nics takes in."
        )
    if idle := len(wiring.hosts) - len(lacking) - len(hosts):
        note += f" network.hosts leaves {counted(idle, 'host')} idle."
    if spare := sum(len(wiring.hosts[name]) - nics for name in hosts):
        note += f" With {counted(nics, 'NIC')} each, hosts leave {counted(spare, 'link')} idle."
    return note


def _on_replaced_keys(network: Network, wiring: Wiring) -> str:
    keys = [*_SHAPE_KEYS, *(() if wiring.uses_tiers else ("tier2", "tier3"))]
    written, defaults = network.model_dump(), Network().model_dump()
    replaced = [key for key in keys if written[key] != defaults[key]]
    if "topology" in network.model_fields_set and network.topology != "custom":
        replaced.insert(0, "topology")
    if "bandwidth" in network.model_fields_set and wiring.replaces_bandwidth:
        replaced.append("bandwidth")
    if "latency" in network.model_fields_set and wiring.replaces_latency:
        replaced.append("latency")
    listed = ", ".join(f"network.{key}" for key in replaced)
    return listed and f" The file replaces {listed}."


def _with_defaults(scenario: Scenario, wiring: Wiring) -> Scenario:
    """The scenario with the fabric file's values for the keys that it does not set."""
    sections = {}
    for table, defaults in wiring.defaults.items():
        section = getattr(scenario, table)
        unset = defaults.keys() - section.model_fields_set
        sections[table] = section.model_copy(update={key: defaults[key] for key in unset})
    return scenario.model_copy(update=sections)


def _on_switch_latency(scenario: Scenario, wiring: Wiring) -> str:
    if not (wiring.replaces_latency and scenario.switch.latency):
        return ""
    return " At each switch, switch.latency adds to the file's latencies."


def with_fabric(scenario: Scenario) -> tuple[Scenario, Fabric | None]:
    """The scenario with what its file implies for the network and the hosts."""
    network = scenario.network
    if network.fabric_file is None:
        return scenario, None
    if network.edges and network.platform:
        raise InputError("network.platform: network.edges gives a fabric too; remove one of them")
    with located(f"network.{'edges' if network.edges else 'platform'}: {network.fabric_file}"):
        wiring = read_wiring(network.fabric_file, network)
        scenario = _with_defaults(scenario, wiring)
        nics = _choose_nics(scenario, wiring)
        hosts = _choose_hosts(network, wiring, nics)
    host = scenario.host
    ranks = host.ranks if "ranks" in host.model_fields_set else nics
    nic_links = [link for name in hosts for link in _fastest(wiring.hosts[name], nics)]
    note = wiring.note + _on_choice(wiring, hosts, nics, ranks)
    fabric = Fabric(
        _numbered(wiring, nic_links, nics),
        note + _on_replaced_keys(network, wiring) + _on_switch_latency(scenario, wiring),
        min(link.bytes_per_s for link in nic_links),
        wiring.platform_cfg,
    )
    implied: dict[str, Any] = {"topology": "custom", "hosts": len(hosts), "rails": False}
    if wiring.replaces_bandwidth:
        implied["bandwidth"] = fabric.host_link_bytes_per_s  # hosts size their pipelines by it
    if wiring.replaces_latency:
        implied["latency"] = max(link.latency_ps for link in nic_links) or max(
            (link.latency_ps for link in wiring.trunks), default=0
        )
    sections = {
        "network": network.model_copy(update=implied),
        "host": host.model_copy(update={"nics": nics, "ranks": ranks}),
    }
    return scenario.model_copy(update=sections), fabric
