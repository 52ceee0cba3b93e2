#include "hear/sim/footprint.hpp"

#include <set>

namespace hear::sim {
namespace {

// Measured on SimGrid, the hungrier engine, and rounded up.
constexpr double kProcessBytes = 30e6;
constexpr double kNodeBytes = 4000;
constexpr double kLinkBytes = 2500;
constexpr double kTrainBytes = 400;
constexpr double kSealerBytes = 4000;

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

// Per host, which holds all its lanes and a message on the way to each of two steps.
Footprint of_hosts(const Model& model, const RoundPlan& plan) {
  const NetworkConfig& network = model.config().network;
  const Schedule& schedule = plan.hosts->schedule();
  const double bytes = real(plan.round.bytes(model.config().count));
  const double vectors = plan.algorithm == Algorithm::recursive_doubling ? schedule.depth() : 2;
  const double per_vector = bytes / real(network.packet_bytes * network.segment_packets);
  const double trains = vectors * per_vector + std::min<double>(schedule.steps(), 2 * bytes);
  return {std::min(trains, 32 + per_vector) * kTrainBytes +
              kSealerBytes * (plan.round.sealed ? 1 : 0) +
              3 * real(plan.round.bytes(plan.carried.size())),
          2 * model.topology().height() * trains};
}

}  // namespace

Footprint estimate_footprint(const Model& model) {
  const Topology& topology = model.topology();
  Footprint host;
  double carries = 0;
  for (const RoundPlan& plan : model.fabric().rounds) {
    const Footprint round = plan.tree ? of_tree(model, plan) : of_hosts(model, plan);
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
  for (const RoundPlan& plan : model.fabric().rounds) {
    const CipherCost& cost = plan.round.sealed ? config.host.seal : config.host.scheme;
    if (model.scheme().plan().encrypted) {
      if (cost.encrypt_rate == 0) names.insert("host encryption");
      if (cost.decrypt_rate == 0) names.insert("host decryption");
    }
    if (plan.hosts) {
      names.insert("switch forwarding buffers");
      if (config.host.reduce_rate == 0) names.insert("host reduction");
      continue;
    }
    for (const Plane& plane : plan.round.planes) {
      if (config.switches.alu(plane.lane_op).rate == 0)
        names.insert("switch ALU " + name(plane.lane_op));
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace hear::sim
