"""Translating a scenario into the flat spec that the native code reads."""

from hearsim import _native
from hearsim.scenario import Scenario
from hearsim.scenario.fields import ABSENT, IDEAL
from hearsim.sim.host_kernels import charges
from hearsim.sim.program import Program, program_spec

Spec = dict[str, str]


def _rate(bytes_per_s: float) -> float:
    return {IDEAL: 0, ABSENT: -1}.get(bytes_per_s, bytes_per_s)


def make_spec(scenario: Scenario, program: Program, edges: str | None = None) -> Spec:
    """`edges` is the text of the scenario's edge list."""
    network, switch, host = scenario.network, scenario.switch, scenario.host
    call, fault = scenario.allreduce, scenario.fault
    values: dict[str, object] = {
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
        "network.segment_parts": network.segment_parts,
        "network.oversubscription": network.oversubscription,
        **{f"network.dragonfly.{name}": value for name, value in network.dragonfly},
        "network.edges": edges,
        "network.tier2.rate": network.tier2.bandwidth,
        "network.tier2.latency_ps": network.tier2.latency,
        "network.tier3.rate": network.tier3.bandwidth,
        "network.tier3.latency_ps": network.tier3.latency,
        "switch.slots": switch.slots,
        "switch.fallback": switch.fallback,
        "switch.latency_ps": switch.latency,
        "switch.memory_bytes": switch.memory,
        "switch.order": switch.order,
        "host.overhead_ps": host.overhead,
        "host.cores": host.cores,
        "host.window_bytes": host.window,
        "host.ranks": host.ranks,
        "host.placement": host.placement,
        "host.message_overhead_ps": host.message_overhead,
        "host.gap_ps": host.gap,
        "host.local_latency_ps": host.local_latency,
        "host.copy_rate": _rate(host.local_bandwidth),
        "host.memory_rate": _rate(host.memory_bandwidth),
        "host.reduce_rate": _rate(host.reduce),
        "allreduce.algorithm": call.algorithm,
        "allreduce.host_algorithm": call.host_algorithm,
        "allreduce.short_bytes": call.short,
        "allreduce.partners": call.partners,
        "allreduce.local": call.local,
        "allreduce.noise": call.noise,
        "allreduce.scale_bits": call.scale_bits,
        "allreduce.exponent_block": call.exponent_block,
        "allreduce.scale_block": call.scale_block,
        "allreduce.decades": call.decades,
        "allreduce.auto_may_seal": True,
        "allreduce.verify": call.verify,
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
        "fault.corrupt_packet": fault.corrupt_packet,
        "fault.replay_packet": fault.replay_packet,
        "fault.loss": fault.loss,
        "fault.timeout_ps": fault.timeout,
        "fault.stragglers": fault.stragglers,
        "fault.straggler_delay_ps": fault.straggler_delay,
        "fault.straggler_slowdown": fault.straggler_slowdown,
        "background.load": scenario.background.load,
        "background.burst_bytes": scenario.background.burst,
        "jobs.count": scenario.jobs.count,
        "jobs.placement": scenario.jobs.placement,
        **program_spec(scenario, program),
    }
    for name, alu in switch.alu:
        values[f"switch.alu.{name}.rate"] = _rate(alu.rate)
        values[f"switch.alu.{name}.latency_ps"] = alu.latency
        values[f"switch.alu.{name}.lanes_per_s"] = alu.lanes * alu.clock
        values[f"switch.alu.{name}.lane_bits"] = alu.lane_bits
    for name, rates in host.rates.items():
        values[f"host.rates.{name}.encrypt"] = _rate(rates.encrypt)
        values[f"host.rates.{name}.decrypt"] = _rate(rates.decrypt)
        values[f"host.rates.{name}.startup_ps"] = rates.startup
    for name, charge in charges(scenario, program).items():
        values[f"host.rates.{name}.encrypt"] = _rate(charge.rates.encrypt)
        values[f"host.rates.{name}.decrypt"] = _rate(charge.rates.decrypt)
        values[f"host.rates.{name}.startup_ps"] = charge.startup_ps
    return {
        key: str(int(value) if isinstance(value, bool) else value)
        for key, value in values.items()
        if value is not None
    }
