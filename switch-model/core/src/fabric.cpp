#include "hear/sim/fabric.hpp"

#include <string>

namespace hear::sim {
namespace {

// The bandwidth-delay product, and room for two trains.
std::uint64_t ample_window(const Config& config, const Topology& topology, const TreePlan& plan) {
  const NetworkConfig& network = config.network;
  const auto payload = static_cast<double>(plan.layout.largest_packet_bytes());
  const Time packet = std::max<Time>(
      duration(payload + static_cast<double>(network.header_bytes), network.rate), 1);
  Time round_trip = 0;
  for (const std::uint32_t children : topology.fan_in()) {
    round_trip += 2 * (network.latency_ps + packet + config.switches.latency_ps) +
                  plan.alu_latency_ps +
                  std::min(duration(payload * children, plan.alu_rate), packet);
  }
  return ceil_div(round_trip, packet) + 2 * network.segment_packets;
}

TreePlan plan_tree(const Config& config, const Topology& topology, const Round& round) {
  TreePlan plan{PacketLayout(round, config.count, config.network.packet_bytes), false, 0, 0};
  double seconds = 0;
  for (const Plane& plane : round.planes) {
    const Alu& alu = config.switches.alu(plane.lane_op);
    if (!alu.present) {
      refuse("switch.alu." + name(plane.lane_op) +
             ": the scheme needs this ALU, and the switch lacks it; give it a rate, or choose "
             "another scheme");
    }
    if (alu.rate > 0) seconds += static_cast<double>(plane.bytes(round.granule)) / alu.rate;
    plan.alu_latency_ps = std::max(plan.alu_latency_ps, alu.latency_ps);
    const bool rounds_results = plane.lane_op == LaneOp::hfp_add ||
                                plane.lane_op == LaneOp::hfp_multiply ||
                                (plane.lane_op == LaneOp::native && info(plane.dtype).is_float());
    plan.port_order |= rounds_results && config.switches.port_order;
  }
  if (seconds > 0) plan.alu_rate = static_cast<double>(round.bytes(round.granule)) / seconds;

  const std::uint64_t packet = std::max<std::uint64_t>(plan.layout.largest_packet_bytes(), 1);
  if (config.switches.memory_bytes < packet) {
    refuse("switch.memory: one slot needs " + std::to_string(packet) +
           " B; raise it, or lower network.packet");
  }
  plan.slots = 1 + (config.switches.memory_bytes - packet) /
                       (packet * plan.width(std::ranges::max(topology.fan_in())));
  const std::uint64_t wanted =
      config.host.window_bytes == 0
          ? ample_window(config, topology, plan)
          : std::max<std::uint64_t>(config.host.window_bytes / config.network.packet_bytes, 1);
  plan.window = std::min(wanted, plan.slots);
  return plan;
}

// Switches cannot reduce a sealed round.
Algorithm algorithm_for(const Config& config, const Round& round) {
  if (config.algorithm != Algorithm::inc || !round.sealed) return config.algorithm;
  return config.host_algorithm.value_or(
      static_cast<Algorithm>(1 + static_cast<int>(algorithm_by_size(round.bytes(config.count)))));
}

bool needs_all_paths(const Config& config, const std::vector<Round>& rounds) {
  return std::ranges::any_of(
      rounds, [&](const Round& round) { return algorithm_for(config, round) != Algorithm::inc; });
}

// The last round carries what the payload mode asks for, and each earlier one what the next needs.
void choose_carried(const Config& config, std::vector<RoundPlan>& rounds) {
  Coverage wanted;
  if (config.payload == Payload::full) wanted.add({0, config.count});
  if (config.payload == Payload::sampled) {
    wanted =
        sample(config.count, unit_elements_of(rounds.back().round, config.network.packet_bytes),
               config.samples, config.seed);
  }
  for (auto plan = rounds.rbegin(); plan != rounds.rend(); ++plan) {
    const std::uint64_t step =
        plan->tree ? plan->tree->layout.unit_elements() : plan->round.granule;
    wanted = plan->carried = wanted.rounded_to(step, config.count);
  }
}

void check_fault(const Config& config, const RoundPlan& last) {
  if (!config.corrupt_packet) return;
  if (!last.tree) refuse("fault.corrupt_packet: no switch makes result packets in this run");
  const PacketLayout& layout = last.tree->layout;
  if (*config.corrupt_packet >= layout.packets()) {
    refuse("fault.corrupt_packet: the result has only " + std::to_string(layout.packets()) +
           " packets, counted from 0");
  }
  if (!last.carried.touches(layout.place(*config.corrupt_packet).elements)) {
    refuse("fault.corrupt_packet: that packet carries no bytes; set allreduce.payload to full");
  }
}

}  // namespace

Fabric::Fabric(const Config& settings, const std::vector<Round>& scheme_rounds)
    : config(settings), topology(settings.network, needs_all_paths(settings, scheme_rounds)) {
  for (const Round& round : scheme_rounds) {
    RoundPlan& plan = rounds.emplace_back(RoundPlan{round, algorithm_for(config, round)});
    if (plan.algorithm == Algorithm::inc) plan.tree = plan_tree(config, topology, round);
  }
  choose_carried(config, rounds);
  for (RoundPlan& plan : rounds) {
    if (plan.tree) continue;
    const auto algorithm = static_cast<HostAlgorithm>(static_cast<int>(plan.algorithm) - 1);
    plan.hosts.emplace(Schedule(algorithm, topology.hosts()), plan.round, config.count,
                       plan.carried);
  }
  check_fault(config, rounds.back());
}

}  // namespace hear::sim
