"""A quick stand-in for the simulator, which tells the fit in which direction to move.

The simulator's core lists the legs of each call. A leg is a step of a host algorithm, or one pass
through the switches, that the call must wait for. These formulas give each leg's time. What they
leave out, such as contention, the fit takes from real simulations, as a factor for each call.
"""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearsim import _native
from hearsim._base.units import PS_PER_S
from hearsim.calibration.measurements import Call
from hearsim.calibration.parameters import Values
from hearsim.sim.spec import Spec

Array = NDArray[np.float64]


def _in_numbers(spec: Spec) -> dict[str, float]:
    """The numeric keys of a spec. An ideal rate and an unset threshold become infinity."""
    unset = {"network.tier2.latency": math.nan, "network.tier3.latency": math.nan}
    return {
        key: unset.get(key, math.inf) if value in (None, "ideal") else value
        for key, value in spec.items()
        if value is None or value == "ideal" or isinstance(value, int | float)
    }


class ClosedForm:
    def __init__(self, calls: Sequence[Call], specs: Sequence[Spec]) -> None:
        """The specs, one for each call, differ only in the keys of a call."""
        plans = [_native.legs(json.dumps(spec)) for spec in specs]
        legs = [leg | {"call": index} for index, plan in enumerate(plans) for leg in plan["legs"]]

        def column(name: str) -> NDArray[Any]:
            return np.array([leg[name] for leg in legs])

        self._fixed = _in_numbers(specs[0])
        self._slices = np.array([plan["slices"] for plan in plans])
        self._call, self._is_main, self._repeats = map(column, ("call", "is_main", "repeats"))
        self._bytes, self._vector_bytes = column("bytes"), column("vector_bytes")
        self._combined, self._copies = column("combined"), column("copies")
        self._on_nic, self._remote_share = column("on_nic"), column("remote_share")
        self._links = column("links")
        self._in_switch, self._in_tree = column("kind") == "switch", column("kind") == "tree"
        self._ranks = np.array([call.ranks_per_node for call in calls])[self._call]
        self._doublings = np.log2([max(call.nodes / 2, 1) for call in calls])[self._call]
        packet, header = self._fixed["network.packet"], self._fixed["network.header"]
        self._wire_bytes = self._bytes + np.ceil(self._bytes / packet) * header
        self._packet_bytes = np.minimum(self._wire_bytes, packet + header)
        self._streams = self._in_switch & (self._bytes >= self._fixed["switch.streaming.shortest"])

    def times_s(self, values: Values) -> Array:
        """`values` replace those of the specs."""
        key = self._fixed | dict(values)
        legs_ps = self._repeats * self._legs_ps(key)
        across, inside = (
            np.bincount(self._call, legs_ps * chosen, len(self._slices))
            for chosen in (self._is_main, ~self._is_main)
        )
        total_ps = across + inside + (self._slices - 1) * np.maximum(across, inside)
        return np.asarray((key["host.overhead"] + total_ps) / PS_PER_S)

    def _legs_ps(self, key: Values) -> Array:
        remote_latency, remote_moving = self._across_network_ps(key)
        local_latency, local_moving = self._inside_host_ps(key)
        in_turn = self._remote_share * (remote_latency + remote_moving) + (
            1 - self._remote_share
        ) * (local_latency + local_moving)
        moving = np.maximum(in_turn, np.maximum(remote_moving, local_moving))

        rate = np.minimum(key["host.reduce"], key["host.memory_bandwidth"] / self._ranks)
        combining = self._combined * self._bytes * PS_PER_S / rate
        overlaps = self._in_tree | bool(key["library.overlap"])
        on_hosts = np.where(overlaps, np.maximum(moving, combining), moving + combining)
        return np.asarray(np.where(self._in_switch, moving, on_hosts + self._sending_ps(key)))

    def _across_network_ps(self, key: Values) -> tuple[Array, Array]:
        """A leg's latency, and the time of its bytes."""
        efficiency = np.where(self._streams, key["switch.streaming.efficiency"], 1)
        efficiency = np.where(self._in_tree, key["library.tree_efficiency"], efficiency)
        slowdown = 1 + key["network.congestion"] * self._doublings
        byte_ps = PS_PER_S * slowdown / (key["network.bandwidth"] * efficiency)

        latencies = [key["network.latency"]]
        for tier in ("tier2", "tier3"):
            own = key[f"network.{tier}.latency"]
            latencies.append(latencies[-1] if math.isnan(own) else own)
        links = self._links.sum(axis=1)
        crossing = key["switch.latency"] + self._packet_bytes * byte_ps
        latency = self._links @ latencies + np.maximum(links - 1, 0) * crossing
        latency += self._in_switch * links / 2 * key["switch.alu.native.latency"]
        latency += self._streams * key["switch.streaming.setup"]

        moving = np.maximum(
            self._on_nic * self._wire_bytes * byte_ps, (self._on_nic - 1) * key["host.gap"]
        )
        alu_rate = key["switch.alu.native.rate"] or math.inf
        in_alus = (self._in_switch & ~self._streams) * self._combined * self._bytes / alu_rate
        return latency, np.maximum(moving, in_alus * PS_PER_S)

    def _inside_host_ps(self, key: Values) -> tuple[float, Array]:
        if "host.scale_up.bandwidth" in key:
            efficiency = np.where(self._in_switch, key["host.scale_up.efficiency"], 1)
            rate = key["host.scale_up.bandwidth"] * efficiency
            latency = 2 * key["host.scale_up.latency"] + key["host.scale_up.switch_latency"]
            return latency, (self._copies > 0) * self._wire_bytes * PS_PER_S / rate
        byte_s = np.maximum(
            (self._copies > 0) / key["host.local_bandwidth"],
            self._copies / key["host.memory_bandwidth"],
        )
        return key["host.local_latency"], self._bytes * byte_s * PS_PER_S

    def _sending_ps(self, key: Values) -> Array:
        uncached = np.clip(self._vector_bytes * self._ranks / key["host.cache"] - 1, 0, 1)
        return np.asarray(
            key["host.message_overhead"]
            + (self._bytes > key["library.inline"]) * key["library.buffer_overhead"]
            + np.where(
                self._bytes > key["library.eager"],
                key["library.rendezvous"],
                self._bytes * PS_PER_S / key["library.eager_bandwidth"],
            )
            + uncached * self._bytes * PS_PER_S / key["host.uncached_bandwidth"]
        )
