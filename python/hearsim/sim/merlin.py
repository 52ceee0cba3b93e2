"""What Merlin's routers can carry, and where the built-in network model differs from them."""

import math
from collections.abc import Iterator
from typing import Any

from hearsim._base import units
from hearsim.errors import InputError
from hearsim.scenario import Scenario
from hearsim.scenario.merlin import MERLIN_KEYS, Merlin
from hearsim.sim.spec import Spec

_OR_LEAVE = 'or set network.fabric to "builtin"'
_LARGEST_BUFFER_BYTES = 128 * 2**20  # Merlin counts a buffer's bits in 32-bit integers
_MOST_STAR_PORTS = 1024
_SHORTEST_FLIT_PS = 50  # SST rounds a clock to picoseconds, which is then at most 1% off
# From these background loads on, docs/validation-merlin.md shows differences of over 10%.
_HEAVY_LOAD = 0.6
_LOAD_FELT_ON_DRAGONFLY = 0.15


def _longest_packet_bytes(scenario: Scenario) -> int:
    """A protocol that reaches a share of a link's rate makes its packets that much longer."""
    network, streaming = scenario.network, scenario.switch.streaming
    efficiency = min(
        scenario.library.tree_efficiency, 1 if streaming.shortest is None else streaming.efficiency
    )
    flit = network.merlin.flit
    return math.ceil((network.packet + network.header) / efficiency / flit) * flit


def _check_sizes(scenario: Scenario) -> None:
    merlin = scenario.network.merlin
    fastest = max(rate for rate, _ in scenario.network.tiers)
    least_flit = math.ceil(fastest * _SHORTEST_FLIT_PS / units.PS_PER_S)
    if merlin.flit < least_flit:
        raise InputError(
            f"network.merlin.flit: at {units.show_bit_rate(fastest)} it must be at least "
            f"{least_flit} B, for its time to be right in whole picoseconds; raise it"
        )
    packet_bytes = _longest_packet_bytes(scenario)
    for name in ("input_buffer", "output_buffer"):
        if getattr(merlin, name) < packet_bytes:
            raise InputError(
                f"network.merlin.{name}: it must hold a whole packet of {packet_bytes} B; "
                "raise it, or lower network.packet"
            )
        if getattr(merlin, name) > _LARGEST_BUFFER_BYTES:
            largest = units.write_size(_LARGEST_BUFFER_BYTES)
            raise InputError(f"network.merlin.{name}: Merlin's hold at most {largest}; lower it")


def _check(scenario: Scenario) -> None:
    network = scenario.network
    if scenario.engine != "sst":
        raise InputError(
            f'network.fabric: Merlin is part of SST, but engine is "{scenario.engine}"; '
            f'set engine to "sst", {_OR_LEAVE}'
        )
    if network.topology == "custom":
        raise InputError(
            f"network.{'platform' if network.platform else 'edges'}: Merlin routes on a star, a "
            "fat tree or a dragonfly, and not on a fabric from a file; "
            f"describe it with network.topology, {_OR_LEAVE}"
        )
    if scenario.fault.loss:
        raise InputError(f"fault.loss: Merlin's links lose nothing; remove it, {_OR_LEAVE}")
    nics = network.hosts * min(scenario.host.nics, scenario.host.ranks)
    if network.topology == "star" and nics > _MOST_STAR_PORTS:
        raise InputError(
            f"network.hosts: a star on Merlin has at most {_MOST_STAR_PORTS:,} NICs, not {nics:,}; "
            f'set network.topology to "fat-tree", {_OR_LEAVE}'
        )
    _check_sizes(scenario)


def fitted_to_merlin(scenario: Scenario) -> Scenario:
    """On Merlin, the scenario with single packets. Raises InputError if it cannot run there."""
    if scenario.network.fabric != "merlin":
        return scenario
    _check(scenario)
    network = scenario.network.model_copy(update={"segment": 0})
    return scenario.model_copy(update={"network": network})


def add_routers(scenario: Scenario, spec: Spec, plan: dict[str, Any]) -> None:
    """Add the `network.merlin` keys to the spec, after the core has planned without them.

    SST's script needs them, and so does the hash under which a finished run is stored.
    """
    if scenario.network.fabric == "merlin":
        spec[MERLIN_KEYS] = dict(scenario.network.merlin)
        plan["ideal"] = [name for name in plan["ideal"] if name != "switch forwarding buffers"]


def _on_merlin(stated: Scenario) -> Iterator[str]:
    network, merlin = stated.network, stated.network.merlin
    if network.segment > network.packet:
        yield "Merlin moves single packets, so network.segment was not used."
    # A packet's credits are back after it has crossed the link and they have crossed it again.
    in_flight = max(
        rate * 2 * (latency_ps + stated.switch.latency) / units.PS_PER_S
        for rate, latency_ps in network.tiers
    )
    needed = in_flight + (1 if merlin.cut_through else 2) * _longest_packet_bytes(stated)
    if merlin.input_buffer < needed:
        yield (
            "Links may wait for credits even without congestion; "
            f"a network.merlin.input_buffer of {math.ceil(needed / 1024)} KiB keeps them busy."
        )


def _load_on_thinnest_links(scenario: Scenario, *, has_uplinks: bool) -> float:
    network, load = scenario.network, scenario.background.load
    if network.topology != "fat-tree" or not has_uplinks:
        return load
    slowest_uplink = min(rate for rate, _ in network.tiers[1:])
    return load * max(network.oversubscription * network.bandwidth / slowest_uplink, 1)


def _how_to_use_merlin(*, is_live: bool) -> str:
    """A real program cannot run on Merlin, but its recording can."""
    setting = 'set network.fabric to "merlin"'
    return f"simulate a recording of the program and {setting}" if is_live else setting


def _has_long_host_messages(plan: dict[str, Any]) -> bool:
    """Whether a round of some call sends more than one packet from host to host."""
    rounds = (round_ for call in plan["calls"] for round_ in call["rounds"])
    return any(round_["algorithm"] != "inc" and round_["packets"] > 1 for round_ in rounds)


def _cause_of_gap(scenario: Scenario, plan: dict[str, Any], *, hosts_send: bool) -> str | None:
    network, load = scenario.network, scenario.background.load
    scale_up_switches = network.hosts if scenario.host.scale_up.bandwidth else 0
    has_uplinks = plan["switches"] - scale_up_switches > 1
    is_dragonfly = network.topology == "dragonfly" and has_uplinks
    if is_dragonfly and (hosts_send or load >= _LOAD_FELT_ON_DRAGONFLY):
        return "Routes on this dragonfly are fixed and minimal"
    if (
        network.hosts > 1
        and _load_on_thinnest_links(scenario, has_uplinks=has_uplinks) >= _HEAVY_LOAD
    ):
        return "Under this background load, queues grow beyond real switches' buffers"
    is_scattered = network.topology == "fat-tree" and scenario.host.placement == "random"
    if is_scattered and has_uplinks and hosts_send:
        return "The fixed routes between scattered ranks share links"
    return None


def notes_on_router_keys(stated: Scenario, *, is_live: bool) -> Iterator[str]:
    """`stated` is the scenario as the user gave it, before `fitted_to_merlin`."""
    if stated.network.fabric == "merlin":
        yield from _on_merlin(stated)
    elif dict(stated.network.merlin) != dict(Merlin()):
        yield f"The network.merlin keys were not used; {_how_to_use_merlin(is_live=is_live)}."


def notes_on_gap_to_merlin(
    scenario: Scenario, plan: dict[str, Any], *, is_live: bool = False, has_messages: bool = False
) -> Iterator[str]:
    """A warning if Merlin's time may differ by over 10% from that of the built-in model.

    For a real program, `plan` is that of the finished run. `has_messages` says that the program
    also sent messages through SMPI; their sizes are unknown, so they count as long ones.
    """
    if scenario.network.fabric == "merlin":
        return
    hosts_send = has_messages or _has_long_host_messages(plan)
    if cause := _cause_of_gap(scenario, plan, hosts_send=hosts_send):
        can_compare = scenario.network.topology != "custom" and not scenario.fault.loss
        remedy = f"; {_how_to_use_merlin(is_live=is_live)} to compare" if can_compare else ""
        yield f"{cause}, so the time may be off by over 10% either way{remedy}."
