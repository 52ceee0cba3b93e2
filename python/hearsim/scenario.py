"""The one definition of a scenario: every key, its type, its default and its meaning.

Attributes hold bytes, picoseconds and bytes per second. `model_dump` writes the units back.
"""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, field_validator

from hearsim import _native
from hearsim.engines import ENGINES
from hearsim.fields import (
    AluRate,
    Bytes,
    Count,
    HostRate,
    Integer,
    LinkRate,
    Magnitude,
    OneOf,
    Picoseconds,
    PositiveCount,
    WideCount,
    key,
)
from hearsim.host_rates import DEFAULT_RATES


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Network(Section):
    topology: Annotated[str, OneOf(("star", "fat-tree"))] = key("fat-tree", "Shape of the network.")
    hosts: PositiveCount = key(64, "Hosts, with one rank each.")
    radix: PositiveCount = key(64, "Ports per switch. A star ignores it.")
    levels: Count = key(0, "Switch levels of a fat tree: 2, 3, or 0 for the fewest that fit.")
    bandwidth: LinkRate = key("100 Gb/s", "Rate of each link, per direction.")
    latency: Picoseconds = key("300 ns", "Latency of each link.")
    packet: Bytes = key("4 KiB", "Payload per packet.")
    header: Bytes = key("64 B", "Header per packet.")
    segment: Bytes = key(
        "0 B", "Move this much payload as one event, to run faster. 0 moves single packets."
    )


class Alu(Section):
    rate: AluRate = key(
        "ideal", 'Operand bytes per second, `"ideal"`, or `"none"` if switches lack this ALU.'
    )
    latency: Picoseconds = key("0 ns", "Latency of this ALU.")


class Alus(Section):
    add: Alu = key({}, "Integer addition.")
    multiply: Alu = key({}, "Integer multiplication.")
    xor: Alu = key({}, "Exclusive or.")
    hfp_add: Alu = key({}, "HFP addition.")
    hfp_multiply: Alu = key({}, "HFP multiplication.")
    native: Alu = key({}, "Arithmetic on plaintexts.")


class Switch(Section):
    latency: Picoseconds = key("100 ns", "Time for a packet to cross a switch.")
    memory: Bytes = key("4 MiB", "Aggregation memory per switch.")
    order: Annotated[str, OneOf(("port", "arrival"))] = key(
        "port",
        "Order in which children are combined. "
        "By arrival saves memory, but float results then depend on timing.",
    )
    alu: Alus = key({}, "One ALU per lane operation.")


class SchemeRates(Section):
    encrypt: HostRate = key("ideal", 'Plaintext bytes one core encrypts per second, or `"ideal"`.')
    decrypt: HostRate = key("ideal", 'Plaintext bytes one core decrypts per second, or `"ideal"`.')
    startup: Picoseconds = key("0 ns", "Fixed cost of a call with this scheme.")


class Host(Section):
    overhead: Picoseconds = key("200 ns", "Software cost per call.")
    cores: PositiveCount = key(1, "Cores that encrypt. As many again decrypt.")
    window: Bytes = key(
        "0 B", "Payload a host may have in flight. 0 is at least the bandwidth-delay product."
    )
    reduce: HostRate = key(
        "ideal", 'Bytes one core combines per second in a host algorithm, or `"ideal"`.'
    )
    rates: dict[Annotated[str, OneOf(DEFAULT_RATES)], SchemeRates] = key({}, "Cost of each scheme.")

    @field_validator("rates", mode="before")
    @classmethod
    def _merge_with_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given | {name: rates | given.get(name, {}) for name, rates in DEFAULT_RATES.items()}


class Allreduce(Section):
    algorithm: Annotated[str, OneOf(_native.algorithms)] = key(
        "inc", "`inc` reduces in switches, and the others on hosts."
    )
    host_algorithm: Annotated[str, OneOf(("auto", *_native.algorithms[1:]))] = key(
        "auto",
        "What runs a sealed round under `inc`. "
        "`auto` is recursive doubling up to 8 KiB, and Rabenseifner above.",
    )
    scheme: Annotated[str, OneOf(_native.schemes)] = key(
        "auto",
        "Encryption. `auto` leaks nothing. `hfp` shows the network the ratios between ranks' "
        "values, and `hfp-log` a bias; see [Schemes](schemes.md).",
    )
    dtype: Annotated[str, OneOf(_native.dtypes)] = key("float32", "Element type.")
    op: Annotated[str, OneOf(_native.ops)] = key("sum", "Reduction.")
    gamma: Count = key(0, "HFP: bits by which a ciphertext is wider than its plaintext.")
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
    verify: bool = key(False, "Add tags that let hosts detect a tampered result.")
    size: Bytes = key("1 MiB", "Plaintext per rank, generated from the seed.")
    input: Path | None = key(None, "A `.npy` file of ranks × elements. It sets `dtype` and `size`.")
    payload: Annotated[str, OneOf(("full", "sampled", "none"))] = key(
        "full", "Which packets carry real data and are checked. The time is the same."
    )
    samples: PositiveCount = key(4, 'Packets that carry data when `payload = "sampled"`.')


class Fault(Section):
    corrupt_packet: WideCount | None = key(
        None, "Index of a result packet that the top switch corrupts, to see the check fail."
    )


class Scenario(Section):
    """One run."""

    engine: Annotated[str, OneOf(ENGINES)] = key("simgrid", "Discrete-event engine.")
    seed: WideCount = key(1, "Seeds the generated inputs, the keys and the sampling.")
    network: Network = key({}, "Topology and links.")
    switch: Switch = key({}, "Every switch.")
    host: Host = key({}, "Every host.")
    allreduce: Allreduce = key({}, "The call.")
    fault: Fault = key({}, "Injected faults.")

    def as_written(self) -> dict[str, Any]:
        """Nested tables as a file would hold them, with the defaults filled in."""
        return self.model_dump(mode="json", exclude_none=True)
