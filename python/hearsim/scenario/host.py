"""The keys of `[host]`."""

from typing import Annotated, Any

from pydantic import ConfigDict, field_validator

from hearsim.scenario.fields import (
    Bytes,
    Efficiency,
    FlopRate,
    HostLinkRate,
    HostRate,
    OneOf,
    Picoseconds,
    PositiveBytes,
    PositiveCount,
    Section,
    key,
)
from hearsim.scenario.host_rates import DEFAULT_RATES, with_default_rates
from hearsim.scenario.limits import PLACEMENTS, CountPerHost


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
    ranks: CountPerHost = key(
        1, "Ranks on each host. They share the host's memory bandwidth and its NICs."
    )
    nics: CountPerHost = key(
        1,
        "NICs of each host. With more ranks than NICs, consecutive ranks share a NIC. With fewer, "
        "the spare NICs are idle.",
    )
    placement: Annotated[str, PLACEMENTS] = key(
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
