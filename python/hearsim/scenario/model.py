"""The definition of a scenario: its tables, and each key's type, default and meaning.

The larger tables have modules of their own. Attributes hold bytes, picoseconds and bytes per
second. `model_dump` writes the units back.
"""

from pathlib import Path
from typing import Annotated, Any

from pydantic import model_validator

from hearsim import _native
from hearsim.scenario.fields import (
    Between,
    Bytes,
    Count,
    Efficiency,
    Factor,
    Fractional,
    HostRate,
    LongPicoseconds,
    Magnitude,
    OneOf,
    Picoseconds,
    PositiveBytes,
    Section,
    Whole,
    WideCount,
    key,
)
from hearsim.scenario.host import Host
from hearsim.scenario.limits import (
    MAX_RANKS,
    PLACEMENTS,
    PayloadBytes,
    UpToAllRanks,
)
from hearsim.scenario.network import Network
from hearsim.scenario.program import ProgramSettings
from hearsim.scenario.switch import Switch
from hearsim.scenario.workload import Workload

ENGINE_NAMES = ("simgrid", "sst")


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
    gamma: Annotated[Whole, Between(0, 32, left_to_scheme=range(2**31))] = key(
        0,
        "For HFP and `scaled`: extra bits in the ciphertext of each element. They raise the "
        "precision and the traffic.",
    )
    delta: Annotated[Whole, Between(0, 12, left_to_scheme=range(2**31))] | None = key(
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
    scale_bits: (
        Annotated[Whole, Between(-1100, 1100, left_to_scheme=range(1 - 2**31, 2**31))] | None
    ) = key(
        None,
        "For `fixed`: bits after the binary point. If unset, sums can hold magnitudes below 16, "
        "and products magnitudes below 2.",
    )
    exponent_block: Annotated[Whole, Between(1, 4096, left_to_scheme=range(1, 2**31))] = key(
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
    stragglers: Annotated[Whole, Between(0, MAX_RANKS)] = key(
        0, "Number of slow ranks (stragglers). `seed` decides which ranks they are."
    )
    straggler_delay: LongPicoseconds = key("0 ns", "How late a straggler enters each call.")
    straggler_slowdown: Factor = key(1, "Factor by which a straggler's computation takes longer.")


class Background(Section):
    load: Annotated[Fractional, Between(0, 0.95)] = key(
        0,
        "Fraction of its link's rate that each host fills with messages to randomly chosen hosts.",
    )
    burst: PayloadBytes = key("16 KiB", "Payload of each background message.")


class Jobs(Section):
    count: UpToAllRanks = key(
        1, "Number of copies of the job that run at once, each on hosts of its own."
    )
    placement: Annotated[str, PLACEMENTS] = key("cyclic", "How the hosts are assigned to the jobs.")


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
