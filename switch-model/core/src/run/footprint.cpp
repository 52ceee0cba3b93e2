#include "hear/sim/run/footprint.hpp"

#include <set>

namespace hear::sim {
namespace {

// Measured on SimGrid, the hungrier engine, and rounded up.
constexpr double kProcessBytes = 30e6;
constexpr double kNodeBytes = 2000;
constexpr double kRankBytes = 3000;
constexpr double kLinkBytes = 2700;
constexpr double kTrainBytes = 550;
constexpr double kSealerBytes = 4000;
constexpr double kLinksCrossed = 4;  // by a message, in a typical fabric

double real(std::uint64_t value) {
  return static_cast<double>(value);
}

// Per member.
Footprint of_tree(const RoundPlan& plan) {
  const TreePlan& tree = *plan.tree;
  const std::uint64_t packets = tree.layout.packets();
  const std::uint64_t in_flight = std::min(tree.window, packets);
  if (packets == 0) return {};
  const double trains = real(ceil_div(in_flight, tree.train_packets));
  const double carried = real(plan.round.bytes(plan.carried.size()));
  const double window = real(in_flight * tree.layout.largest_packet_bytes() +
                             2 * plan.round.bytes(tree.layout.unit_elements()));
  return {(tree.shadowed ? 2 : 1) * (trains * kTrainBytes + 1.1 * std::min(carried, window)),
          2 * trains * real(packets) / real(in_flight)};
}

// The elements of a round that a member has under way or, for a tree, has asked the round before
// for.
std::uint64_t elements_at_once(const RoundPlan& plan) {
  return plan.tree ? (plan.tree->lead + 1) * plan.tree->layout.unit_elements()
                   : kRangesAtOnce * plan.hosts->elements(0).size();
}

// Per member, which holds the lanes of its ranges and a message on the way to each of two steps.
Footprint of_hosts(const Fabric& fabric, const CallPlan& call, const RoundPlan& plan) {
  const NetworkConfig& network = fabric.config.network;
  const Pattern& pattern = plan.hosts->pattern();
  const double bytes = real(plan.round.bytes(call.count));
  const double vectors = plan.algorithm == Algorithm::recursive_doubling
                             ? pattern.schedule().depth()
                         : fabric.step_of(call).action == Action::allreduce ? 2
                                                                            : 1;
  const std::uint64_t packets =
      ceil_div(plan.round.bytes(plan.hosts->elements(0).size()), network.packet_bytes);
  const double per_vector =
      real(packets) / real(plan.hosts->train_packets(network, fabric.contended, packets));
  const double trains = vectors * per_vector + std::min<double>(pattern.steps(), 2 * bytes);
  const std::uint32_t ranges = plan.hosts->ranges();
  return {std::min(ranges, kRangesAtOnce) * std::min(trains, 32 + per_vector) * kTrainBytes +
              kSealerBytes * (plan.round.sealed ? 1 : 0) +
              3 * real(plan.round.bytes(std::min(plan.carried.size(), elements_at_once(plan)))),
          kLinksCrossed * trains * ranges};
}

}  // namespace

Footprint estimate_footprint(const Model& model) {
  const Fabric& fabric = model.fabric();
  std::vector<double> passes(fabric.workload.steps.size());
  for (const Turn& turn : fabric.workload.program) ++passes[turn.step];
  std::vector<double> step_bytes(passes.size());
  double events = 0;
  for (const CallPlan& call : fabric.calls()) {
    double peak = 0;
    for (const RoundPlan& plan : call.rounds) {
      const Footprint round = plan.tree ? of_tree(plan) : of_hosts(fabric, call, plan);
      peak += round.memory_bytes;
      events += round.events * call.team->members() * passes[call.step];
      if (&plan == &call.rounds.back()) continue;
      // A buffer of carries holds as many again that are no longer needed, and grows by doubling.
      const std::uint64_t held =
          3 * (elements_at_once(plan) + 2 * elements_at_once(call.rounds.back()));
      peak += real(plan.round.result_size(std::min(plan.carried.size(), held)));
    }
    step_bytes[call.step] += peak * call.team->members();
  }
  const Topology& topology = model.topology();
  return {kProcessBytes + kNodeBytes * topology.nodes() + kRankBytes * fabric.placement.ranks() +
              kLinkBytes * real(topology.links()) + std::ranges::max(step_bytes),
          events};
}

std::vector<std::string> ideal_resources(const Model& model) {
  const Config& config = model.config();
  std::set<std::string> names;
  const auto name_if_ideal = [&](double rate, const std::string& resource) {
    if (rate == 0) names.insert(resource);
  };
  name_if_ideal(config.host.memory_rate, "host memory bandwidth");
  if (config.host.ranks > 1) name_if_ideal(config.host.copy_rate, "copies within a host");
  if (config.local_first) name_if_ideal(config.host.reduce_rate, "host reduction");
  for (const CallPlan& call : model.fabric().calls()) {
    const Reduction* reduction = model.reduction(call);
    for (const RoundPlan& plan : call.rounds) {
      if (plan.round.sealed || (reduction != nullptr && reduction->scheme->plan().encrypted)) {
        const CipherCost& cost = plan.round.sealed ? config.host.seal : reduction->cost;
        name_if_ideal(cost.encrypt_rate, "host encryption");
        name_if_ideal(cost.decrypt_rate, "host decryption");
      }
      if (plan.hosts) {
        names.insert("switch forwarding buffers");
        name_if_ideal(config.host.reduce_rate, "host reduction");
        continue;
      }
      for (const Plane& plane : plan.round.planes) {
        const Alu& alu = config.switches.alu(plane.lane_op);
        name_if_ideal(alu.rate + alu.lanes_per_s, "switch ALU " + name(plane.lane_op));
      }
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace hear::sim
