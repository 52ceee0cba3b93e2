"""The one definition of a scenario: every key, its type, its default and its meaning.

Attributes hold bytes, picoseconds and bytes per second. `model_dump` writes the units back.
"""

from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, field_validator, model_validator

from hearsim import _native
from hearsim._base.units import write_size
from hearsim.scenario.fields import (
    AluRate,
    Between,
    Bytes,
    Count,
    Efficiency,
    Factor,
    FlopRate,
    Fractional,
    Hertz,
    HostLinkRate,
    HostRate,
    LinkRate,
    LongPicoseconds,
    Magnitude,
    OneOf,
    Picoseconds,
    PositiveBytes,
    PositiveCount,
    Section,
    Share,
    Whole,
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

# The core guards itself with the same limits, which test_ranges.py checks.
_MAX_RANKS = _native.max_run_ranks
_Hosts = Annotated[Whole, Between(1, _MAX_RANKS, reason=f"a run has at most {_MAX_RANKS:,} ranks")]
_UpToAllRanks = Annotated[Whole, Between(1, _MAX_RANKS)]
_Ports = Annotated[Whole, Between(0, 1024)]
_PerHost = Annotated[Whole, Between(1, 4096)]
_Payload = Annotated[Bytes, Between(1, 2**30, write_size)]


class Tier(Section):
    bandwidth: LinkRate | None = key(
        None, "Rate of each link of this tier. If unset, it is the rate of the tier below."
    )
    latency: Picoseconds | None = key(
        None, "Latency of each link of this tier. If unset, it is the latency of the tier below."
    )


class Dragonfly(Section):
    hosts_per_switch: _Ports = key(
        0, "Hosts on each switch of a dragonfly. 0 means a quarter of the radix."
    )
    switches_per_group: _Ports = key(
        0, "Switches in each group of a dragonfly. 0 means half the radix."
    )
    global_links: _Ports = key(
        0, "Links from each switch to other groups. 0 means a quarter of the radix."
    )


class Network(Section):
    topology: Annotated[str, OneOf(_native.topologies)] = key(
        "fat-tree",
        "Shape of the network. `custom` stands for a network read from `edges` or `platform`.",
    )
    hosts: _Hosts = key(64, "Number of hosts, counting all jobs together.")
    radix: _UpToAllRanks = key(64, "Ports per switch. A star ignores it.")
    levels: Annotated[Whole, Between(0, 3)] = key(
        0, "Levels of switches in a fat tree: 2 or 3. 0 means the fewest that hold all hosts."
    )
    leaf_hosts: _Ports = key(
        0,
        "Hosts on each leaf switch of a fat tree, counting a host once for each of its NICs. 0 "
        "means half the radix. Lower it to model a job whose nodes are scattered over the machine.",
    )
    oversubscription: _UpToAllRanks = key(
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
    packet: _Payload = key("4 KiB", "Payload per packet.")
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


class Alu(Section):
    rate: AluRate = key(
        "ideal",
        'Bytes of operands that the ALU combines per second. `"ideal"` takes no time, and `"none"` '
        "means that the switches lack this ALU.",
    )
    lanes: Count = key(
        0,
        "Lanes (words of ciphertext) that the ALU combines per clock cycle. If it is above 0, "
        "`lanes` and `clock` set the ALU's speed in place of `rate`.",
    )
    clock: Hertz = key("1 GHz", "Clock frequency of the ALU. It is used only with `lanes`.")
    lane_bits: PositiveCount | None = key(
        None,
        "Width in bits of the widest lane that the ALU accepts. If unset, it accepts any width.",
    )
    latency: Picoseconds = key("0 ns", "Time that the ALU adds to each packet that it reduces.")


class Alus(Section):
    add: Alu = key(
        {},
        "Integer addition, for integer sums under `masked` and float sums under `scaled`, "
        "`aligned`, `exact` and `fixed`.",
    )
    multiply: Alu = key({}, "Integer multiplication, for products under `masked` and `fixed`.")
    xor: Alu = key({}, "Exclusive or, under `masked`.")
    hfp_add: Alu = key({}, "Addition of HFP numbers, for sums under `hfp`.")
    hfp_multiply: Alu = key(
        {}, "Multiplication of HFP numbers, for products under `hfp` and sums under `hfp-log`."
    )
    native: Alu = key({}, "Ordinary arithmetic on plaintext, under `plain`.")


class Streaming(Section):
    shortest: Bytes | None = key(
        None,
        "Switches [stream](simulator.md#real-libraries) vectors of this size and above, as SHARP "
        "does: `efficiency` then sets the speed in place of the ALU's rate. If unset, no vector is "
        "streamed.",
    )
    efficiency: Efficiency = key(1, "Fraction of a link's rate that a streamed reduction reaches.")
    setup: Picoseconds = key("0 ns", "Time to set up each streamed reduction.")


class Switch(Section):
    preset: Annotated[str, OneOf(PRESETS)] | None = key(
        None,
        "Model a real switch. A preset changes the defaults of the ALUs, the packet size and "
        "related keys; [Validation](validation.md) lists its values.",
    )
    latency: Picoseconds = key("100 ns", "Time for a packet to cross a switch.")
    memory: Bytes = key(
        "4 MiB", "Memory of each switch for the packets that it is reducing (aggregation memory)."
    )
    slots: Count = key(
        0, "The most packets that a switch reduces at once. 0 means as many as fit in `memory`."
    )
    fallback: bool = key(
        False,
        "If the switches lack the ALU or the memory for a reduction, run it on the hosts. With "
        "`false`, such a run is refused.",
    )
    order: Annotated[str, OneOf(("port", "arrival"))] = key(
        "port",
        "Order in which a switch combines the packets of its children. `arrival` needs less memory "
        "than `port`, but makes float results depend on timing.",
    )
    alu: Alus = key({}, "One ALU per lane operation.")
    longest: Bytes | None = key(
        None,
        "The largest vector that switches reduce without streaming. The hosts reduce a larger one "
        "that is not streamed. If unset, there is no limit.",
    )
    streaming: Streaming = key({}, "A second way to reduce, for long vectors.")


class KernelRates(Section):
    encrypt: HostRate = key(
        "ideal", 'Bytes of plaintext that one core encrypts per second, or `"ideal"`.'
    )
    decrypt: HostRate = key(
        "ideal", 'Bytes of plaintext that one core decrypts per second, or `"ideal"`.'
    )


class SchemeRates(KernelRates):
    """Its further keys are the scheme's kernels, such as `bfloat16` and `float32-prod`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, KernelRates]

    startup: Picoseconds = key("0 ns", "Fixed time that this scheme adds to each call.")

    @property
    def kernels(self) -> dict[str, KernelRates]:
        return self.__pydantic_extra__


class ScaleUp(Section):
    bandwidth: HostLinkRate | None = key(
        None,
        "Rate, per direction, of each rank's link to the scale-up switch inside its host, as with "
        "NVLink. If unset, hosts have no scale-up fabric.",
    )
    latency: Picoseconds = key("300 ns", "Latency of each scale-up link.")
    switch_latency: Picoseconds = key("100 ns", "Time for a packet to cross the scale-up switch.")
    reduces: bool = key(
        False,
        "Whether the scale-up switch multicasts, and reduces plaintext and integer ciphertext, as "
        "NVLink SHARP (NVLS) does.",
    )
    efficiency: Efficiency = key(
        1, "Fraction of a scale-up link's rate that collectives in the scale-up switch reach."
    )
    alu_rate: HostRate = key(
        "ideal", 'Bytes of operands that the scale-up switch combines per second, or `"ideal"`.'
    )
    memory: Bytes = key("32 MiB", "Aggregation memory of the scale-up switch.")


class Crypto(Section):
    engine: Annotated[str, OneOf(("cores", "nic", "gpu"))] = key(
        "cores",
        "What encrypts and decrypts. `cores` means `host.cores` CPU cores at `host.rates`. `nic` "
        "and `gpu` mean a crypto engine in each NIC or in each GPU.",
    )
    rate: HostRate = key(
        "ideal",
        "Bytes of plaintext that a crypto engine encrypts per second. It can decrypt at the same "
        "rate meanwhile.",
    )
    latency: Picoseconds = key("0 ns", "Time for a packet to cross a crypto engine.")


class Host(Section):
    ranks: _PerHost = key(
        1, "Ranks on each host. They share the host's memory bandwidth and its NICs."
    )
    nics: _PerHost = key(
        1,
        "NICs of each host. With more ranks than NICs, consecutive ranks share a NIC. With fewer, "
        "the spare NICs are idle.",
    )
    placement: Annotated[str, _SPREADS] = key(
        "block", "How a job's ranks are assigned to its hosts."
    )
    speed: FlopRate | None = key(
        None,
        "Flop/s of a rank's core. SimGrid uses it for the computation of [a real MPI "
        "program](programs.md).",
    )
    overhead: Picoseconds = key("200 ns", "Time that the software takes for each call.")
    message_overhead: Picoseconds = key(
        "0 ns", "Time that the software takes for each message to another rank."
    )
    gap: Picoseconds = key("0 ns", "The least time between the starts of two messages on a NIC.")
    local_latency: Picoseconds = key("0 ns", "Latency between two ranks on the same host.")
    local_bandwidth: HostRate = key(
        "ideal", 'Bytes per second that a rank copies to another rank on its host, or `"ideal"`.'
    )
    memory_bandwidth: HostRate = key(
        "ideal",
        "Bytes per second that all ranks of a host together can copy, combine, encrypt and "
        'decrypt, or `"ideal"`.',
    )
    cache: PositiveBytes | None = key(
        None,
        "Size of the cache that the ranks of a host share. Vectors that outgrow it are slowed by "
        "`uncached_bandwidth`. If unset, vectors always fit.",
    )
    uncached_bandwidth: HostRate = key(
        "ideal",
        "Bytes per second at which a rank fetches the data that it sends, once the vectors outgrow "
        '`cache`, or `"ideal"`.',
    )
    cores: PositiveCount = key(
        1,
        "Cores of each rank that are dedicated to encryption. The same number of further cores "
        "decrypt.",
    )
    window: Bytes = key(
        "0 B",
        "The most payload that a rank may have in flight. 0 means a little over the "
        "bandwidth-delay product.",
    )
    reduce: HostRate = key(
        "ideal",
        'Bytes per second that a rank combines when the hosts do the reduction, or `"ideal"`.',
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
    inline: Bytes = key(
        "0 B", "The largest message that the library sends inline, without a buffer of its own."
    )
    buffer_overhead: Picoseconds = key(
        "0 ns", "Extra software time for each message larger than `inline`."
    )
    eager: Bytes | None = key(
        None,
        "The largest message that is sent eagerly, without a rendezvous. If unset, all messages "
        "are eager.",
    )
    eager_bandwidth: HostRate = key(
        "ideal",
        "Bytes per second at which the sender copies an eager message before it leaves, or "
        '`"ideal"`.',
    )
    rendezvous: Picoseconds = key(
        "0 ns", "Time of the handshake before each message larger than `eager`."
    )
    overlap: bool = key(
        True,
        "Whether a rank combines a message while it is still arriving. MPI libraries wait for the "
        "whole message, which `false` models.",
    )
    channels: bool = key(
        False,
        "Whether a ring passes through all ranks and uses all of a host's NICs at once, as NCCL's "
        "channels do.",
    )
    tree_efficiency: Efficiency = key(
        1, "Fraction of a network link's rate that the algorithm `tree` reaches."
    )
    block: PositiveBytes | None = key(
        None,
        "Hosts process an allreduce in blocks of this size, and encrypt, reduce and decrypt each "
        "block in turn, as the HEAR paper's libhear does. If unset, the three stages overlap.",
    )
    block_overhead: Picoseconds = key(
        "0 ns", "Extra software time for each message of each `block`."
    )


class Allreduce(Section):
    algorithm: Annotated[str, OneOf(_native.algorithms)] = key(
        "inc",
        "Where and how to reduce. `inc` (in-network computing) reduces in the switches. The others "
        "are [algorithms on the hosts](collectives.md#on-hosts), and `hosts` means the one that "
        "`host_algorithm` chooses.",
    )
    host_algorithm: Annotated[str, OneOf(("auto", "best", *_native.algorithms[1:-1]))] = key(
        "auto",
        'The algorithm that runs under `algorithm = "hosts"`, and for whatever the switches cannot '
        "reduce under `inc`. `auto` chooses by size, as MPI libraries do. `best` takes the "
        "fastest on the simulated machine.",
    )
    short: Bytes = key(
        "8 KiB",
        'The largest vector for which `host_algorithm = "auto"` chooses recursive doubling.',
    )
    partners: Annotated[str, OneOf(("nearest", "farthest"))] = key(
        "nearest",
        "Whether a rank exchanges with its nearest or its farthest partner first, in recursive "
        "doubling and Rabenseifner's algorithm.",
    )
    local: bool = key(
        False,
        "Trust the inside of each host: its ranks first reduce in plaintext, and only the host's "
        "total is encrypted.",
    )
    hierarchy: Annotated[str, OneOf(("auto", "always", "never", "short"))] = key(
        "auto",
        "Whether a collective has [a stage inside each "
        "host](collectives.md#hierarchical-collectives) before it crosses the network. `auto` adds "
        "that stage where it is estimated to be faster. `short` also adds it to every allreduce "
        "of up to `allreduce.short`, as MPICH does.",
    )
    scheme: Annotated[str, OneOf(_native.schemes)] = key(
        "auto",
        "The [encryption scheme](schemes.md). `auto` chooses one that leaks nothing. `scaled` "
        "leaks nothing either, but its error is relative to a block of elements, so small elements "
        "lose precision. `hfp` shows the network the ratios between ranks' values, and `hfp-log` "
        "a bias of the mantissa. `sealed` encrypts each message between hosts, and `plain` "
        "encrypts nothing.",
    )
    dtype: Annotated[str, OneOf(_native.dtypes)] = key("float32", "Element type.")
    op: Annotated[str, OneOf(_native.ops)] = key("sum", "Reduction operation.")
    gamma: Annotated[Whole, Between(0, 32)] = key(
        0,
        "For HFP and `scaled`: extra bits in the ciphertext of each element. They raise the "
        "precision and the traffic.",
    )
    delta: Annotated[Whole, Between(0, 12)] | None = key(
        None, "For HFP: extra exponent bits. If unset, sums have 2 and other operations 0."
    )
    min_magnitude: Magnitude | None = key(
        None,
        "For HFP: the smallest magnitude that a nonzero input may have. The bound is enforced.",
    )
    max_magnitude: Magnitude | None = key(
        None, "For HFP: the largest magnitude that an input may have. The bound is enforced."
    )
    noise: Annotated[str, OneOf(_native.noises)] | None = key(
        None,
        "For HFP: the distribution of the noise that hides the values. If unset, it is `uniform` "
        "for a sum under `hfp`, and `log-uniform` for products and for `hfp-log`.",
    )
    scale_bits: Annotated[Whole, Between(-1100, 1100)] | None = key(
        None,
        "For `fixed`: bits after the binary point. If unset, sums can hold magnitudes below 16, "
        "and products magnitudes below 2.",
    )
    exponent_block: Annotated[Whole, Between(1, 4096)] = key(
        1, "For `aligned`: the number of elements that share one exponent."
    )
    scale_block: Annotated[Whole, Between(1, 2**20)] | None = key(
        None,
        "For `scaled`: the number of elements that share one scale. If unset, a block is 1 KiB of "
        "elements, or 8 KiB for float64.",
    )
    verify: bool = key(False, "Add tags that let hosts detect a tampered result.")
    size: Bytes = key(
        "1 MiB", "Size of each rank's plaintext vector. The values are generated from `seed`."
    )
    decades: Count = key(
        0,
        "Spread the magnitudes of generated floats over this many powers of ten, from element to "
        "element. Use it to see the error of a scheme whose elements share a scale.",
    )
    input: Path | None = key(
        None,
        "A file of [your own data](data.md) to reduce. The file determines `dtype` and `size`.",
    )
    payload: Annotated[str, OneOf(("full", "sampled", "none"))] = key(
        "full",
        "Which packets carry real ciphertext, whose result is checked. Fewer simulate faster, and "
        "the simulated time is the same.",
    )
    samples: Annotated[Whole, Between(1, 2**20)] = key(
        4, 'Number of packets that carry data when `payload = "sampled"`.'
    )


class Fault(Section):
    corrupt_packet: WideCount | None = key(
        None,
        "Index of a result packet that the root switch corrupts. Use it to see `verify` or the "
        "simulator's check fail.",
    )
    replay_packet: WideCount | None = key(
        None, "Index of a result packet that the root switch replaces with the previous packet."
    )
    loss: Annotated[Fractional, Between(0, 0.25)] = key(
        0,
        'Probability that a link loses a packet, written as 0.01 or `"1%"`. It may be at most 25%.',
    )
    timeout: Picoseconds = key(
        "0 ns",
        "How long a sender waits before it retransmits. 0 means twice the estimated round trip.",
    )
    stragglers: Annotated[Whole, Between(0, _MAX_RANKS)] = key(
        0, "Number of slow ranks (stragglers). `seed` decides which ranks they are."
    )
    straggler_delay: LongPicoseconds = key("0 ns", "How late a straggler enters each call.")
    straggler_slowdown: Factor = key(1, "Factor by which a straggler's computation takes longer.")


class Background(Section):
    load: Annotated[Fractional, Between(0, 0.95)] = key(
        0,
        "Fraction of its link's rate that each host fills with messages to randomly chosen hosts.",
    )
    burst: _Payload = key("16 KiB", "Payload of each background message.")


class Jobs(Section):
    count: _UpToAllRanks = key(
        1, "Number of copies of the job that run at once, each on hosts of its own."
    )
    placement: Annotated[str, _SPREADS] = key("cyclic", "How the hosts are assigned to the jobs.")


class Scenario(Section):
    """One run."""

    engine: Annotated[str, OneOf(ENGINE_NAMES)] = key(
        "simgrid",
        'The discrete-event engine. With `network.fabric = "merlin"`, the default is `sst`.',
    )
    seed: WideCount = key(
        1, "Seed of the generated inputs, the encryption keys and the choice of sampled packets."
    )
    abridge: Annotated[str, OneOf(("auto", "always", "never"))] = key(
        "auto",
        "Whether to [estimate a long run from a few short ones](simulator.md#long-runs). `auto` "
        "does so if the run is long.",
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
