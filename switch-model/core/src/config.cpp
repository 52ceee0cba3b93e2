#include "hear/sim/config.hpp"

#include <string>

namespace hear::sim {
namespace {

constexpr std::uint64_t kMaxHosts = 1U << 22;
constexpr std::uint64_t kMaxPacketBytes = 1U << 30;

Time read_time(const Spec& spec, const std::string& key) {
  return static_cast<Time>(spec.integer(key, 0, 0, kMaxTime / 1024));
}

NetworkConfig read_network(const Spec& spec) {
  const auto small = [&](const char* key, std::optional<std::uint64_t> fallback, std::uint64_t low,
                         std::uint64_t high) {
    return static_cast<std::uint32_t>(spec.integer(key, fallback, low, high));
  };
  NetworkConfig network{
      .shape = static_cast<Shape>(spec.choice("network.topology", kShapeNames)),
      .hosts = small("network.hosts", {}, 1, kMaxHosts),
      .radix = small("network.radix", 64, 1, kMaxHosts),
      .levels = small("network.levels", 0, 0, 3),
      .rate = spec.real("network.rate"),
      .latency_ps = read_time(spec, "network.latency_ps"),
      .packet_bytes = spec.integer("network.packet_bytes", {}, 1, kMaxPacketBytes),
      .header_bytes = spec.integer("network.header_bytes", 0, 0, kMaxPacketBytes)};
  if (!(network.rate > 0) || !std::isfinite(network.rate)) {
    refuse("network.bandwidth: it must be finite and above 0");
  }
  network.segment_packets =
      std::max<std::uint64_t>(spec.integer("network.segment_bytes", 0) / network.packet_bytes, 1);
  return network;
}

SwitchConfig read_switches(const Spec& spec) {
  static constexpr std::array<std::string_view, 2> kOrders{"port", "arrival"};
  SwitchConfig switches{.latency_ps = read_time(spec, "switch.latency_ps"),
                        .memory_bytes = spec.integer("switch.memory_bytes"),
                        .port_order = spec.choice("switch.order", kOrders) == 0};
  for (std::size_t op = 0; op < kLaneOpNames.size(); ++op) {
    const std::string prefix = "switch.alu." + std::string(kLaneOpNames[op]);
    const double rate = spec.real(prefix + ".rate", 0);
    switches.alus[op] = {rate >= 0, rate, read_time(spec, prefix + ".latency_ps")};
  }
  return switches;
}

HostConfig read_host(const Spec& spec) {
  const auto cores = static_cast<double>(spec.integer("host.cores", 1, 1));
  return {.overhead_ps = read_time(spec, "host.overhead_ps"),
          .window_bytes = spec.integer("host.window_bytes", 0),
          .scheme = {cores * spec.real("host.encrypt_rate", 0),
                     cores * spec.real("host.decrypt_rate", 0), read_time(spec, "host.startup_ps")},
          .seal = {cores * spec.real("host.seal_rate", 0), cores * spec.real("host.open_rate", 0),
                   read_time(spec, "host.seal_startup_ps")},
          .reduce_rate = cores * spec.real("host.reduce_rate", 0)};
}

constexpr std::array<std::string_view, 3> kPayloadNames{"full", "sampled", "none"};

}  // namespace

Config::Config(const Spec& spec)
    : seed(spec.integer("seed", 1, 0, UINT64_MAX)),
      network(read_network(spec)),
      switches(read_switches(spec)),
      host(read_host(spec)),
      algorithm(static_cast<Algorithm>(spec.choice("allreduce.algorithm", kAlgorithmNames))),
      count(spec.integer("allreduce.count")),
      payload(static_cast<Payload>(spec.choice("allreduce.payload", kPayloadNames))),
      samples(spec.integer("allreduce.samples", 4, 1, 1U << 20)) {
  auto host_choices = kAlgorithmNames;
  host_choices[0] = "auto";
  if (const std::size_t chosen = spec.choice("allreduce.host_algorithm", host_choices)) {
    host_algorithm = static_cast<Algorithm>(chosen);
  }
  if (spec.has("fault.corrupt_packet")) corrupt_packet = spec.integer("fault.corrupt_packet");
}

}  // namespace hear::sim
