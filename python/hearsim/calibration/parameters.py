"""What a calibration may fit, and what it assumes of a machine before it has seen any time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from hearsim._base import units

Values = Mapping[str, float]
"""By scenario key, in bytes, picoseconds, bytes per second and plain shares."""

_NS, _US, _GB = 1e3, 1e6, 1e9
_KIB, _MIB = 2**10, 2**20
_ALUS = ("native", "add", "xor")

Unit = Literal["time", "rate", "link rate", "share", "efficiency", "size"]
_LIMITS: dict[Unit, tuple[float, float]] = {
    "time": (_NS, 1e12),
    "rate": (1e5, 1e14),
    "link rate": (1e5, 1e14),
    "share": (1e-3, 0.99),
    "efficiency": (0.02, 1),
}


@dataclass(frozen=True)
class Parameter:
    key: str
    unit: Unit
    guess: float
    log_spread: float = 1.2  # standard deviation of the prior on the value's logarithm

    @property
    def keys(self) -> list[str]:
        """The ALUs that plaintext and its integer ciphertexts use are taken to be alike."""
        if ".native." not in self.key:
            return [self.key]
        return [self.key.replace("native", alu) for alu in _ALUS]

    @property
    def limits(self) -> tuple[float, float]:
        return _LIMITS[self.unit]

    def written(self, value: float) -> str | float:
        """To three digits, as a scenario file holds it."""
        if self.unit == "size":
            return units.write_size(round(value))
        if self.unit == "link rate":
            return units.write_rate(float(f"{8 * value:.3g}") / 8, bits=True)
        rounded = float(f"{value:.3g}")
        if self.unit == "time":
            return units.write_time(round(rounded))
        return units.write_rate(rounded) if self.unit == "rate" else rounded


@dataclass(frozen=True)
class Effect:
    """A cost that a machine may lack. It is fitted only where the times show it."""

    cost: Parameter
    threshold: Parameter | None = None  # the size at which it sets in
    sizes: range = range(0)  # the powers of two that the threshold may be

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (self.threshold, self.cost) if self.threshold else (self.cost,)


_IN_SWITCHES = (
    Parameter("switch.alu.native.latency", "time", 500 * _NS),
    Parameter("switch.streaming.efficiency", "efficiency", 0.95, log_spread=0.3),
    Parameter("switch.streaming.setup", "time", 3 * _US),
)
_ABOVE_LEAVES = (
    Parameter("network.tier2.latency", "time", 300 * _NS),
    Parameter("network.tier3.latency", "time", 300 * _NS),
)
OF_CPU_HOSTS: tuple[Parameter, ...] = (
    Parameter("network.bandwidth", "link rate", 12.5 * _GB),
    Parameter("network.latency", "time", 400 * _NS),
    *_ABOVE_LEAVES,
    Parameter("host.overhead", "time", 200 * _NS),
    Parameter("host.reduce", "rate", 6 * _GB),
    Parameter("host.local_latency", "time", 300 * _NS),
    # What one core copies differs less between machines than anything else here.
    Parameter("host.local_bandwidth", "rate", 8 * _GB, log_spread=0.5),
    *_IN_SWITCHES,
)
OF_GPU_SERVERS: tuple[Parameter, ...] = (
    Parameter("network.bandwidth", "link rate", 50 * _GB),
    Parameter("network.latency", "time", 2 * _US),
    *_ABOVE_LEAVES,
    Parameter("host.overhead", "time", 10 * _US),
    Parameter("host.scale_up.bandwidth", "rate", 400 * _GB),
    Parameter("host.scale_up.latency", "time", 500 * _NS),
    Parameter("host.scale_up.efficiency", "efficiency", 0.9, log_spread=0.3),
    Parameter("library.tree_efficiency", "efficiency", 0.9, log_spread=0.3),
    *_IN_SWITCHES,
)

_PROTOCOLS = (
    Effect(
        Parameter("library.buffer_overhead", "time", 1 * _US),
        Parameter("library.inline", "size", 128),
        range(4, 14),
    ),
    Effect(
        Parameter("library.rendezvous", "time", 2 * _US),
        Parameter("library.eager", "size", 8 * _KIB),
        range(10, 21),
    ),
    Effect(Parameter("library.eager_bandwidth", "rate", 10 * _GB)),
    Effect(Parameter("switch.alu.native.rate", "rate", 20 * _GB)),
    Effect(Parameter("network.congestion", "share", 0.05)),
)
EFFECTS_ON_CPU_HOSTS: tuple[Effect, ...] = (
    Effect(
        Parameter("host.uncached_bandwidth", "rate", 10 * _GB),
        Parameter("host.cache", "size", 32 * _MIB),
        range(17, 30),
    ),
    *_PROTOCOLS,
    Effect(Parameter("host.memory_bandwidth", "rate", 100 * _GB)),
    Effect(Parameter("host.gap", "time", 50 * _NS)),
)
EFFECTS_ON_GPU_SERVERS: tuple[Effect, ...] = _PROTOCOLS

# Keys that change which messages a call sends, or over which links, and the values that are tried.
# The first is kept unless another fits clearly better.
LAYOUTS_OF_CPU_HOSTS: dict[str, tuple[str | int, ...]] = {
    "network.leaf_hosts": (32, 16, 8, 4, 2),
    "allreduce.short": ("8 KiB", "512 B", "2 KiB", "64 KiB", "512 KiB", "1 TiB"),
    "allreduce.partners": ("nearest", "farthest"),
    "allreduce.hierarchy": ("auto", "short", "always"),
}
