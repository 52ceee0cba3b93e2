"""Switches like real ones, as other defaults for some keys. docs/validation.md has the sources."""

from typing import Any


def _alus(**settings: dict[str, Any]) -> dict[str, Any]:
    """The ALUs that are not named are absent."""
    names = ("add", "multiply", "xor", "hfp_add", "hfp_multiply", "native")
    return {
        f"switch.alu.{name}.{key}": value
        for name in names
        for key, value in settings.get(name, {"rate": "none"}).items()
    }


# This rate and latency, the links' latency and `host.reduce` are fitted to four published times.
_SHARP_ALU = {"rate": "6.15 GB/s", "latency": "908 ns", "lane_bits": 64}

PRESETS: dict[str, dict[str, Any]] = {
    "sharp": {
        "network.packet": "256 B",
        "network.radix": 36,
        "network.latency": "115 ns",
        "host.message_overhead": "100 ns",
        "host.reduce": "0.709 GB/s",
        **_alus(add=_SHARP_ALU, xor=_SHARP_ALU, native=_SHARP_ALU),
    },
    "switchml": {
        "network.packet": "1 KiB",
        "switch.slots": 8192,
        "switch.memory": "16 MiB",
        **_alus(add={"lanes": 256, "clock": "1 GHz", "lane_bits": 32}),
    },
}
