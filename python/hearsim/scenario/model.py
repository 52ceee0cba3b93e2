"""The one definition of a scenario: every key, its type, its default and its meaning.

Attributes hold bytes, picoseconds and bytes per second. `model_dump` writes the units back.
"""

from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, field_validator, model_validator

from hearsim import _native
from hearsim.scenario.fields import (
    AluRate,
    Bytes,
    Count,
    Efficiency,
    Factor,
    FlopRate,
    Hertz,
    HostLinkRate,
    HostRate,
    Integer,
    LinkRate,
    Magnitude,
    OneOf,
    Picoseconds,
    PositiveCount,
    Section,
    Share,
    WideCount,
    key,
)
from hearsim.scenario.host_rates import DEFAULT_RATES, with_default_rates
from hearsim.scenario.merlin import FABRIC_NAMES, Merlin
from hearsim.scenario.presets import PRESETS
from hearsim.scenario.program import ProgramSettings
from hearsim.scenario.workload import Workload

ENGINE_NAMES = ("simgrid", "sst")
_SPREADS = OneOf(("block", "cyclic", "random"))


class Tier(Section):
    bandwidth: LinkRate | None = key(None, "Rate of these links. Unset, that of the tier below.")
    latency: Picoseconds | None = key(
        None, "Latency of these links. Unset, that of the tier below."
    )


class Dragonfly(Section):
    hosts_per_switch: Count = key(0, "0 is a quarter of the radix.")
    switches_per_group: Count = key(0, "0 is half the radix.")
    global_links: Count = key(0, "Of each switch. 0 is a quarter of the radix.")


class Network(Section):
    topology: Annotated[str, OneOf(_native.topologies)] = key("fat-tree", "Shape of the network.")
    hosts: PositiveCount = key(64, "Hosts, of all jobs together.")
    radix: PositiveCount = key(64, "Ports per switch. A star ignores it.")
    levels: Count = key(0, "Switch levels of a fat tree: 2, 3, or 0 for the fewest that fit.")
    leaf_hosts: Count = key(
        0,
        "Hosts, or their NICs, on each leaf of a fat tree. 0 is half the radix. "
        "A job on scattered nodes has fewer.",
    )
    oversubscription: PositiveCount = key(1, "Hosts per uplink of a fat tree's leaf.")
    rails: bool | Count = key(
        False,
        "`true`, or the number of a host's NICs: NIC i of every host joins the leaves of rail i. "
        "Otherwise a host's NICs join one leaf side by side.",
    )
    dragonfly: Dragonfly = key({}, "The shape of a dragonfly.")
    edges: Path | None = key(
        None,
        "[Your own fabric](fabrics.md): an edge list, `ibnetdiscover` output or Slurm's "
        "`topology.conf`. It replaces `topology`, and gives the defaults of `hosts`, `host.nics` "
        "and `host.ranks`.",
    )
    platform: Path | None = key(
        None,
        "A [SimGrid platform file](fabrics.md#simgrid-platforms). It replaces `topology`, "
        "`bandwidth` and `latency`, and gives the defaults of `hosts`, `host.ranks`, `host.speed` "
        "and `switch.latency`.",
    )
    bandwidth: LinkRate = key("100 Gb/s", "Rate of each link, per direction.")
    latency: Picoseconds = key("300 ns", "Latency of each link.")
    tier2: Tier = key({}, "Links above the leaves, or within a dragonfly's group.")
    tier3: Tier = key({}, "Links to the third level, or between groups.")
    congestion: Share = key(
        0,
        "On a shared machine: the share by which a byte's time on every link grows with each "
        "doubling of `hosts` beyond two.",
    )
    packet: Bytes = key("4 KiB", "Payload per packet.")
    header: Bytes = key("64 B", "Header per packet.")
    segment: Bytes = key(
        "0 B", "Move this much payload as one event, to run faster. 0 moves single packets."
    )
    segment_parts: PositiveCount = key(
        64,
        "Where messages can share a link, each moves as at least this many events. "
        "Fewer run faster, and take turns more coarsely.",
    )
    fabric: Annotated[str, OneOf(FABRIC_NAMES)] = key(
        "builtin",
        "What carries the packets: our own model, or [Merlin's routers](sst.md#merlin) on SST.",
    )
    merlin: Merlin = key({}, "Those routers.")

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


class Alu(Section):
    rate: AluRate = key(
        "ideal", 'Operand bytes per second, `"ideal"`, or `"none"` if switches lack this ALU.'
    )
    lanes: Count = key(0, "Lane operations per cycle. Above 0, it and `clock` replace a rate.")
    clock: Hertz = key("1 GHz", "Cycles per second.")
    lane_bits: PositiveCount | None = key(None, "The widest lane that it takes. Unset, any.")
    latency: Picoseconds = key("0 ns", "Latency of this ALU.")


class Alus(Section):
    add: Alu = key({}, "Integer addition.")
    multiply: Alu = key({}, "Integer multiplication.")
    xor: Alu = key({}, "Exclusive or.")
    hfp_add: Alu = key({}, "HFP addition.")
    hfp_multiply: Alu = key({}, "HFP multiplication.")
    native: Alu = key({}, "Arithmetic on plaintexts.")


class Streaming(Section):
    shortest: Bytes | None = key(
        None, "Switches stream vectors from this length on, as SHARP does. Unset, none."
    )
    efficiency: Efficiency = key(1, "Share of a link's rate that a stream reaches.")
    setup: Picoseconds = key("0 ns", "Time to set up each stream.")


class Switch(Section):
    preset: Annotated[str, OneOf(PRESETS)] | None = key(
        None, "Other defaults for the keys that describe a switch and its packets."
    )
    latency: Picoseconds = key("100 ns", "Time for a packet to cross a switch.")
    memory: Bytes = key("4 MiB", "Aggregation memory per switch.")
    slots: Count = key(0, "The most packets that a switch reduces at once. 0 is as many as fit.")
    fallback: bool = key(False, "Let the hosts reduce what a switch cannot, in place of refusing.")
    order: Annotated[str, OneOf(("port", "arrival"))] = key(
        "port",
        "Order in which children are combined. "
        "By arrival saves memory, but float results then depend on timing.",
    )
    alu: Alus = key({}, "One ALU per lane operation.")
    longest: Bytes | None = key(
        None,
        "The hosts reduce a longer vector, unless switches stream it. Unset, there is no limit.",
    )
    streaming: Streaming = key({}, "A second way to reduce, for long vectors.")


class KernelRates(Section):
    encrypt: HostRate = key("ideal", 'Plaintext bytes one core encrypts per second, or `"ideal"`.')
    decrypt: HostRate = key("ideal", 'Plaintext bytes one core decrypts per second, or `"ideal"`.')


class SchemeRates(KernelRates):
    """Its further keys are the scheme's kernels, such as `bfloat16` and `float32-prod`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, KernelRates]

    startup: Picoseconds = key("0 ns", "Fixed cost of a call with this scheme.")

    @property
    def kernels(self) -> dict[str, KernelRates]:
        return self.__pydantic_extra__


class ScaleUp(Section):
    bandwidth: HostLinkRate | None = key(
        None,
        "Rate of each rank's link to the fabric's switch, per direction. Unset, there is none.",
    )
    latency: Picoseconds = key("300 ns", "Latency of each such link.")
    switch_latency: Picoseconds = key("100 ns", "Time for a packet to cross that switch.")
    reduces: bool = key(
        False, "The switch multicasts, and reduces plaintext and integer lanes, as NVLS does."
    )
    efficiency: Efficiency = key(1, "Share of a link's rate that collectives in that switch reach.")
    alu_rate: HostRate = key("ideal", 'Operand bytes per second of that switch, or `"ideal"`.')
    memory: Bytes = key("32 MiB", "Its aggregation memory.")


class Crypto(Section):
    engine: Annotated[str, OneOf(("cores", "nic", "gpu"))] = key(
        "cores",
        "What encrypts: `host.cores` at `host.rates`, or an engine in each NIC or each GPU.",
    )
    rate: HostRate = key(
        "ideal", "Plaintext bytes that an engine encrypts per second. It decrypts as many again."
    )
    latency: Picoseconds = key("0 ns", "Time for a packet to cross an engine.")


class Host(Section):
    ranks: PositiveCount = key(1, "Ranks on each host. They share its memory and its NICs.")
    nics: PositiveCount = key(
        1, "NICs of each host. Consecutive ranks share one, and spare NICs are idle."
    )
    placement: Annotated[str, _SPREADS] = key("block", "How a job's ranks are dealt to its hosts.")
    speed: FlopRate | None = key(
        None, "Flop/s of a rank's core, against which SimGrid scales a program's computation."
    )
    overhead: Picoseconds = key("200 ns", "Software cost per call.")
    message_overhead: Picoseconds = key("0 ns", "Software cost per message to another rank.")
    gap: Picoseconds = key("0 ns", "The least time between the starts of two messages on a NIC.")
    local_latency: Picoseconds = key("0 ns", "Latency between two ranks of a host.")
    local_bandwidth: HostRate = key(
        "ideal", 'Bytes per second that one rank copies to another of its host, or `"ideal"`.'
    )
    memory_bandwidth: HostRate = key(
        "ideal",
        "Bytes per second that all ranks together can copy, combine, encrypt and decrypt, "
        'or `"ideal"`.',
    )
    cache: Bytes | None = key(
        None, "Cache that the vectors of a host's ranks share. Unset, they always fit."
    )
    uncached_bandwidth: HostRate = key(
        "ideal",
        'Bytes per second at which a rank fetches what it sends, beyond that cache, or `"ideal"`.',
    )
    cores: PositiveCount = key(
        1, "Cores of a rank that encrypt and do nothing else. As many again decrypt."
    )
    window: Bytes = key(
        "0 B", "Payload a rank may have in flight. 0 is at least the bandwidth-delay product."
    )
    reduce: HostRate = key(
        "ideal", 'Bytes that a rank combines per second in a host algorithm, or `"ideal"`.'
    )
    scale_up: ScaleUp = key({}, "The fabric between the ranks of a host, such as NVLink.")
    crypto: Crypto = key({}, "Where encryption runs.")
    rates: dict[Annotated[str, OneOf(DEFAULT_RATES)], SchemeRates] = key({}, "Cost of each scheme.")

    @field_validator("rates", mode="before")
    @classmethod
    def _merge_with_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given | {
            name: with_default_rates(name, given.get(name, {})) for name in DEFAULT_RATES
        }


class Library(Section):
    inline: Bytes = key("0 B", "The longest message that needs no buffer of its own.")
    buffer_overhead: Picoseconds = key("0 ns", "Further software cost of each longer message.")
    eager: Bytes | None = key(
        None, "The longest message that is sent without a rendezvous. Unset, all are."
    )
    eager_bandwidth: HostRate = key(
        "ideal",
        'Bytes per second at which such a message is copied before it leaves, or `"ideal"`.',
    )
    rendezvous: Picoseconds = key("0 ns", "Time of the handshake before each longer message.")
    overlap: bool = key(
        True, "A rank combines a message while it arrives. MPI libraries wait for all of it."
    )
    channels: bool = key(
        False, "A ring passes through all ranks and uses all NICs at once, as NCCL's channels do."
    )
    tree_efficiency: Efficiency = key(
        1, "Share of a network link's rate that the algorithm `tree` reaches."
    )
    block: Bytes | None = key(
        None,
        "Hosts encrypt, reduce and decrypt an allreduce in blocks of this size, one thing at a "
        "time, as libhear does. Unset, the three overlap.",
    )
    block_overhead: Picoseconds = key("0 ns", "Further software cost of each message of a block.")


class Allreduce(Section):
    algorithm: Annotated[str, OneOf(_native.algorithms)] = key(
        "inc", "`inc` reduces in switches, and the others on hosts. `hosts` is `host_algorithm`."
    )
    host_algorithm: Annotated[str, OneOf(("auto", "best", *_native.algorithms[1:-1]))] = key(
        "auto",
        "What runs under `hosts`, and whatever switches cannot reduce under `inc`. "
        "`auto` chooses by size, as MPI libraries do, and `best` is the fastest on this machine.",
    )
    short: Bytes = key("8 KiB", "The longest vector for which `auto` is recursive doubling.")
    partners: Annotated[str, OneOf(("nearest", "farthest"))] = key(
        "nearest", "Which partner comes first in recursive doubling and Rabenseifner."
    )
    local: bool = key(
        False, "Trust each host: its ranks reduce in the clear first, and its total is encrypted."
    )
    hierarchy: Annotated[str, OneOf(("auto", "always", "never", "short"))] = key(
        "auto",
        "Whether collectives work inside each host first. `auto` does where that pays, and "
        "`short` also for an allreduce up to `short`, as MPICH does.",
    )
    scheme: Annotated[str, OneOf(_native.schemes)] = key(
        "auto",
        "Encryption. `auto` leaks nothing. Nor does `scaled`, but its error is relative to a "
        "block, so small elements lose precision. `hfp` shows the network the ratios between "
        "ranks' values, and `hfp-log` a bias; see [Schemes](schemes.md).",
    )
    dtype: Annotated[str, OneOf(_native.dtypes)] = key("float32", "Element type.")
    op: Annotated[str, OneOf(_native.ops)] = key("sum", "Reduction.")
    gamma: Count = key(0, "HFP and `scaled`: bits by which a lane is wider than its value.")
    delta: Count | None = key(None, "HFP: extra exponent bits. Unset, 2 for sums, else 0.")
    min_magnitude: Magnitude | None = key(None, "HFP: smallest nonzero input; it is enforced.")
    max_magnitude: Magnitude | None = key(None, "HFP: largest input; it is enforced.")
    noise: Annotated[str, OneOf(_native.noises)] | None = key(
        None, "HFP: unset, `uniform` for the sum and `log-uniform` for products and `hfp-log`."
    )
    scale_bits: Integer | None = key(
        None, "`fixed`: bits after the point. Unset, sums hold magnitudes below 16, products 2."
    )
    exponent_block: PositiveCount = key(1, "`aligned`: elements that share one exponent.")
    scale_block: PositiveCount | None = key(
        None, "`scaled`: elements that share one scale. Unset, 1 KiB of them, or 8 KiB of float64."
    )
    verify: bool = key(False, "Add tags that let hosts detect a tampered result.")
    size: Bytes = key("1 MiB", "Plaintext per rank, generated from the seed.")
    decades: Count = key(
        0,
        "Powers of ten over which the magnitudes of generated floats spread, from element to "
        "element. This shows the error of a scheme that scales by blocks.",
    )
    input: Path | None = key(None, "[Your own data](data.md). It sets `dtype` and `size`.")
    payload: Annotated[str, OneOf(("full", "sampled", "none"))] = key(
        "full", "Which packets carry real data and are checked. The time is the same."
    )
    samples: PositiveCount = key(4, 'Packets that carry data when `payload = "sampled"`.')


class Fault(Section):
    corrupt_packet: WideCount | None = key(
        None, "Index of a result packet that the top switch corrupts, to see the check fail."
    )
    replay_packet: WideCount | None = key(
        None, "Index of a result packet in whose place the top switch repeats the one before."
    )
    loss: Share = key(0, 'Chance that a link loses a packet, as 0.01 or `"1%"`; at most 25%.')
    timeout: Picoseconds = key("0 ns", "Wait before sending again. 0 follows from the round trip.")
    stragglers: Count = key(0, "Ranks, chosen by the seed, that are slow.")
    straggler_delay: Picoseconds = key("0 ns", "How late a straggler enters each call.")
    straggler_slowdown: Factor = key(1, "How many times longer a straggler computes.")


class Background(Section):
    load: Share = key(0, "Share of its link that each host fills with traffic to random others.")
    burst: Bytes = key("16 KiB", "Payload of each such message.")


class Jobs(Section):
    count: PositiveCount = key(1, "Copies of the job, each on hosts of its own.")
    placement: Annotated[str, _SPREADS] = key("cyclic", "How the hosts are dealt to the jobs.")


class Scenario(Section):
    """One run."""

    engine: Annotated[str, OneOf(ENGINE_NAMES)] = key(
        "simgrid", "Discrete-event engine. On Merlin, the default is `sst`."
    )
    seed: WideCount = key(1, "Seeds the generated inputs, the keys and the sampling.")
    abridge: Annotated[str, OneOf(("auto", "always", "never"))] = key(
        "auto", "Whether to [abridge](simulator.md#long-runs) a run. `auto` does if it is long."
    )
    network: Network = key({}, "Topology and links.")
    switch: Switch = key({}, "Every switch.")
    host: Host = key({}, "Every host.")
    library: Library = key({}, "How MPI or NCCL moves messages.")
    allreduce: Allreduce = key({}, "The call, or the defaults of a workload's calls.")
    workload: Workload = key({}, "Steps that replace the single call.")
    program: ProgramSettings = key({}, "How [a real MPI program](programs.md) runs.")
    jobs: Jobs = key({}, "Jobs that share the network.")
    background: Background = key({}, "Traffic of other users.")
    fault: Fault = key({}, "Injected faults.")

    @model_validator(mode="before")
    @classmethod
    def _take_sst_for_merlin(cls, given: Any) -> Any:
        network = given.get("network") if isinstance(given, dict) else None
        fabric = network.get("fabric") if isinstance(network, dict) else None
        return {"engine": "sst"} | given if str(fabric).strip().lower() == "merlin" else given

    @property
    def job_ranks(self) -> int:
        return self.network.hosts // self.jobs.count * self.host.ranks

    def as_written(self) -> dict[str, Any]:
        """Nested tables as a file would hold them, with the defaults filled in."""
        return self.model_dump(mode="json", exclude_none=True)
