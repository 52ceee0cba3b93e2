#include "hear/sim/footprint.hpp"

#include <set>

namespace hear::sim {
namespace {

// Measured on SimGrid, the hungrier engine, and rounded up.
constexpr double kProcessBytes = 30e6;
constexpr double kNodeBytes = 4000;
constexpr double kLinkBytes = 2500;
constexpr double kTrainBytes = 400;

double real(std::uint64_t value) {
  return static_cast<double>(value);
}

// Per host.
Footprint of_tree(const Model& model, const RoundPlan& plan) {
  const TreePlan& tree = *plan.tree;
  const std::uint64_t packets = tree.layout.packets();
  const std::uint64_t in_flight = std::min(tree.window, packets);
  if (packets == 0) return {};
  const double trains = real(ceil_div(in_flight, model.config().network.segment_packets));
  const double carried = real(plan.round.bytes(plan.carried.size()));
  const double window = real(in_flight * tree.layout.largest_packet_bytes() +
                             2 * plan.round.bytes(tree.layout.unit_elements()));
  return {trains * kTrainBytes + 1.1 * std::min(carried, window),
          2 * trains * real(packets) / real(in_flight)};
}

}  // namespace

Footprint estimate_footprint(const Model& model) {
  const Topology& topology = model.topology();
  Footprint host;
  double carries = 0;
  for (const RoundPlan& plan : model.fabric().rounds) {
    const Footprint round = of_tree(model, plan);
    host.memory_bytes = std::max(host.memory_bytes, carries + round.memory_bytes);
    host.events += round.events;
    carries += real(plan.carried.size() * plan.round.result_bytes);
  }
  return {kProcessBytes + kNodeBytes * topology.nodes() + kLinkBytes * real(topology.links()) +
              host.memory_bytes * topology.hosts(),
          host.events * topology.hosts()};
}

std::vector<std::string> ideal_resources(const Model& model) {
  const Config& config = model.config();
  std::set<std::string> names{"host memory bandwidth"};
  if (model.scheme().plan().encrypted) {
    if (config.host.scheme.encrypt_rate == 0) names.insert("host encryption");
    if (config.host.scheme.decrypt_rate == 0) names.insert("host decryption");
  }
  for (const RoundPlan& plan : model.fabric().rounds) {
    for (const Plane& plane : plan.round.planes) {
      if (config.switches.alu(plane.lane_op).rate != 0) continue;
      names.insert("switch ALU " +
                   std::string(kLaneOpNames[static_cast<std::size_t>(plane.lane_op)]));
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace hear::sim
