"""The keys of `[network]`."""

from pathlib import Path
from typing import Annotated

from hearsim import _native
from hearsim._base.units import write_size
from hearsim.scenario.fields import (
    Between,
    Bytes,
    Count,
    LinkRate,
    OneOf,
    Picoseconds,
    PositiveCount,
    Section,
    Share,
    Whole,
    key,
)
from hearsim.scenario.limits import (
    HostCount,
    PayloadBytes,
    PortCount,
    UpToAllRanks,
)
from hearsim.scenario.merlin import FABRIC_NAMES, Merlin


class Tier(Section):
    bandwidth: LinkRate | None = key(
        None, "Rate of each link of this tier. If unset, it is the rate of the tier below."
    )
    latency: Picoseconds | None = key(
        None, "Latency of each link of this tier. If unset, it is the latency of the tier below."
    )


class Dragonfly(Section):
    hosts_per_switch: PortCount = key(
        0, "Hosts on each switch of a dragonfly. 0 means a quarter of the radix."
    )
    switches_per_group: PortCount = key(
        0, "Switches in each group of a dragonfly. 0 means half the radix."
    )
    global_links: PortCount = key(
        0, "Links from each switch to other groups. 0 means a quarter of the radix."
    )


class Network(Section):
    topology: Annotated[str, OneOf(_native.topologies)] = key(
        "fat-tree",
        "Shape of the network. `custom` stands for a network read from `edges` or `platform`.",
    )
    hosts: HostCount = key(64, "Number of hosts, counting all jobs together.")
    radix: UpToAllRanks = key(64, "Ports per switch. A star ignores it.")
    levels: Annotated[Whole, Between(0, 3)] = key(
        0, "Levels of switches in a fat tree: 2 or 3. 0 means the fewest that hold all hosts."
    )
    leaf_hosts: PortCount = key(
        0,
        "Hosts on each leaf switch of a fat tree, counting a host once for each of its NICs. 0 "
        "means half the radix. Lower it to model a job whose nodes are scattered over the machine.",
    )
    oversubscription: UpToAllRanks = key(
        1, "Ratio of host links to uplinks on each leaf switch of a fat tree."
    )
    rails: bool | Count = key(
        False,
        "Whether the fat tree is rail-optimised, so that NIC i of every host connects to the leaf "
        "switches of rail i. Write `true`, or the number of NICs of a host. With `false`, a host's "
        "NICs connect to adjacent ports of one leaf.",
    )
    dragonfly: Dragonfly = key({}, "The shape of a dragonfly.")
    edges: Path | None = key(
        None,
        "A file that describes [your own fabric](fabrics.md): an edge list, `ibnetdiscover` output "
        "or Slurm's `topology.conf`. The file replaces `topology`, and gives the defaults of "
        "`hosts`, `host.nics` and `host.ranks`.",
    )
    platform: Path | None = key(
        None,
        "A [SimGrid platform file](fabrics.md#simgrid-platforms). The file replaces `topology`, "
        "`bandwidth` and `latency`, and gives the defaults of `hosts`, `host.ranks`, `host.speed` "
        "and `switch.latency`.",
    )
    bandwidth: LinkRate = key("100 Gb/s", "Rate of each link, per direction.")
    latency: Picoseconds = key("300 ns", "Latency of each link.")
    tier2: Tier = key({}, "Links above the leaves, or within a dragonfly's group.")
    tier3: Tier = key({}, "Links to the third level, or between groups.")
    congestion: Share = key(
        0,
        "Slowdown from other users of a shared machine. Each doubling of `hosts` beyond two adds "
        "this fraction to the time that a byte takes on every link.",
    )
    packet: PayloadBytes = key("4 KiB", "Payload per packet.")
    header: Annotated[Bytes, Between(0, 2**30, write_size)] = key("64 B", "Header per packet.")
    segment: Bytes = key(
        "0 B",
        "To simulate faster, move packets [in groups](simulator.md#grouping) of this much payload, "
        "as one event each. 0 moves every packet by itself.",
    )
    segment_parts: PositiveCount = key(
        64,
        "The fewest packet groups into which a message is divided if it can share a link with "
        "other messages. Fewer groups simulate faster, but interleave the messages more coarsely.",
    )
    fabric: Annotated[str, OneOf(FABRIC_NAMES)] = key(
        "builtin",
        "The model that carries the packets: hearsim's own, or [Merlin's routers](sst.md#merlin) "
        "on SST.",
    )
    merlin: Merlin = key({}, "The settings of Merlin's routers.")

    @property
    def fabric_file(self) -> Path | None:
        return self.edges or self.platform

    @property
    def tiers(self) -> list[tuple[float, int]]:
        """The rate and latency of each tier's links, from the hosts up."""
        links = [(self.bandwidth, self.latency)]
        for tier in (self.tier2, self.tier3):
            rate, below_ps = links[-1]
            links.append(
                (tier.bandwidth or rate, below_ps if tier.latency is None else tier.latency)
            )
        return links
