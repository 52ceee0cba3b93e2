#include "hear/sim/config/config.hpp"

#include <string>

#include "hear/schedule.hpp"

namespace hear::sim {
namespace {

constexpr std::uint64_t kMaxPacketBytes = 1U << 30;
constexpr std::array<std::string_view, 3> kPayloadNames{"full", "sampled", "none"};
constexpr std::array<std::string_view, 3> kSpreadNames{"block", "cyclic", "random"};
constexpr std::array<std::string_view, 2> kPartnerNames{"nearest", "farthest"};

std::uint32_t read_count(const Spec& spec, const char* key, std::optional<std::uint64_t> fallback,
                         std::uint64_t low = 0, std::uint64_t high = kMaxRunRanks) {
  return static_cast<std::uint32_t>(spec.integer(key, fallback, low, high));
}

double read_between(const Spec& spec, const std::string& key, double low, double high) {
  const double value = spec.real(key, low);
  if (!(value >= low && value <= high)) {
    refuse(key + ": " + spec.text(key) + " is not between " + std::to_string(low) + " and " +
           std::to_string(high));
  }
  return value;
}

Link read_link(const Spec& spec, const std::string& prefix, std::optional<Link> below) {
  const Link link{spec.real(prefix + "rate", below ? std::optional(below->rate) : std::nullopt),
                  spec.time(prefix + "latency_ps", below ? below->latency_ps : 0)};
  if (!(link.rate > 0) || !std::isfinite(link.rate)) {
    refuse(prefix + "bandwidth: it must be finite and above 0");
  }
  return link;
}

NetworkConfig read_network(const Spec& spec) {
  NetworkConfig network{
      .shape = static_cast<Shape>(spec.choice("network.topology", kShapeNames)),
      .hosts = read_count(spec, "network.hosts", {}, 1),
      .radix = read_count(spec, "network.radix", 64, 1),
      .levels = read_count(spec, "network.levels", 0, 0, 3),
      .oversubscription = read_count(spec, "network.oversubscription", 1, 1),
      .hosts_per_switch = read_count(spec, "network.dragonfly.hosts_per_switch", 0, 0, 1024),
      .switches_per_group = read_count(spec, "network.dragonfly.switches_per_group", 0, 0, 1024),
      .global_links = read_count(spec, "network.dragonfly.global_links", 0, 0, 1024),
      .edges = spec.text("network.edges", ""),
      .packet_bytes = spec.integer("network.packet_bytes", {}, 1, kMaxPacketBytes),
      .header_bytes = spec.integer("network.header_bytes", 0, 0, kMaxPacketBytes),
      .segment_parts = spec.integer("network.segment_parts", 64, 1)};
  network.tiers[0] = read_link(spec, "network.", std::nullopt);
  network.tiers[1] = read_link(spec, "network.tier2.", network.tiers[0]);
  network.tiers[2] = read_link(spec, "network.tier3.", network.tiers[1]);
  // Packets are lost one at a time, so they cannot move in groups.
  const std::uint64_t segment =
      spec.real("fault.loss", 0) > 0 ? 0 : spec.integer("network.segment_bytes", 0);
  network.segment_packets = std::max<std::uint64_t>(segment / network.packet_bytes, 1);
  return network;
}

SwitchConfig read_switches(const Spec& spec) {
  static constexpr std::array<std::string_view, 2> kOrders{"port", "arrival"};
  SwitchConfig switches{.latency_ps = spec.time("switch.latency_ps"),
                        .memory_bytes = spec.integer("switch.memory_bytes"),
                        .slots = spec.integer("switch.slots", 0),
                        .port_order = spec.choice("switch.order", kOrders) == 0,
                        .fallback = spec.flag("switch.fallback")};
  for (std::size_t op = 0; op < kLaneOpNames.size(); ++op) {
    const std::string prefix = "switch.alu." + std::string(kLaneOpNames[op]);
    const double rate = spec.real(prefix + ".rate", 0);
    switches.alus[op] = {
        rate >= 0, rate, spec.real(prefix + ".lanes_per_s", 0),
        static_cast<int>(spec.integer(prefix + ".lane_bits", INT32_MAX, 1, INT32_MAX)),
        spec.time(prefix + ".latency_ps")};
  }
  return switches;
}

double read_cores(const Spec& spec) {
  return static_cast<double>(spec.integer("host.cores", 1, 1));
}

HostConfig read_host(const Spec& spec) {
  return {.ranks = read_count(spec, "host.ranks", 1, 1, 4096),
          .placement = static_cast<Spread>(spec.choice("host.placement", kSpreadNames)),
          .overhead_ps = spec.time("host.overhead_ps"),
          .message_ps = spec.time("host.message_overhead_ps"),
          .gap_ps = spec.time("host.gap_ps"),
          .local_latency_ps = spec.time("host.local_latency_ps"),
          .window_bytes = spec.integer("host.window_bytes", 0),
          .seal = read_cipher_cost(spec, "sealed"),
          .reduce_rate = read_cores(spec) * spec.real("host.reduce_rate", 0),
          .copy_rate = read_cores(spec) * spec.real("host.copy_rate", 0),
          .memory_rate = spec.real("host.memory_rate", 0)};
}

Trouble read_trouble(const Spec& spec) {
  const auto packet = [&](const char* key) {
    return spec.has(key) ? std::optional(spec.integer(key)) : std::nullopt;
  };
  return {.corrupt_packet = packet("fault.corrupt_packet"),
          .replay_packet = packet("fault.replay_packet"),
          .loss = read_between(spec, "fault.loss", 0, 0.25),
          .timeout_ps = spec.time("fault.timeout_ps"),
          .stragglers = read_count(spec, "fault.stragglers", 0),
          .straggler_delay_ps = spec.time("fault.straggler_delay_ps"),
          .straggler_slowdown = read_between(spec, "fault.straggler_slowdown", 1, 1000),
          .background_load = read_between(spec, "background.load", 0, 0.95),
          .background_bytes = spec.integer("background.burst_bytes", 16384, 1, kMaxPacketBytes)};
}

}  // namespace

CipherCost read_cipher_cost(const Spec& spec, const std::string& scheme) {
  const std::string prefix = "host.rates." + scheme;
  return CipherCost{spec.real(prefix + ".encrypt", 0), spec.real(prefix + ".decrypt", 0),
                    spec.time(prefix + ".startup_ps")}
      .times(read_cores(spec));
}

Config::Config(const Spec& spec)
    : seed(spec.integer("seed", 1, 0, UINT64_MAX)),
      network(read_network(spec)),
      switches(read_switches(spec)),
      host(read_host(spec)),
      trouble(read_trouble(spec)),
      jobs(read_count(spec, "jobs.count", 1, 1)),
      job_placement(static_cast<Spread>(spec.choice("jobs.placement", kSpreadNames))),
      short_bytes(spec.integer("allreduce.short_bytes", kShortVectorBytes)),
      farthest_first(spec.choice("allreduce.partners", kPartnerNames) == 1),
      local_first(spec.flag("allreduce.local") && host.ranks > 1),
      payload(static_cast<Payload>(spec.choice("allreduce.payload", kPayloadNames))),
      samples(spec.integer("allreduce.samples", 4, 1, 1U << 20)),
      traced_ranks(read_count(spec, "timeline.ranks", 0)) {
  const std::array host_choices{std::string_view("auto"), kAlgorithmNames[1], kAlgorithmNames[2],
                                kAlgorithmNames[3]};
  if (const std::size_t chosen = spec.choice("allreduce.host_algorithm", host_choices)) {
    host_algorithm = static_cast<Algorithm>(chosen);
  }
  if (std::uint64_t{network.hosts} * host.ranks > kMaxRunRanks) {
    refuse("host.ranks: a run holds at most " + std::to_string(kMaxRunRanks) + " ranks in all");
  }
}

}  // namespace hear::sim
