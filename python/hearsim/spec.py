"""Translating a scenario into the flat spec that the native code reads."""

from hearsim import _native
from hearsim.fields import ABSENT, IDEAL
from hearsim.scenario import Scenario, SchemeRates

Spec = dict[str, str]


def _rate(bytes_per_s: float) -> float:
    return {IDEAL: 0, ABSENT: -1}.get(bytes_per_s, bytes_per_s)


def make_spec(scenario: Scenario, rates: SchemeRates) -> Spec:
    """`rates` are those of the scheme that the scenario resolves to."""
    network, switch, host = scenario.network, scenario.switch, scenario.host
    call, sealing = scenario.allreduce, host.rates["sealed"]
    values = {
        "seed": scenario.seed,
        "network.topology": network.topology,
        "network.hosts": network.hosts,
        "network.radix": network.radix,
        "network.levels": network.levels,
        "network.rate": network.bandwidth,
        "network.latency_ps": network.latency,
        "network.packet_bytes": network.packet,
        "network.header_bytes": network.header,
        "network.segment_bytes": network.segment,
        "switch.latency_ps": switch.latency,
        "switch.memory_bytes": switch.memory,
        "switch.order": switch.order,
        "host.overhead_ps": host.overhead,
        "host.cores": host.cores,
        "host.window_bytes": host.window,
        "host.encrypt_rate": _rate(rates.encrypt),
        "host.decrypt_rate": _rate(rates.decrypt),
        "host.startup_ps": rates.startup,
        "host.seal_rate": _rate(sealing.encrypt),
        "host.open_rate": _rate(sealing.decrypt),
        "host.seal_startup_ps": sealing.startup,
        "host.reduce_rate": _rate(host.reduce),
        "allreduce.algorithm": call.algorithm,
        "allreduce.host_algorithm": call.host_algorithm,
        "allreduce.noise": call.noise,
        "allreduce.scale_bits": call.scale_bits,
        "allreduce.exponent_block": call.exponent_block,
        "allreduce.verify": int(call.verify),
        "allreduce.scheme": call.scheme,
        "allreduce.dtype": call.dtype,
        "allreduce.op": call.op,
        "allreduce.gamma": call.gamma,
        "allreduce.delta": call.delta,
        "allreduce.min_magnitude": call.min_magnitude,
        "allreduce.max_magnitude": call.max_magnitude,
        "allreduce.count": call.size // _native.dtypes[call.dtype],
        "allreduce.payload": call.payload,
        "allreduce.samples": call.samples,
        "fault.corrupt_packet": scenario.fault.corrupt_packet,
    }
    for name, alu in switch.alu:
        values[f"switch.alu.{name}.rate"] = _rate(alu.rate)
        values[f"switch.alu.{name}.latency_ps"] = alu.latency
    return {key: str(value) for key, value in values.items() if value is not None}
