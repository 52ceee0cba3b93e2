#include "hear/sim/run/footprint.hpp"

#include <map>
#include <set>

#include "hear/sim/config/real.hpp"

namespace hear::sim {
namespace {

// The simulator's memory for each kind of object, measured and rounded up.
constexpr double kProcessBytes = 60e6;
constexpr double kNodeBytes = 700;
constexpr double kRankBytes = 1600;
constexpr double kLinkBytes = 250;
constexpr double kGroupBytes = 320;
constexpr double kKeyBytes = 1000;
constexpr double kSealerBytes = 4000;
constexpr double kRangeBytes = 700;
constexpr double kLinksCrossed = 4;  // by a message, in a typical fabric

// The footprint of one member in a round in switches.
Footprint of_tree(const RoundPlan& plan) {
  const TreePlan& tree = *plan.tree;
  const std::uint64_t in_flight = std::min(tree.window, tree.packets);
  if (tree.packets == 0) return {};
  const double groups = real(ceil_div(in_flight, tree.group_packets));
  const double carried = real(plan.round->bytes(plan.carried.size()));
  const double window = real(in_flight * tree.layout.largest_packet_bytes() +
                             2 * plan.round->bytes(tree.layout.unit_elements()));
  return {(tree.shadowed ? 2 : 1) * groups * kGroupBytes,
          2 * groups * real(tree.packets) / real(in_flight),
          (tree.shadowed ? 2 : 1) * 1.1 * std::min(carried, window)};
}

// The elements of a round that a member has under way. In a tree, these include the elements that
// it has asked of the round before.
std::uint64_t elements_at_once(const RoundPlan& plan) {
  return plan.tree != nullptr ? (plan.tree->lead + 1) * plan.tree->layout.unit_elements()
                              : plan.hosts->ranges_at_once() * plan.hosts->elements(0).size();
}

// The footprint of one member in a round on the hosts. The member holds the lanes of its ranges,
// and a message in flight for each of two steps.
Footprint of_hosts(const NetworkConfig& network, const RoundPlan& plan) {
  const HostPlan& hosts = *plan.hosts;
  const Pattern& pattern = hosts.pattern();
  const bool is_allreduce = plan.collective.action == Action::allreduce;
  const std::uint64_t range_bytes = plan.round->bytes(hosts.elements(0).size());
  // A member's messages for one range, and the blocks of a typical one.
  double messages =
      std::min(real(pattern.steps()), 2 * real(std::max<std::uint64_t>(range_bytes, 1)));
  std::uint64_t message_bytes = range_bytes / pattern.blocks();
  if (pattern.pipeline_hops() > 0) {
    messages = is_allreduce ? 2 : 1;
  } else if (pattern.algorithm() != Algorithm::ring && pattern.blocks() > 1) {
    message_bytes = range_bytes / 8;
  }
  const std::uint64_t packets =
      std::max<std::uint64_t>(ceil_div(message_bytes, network.packet_bytes), 1);
  const double groups = real(ceil_div(packets, hosts.group_packets(network, packets)));
  const double at_once = std::min(hosts.ranges(), hosts.ranges_at_once());
  const bool seals_bytes = plan.round->sealed && plan.carried.size() > 0;
  return {at_once * (kRangeBytes + std::min(2 * groups, 32 + groups) * kGroupBytes) +
              (seals_bytes ? kSealerBytes : 0) +
              3 * real(plan.round->bytes(std::min(plan.carried.size(), elements_at_once(plan)))),
          kLinksCrossed * messages * groups * hosts.ranges()};
}

// The footprint of one slice, for all members together.
Footprint of_phase(const NetworkConfig& network, const PhasePlan& phase) {
  // A short vector in a tree needs its keys only for moments.
  const RoundPlan& first = phase.rounds[0];
  const bool is_short = phase.rounds.size() == 1 && first.tree != nullptr &&
                        first.carried.size() <= first.tree->layout.unit_elements();
  Footprint total{first.carried.size() > 0 && !is_short ? kKeyBytes : 0};
  for (const RoundPlan& plan : phase.rounds) {
    const Footprint round = plan.tree != nullptr ? of_tree(plan) : of_hosts(network, plan);
    total = {total.memory_bytes + round.memory_bytes, total.events + round.events,
             total.in_flight_bytes + round.in_flight_bytes};
    if (&plan == &phase.rounds.back()) continue;
    // The buffer of an earlier round's results may be half unneeded, and grows by doubling.
    const std::uint64_t held =
        3 * (elements_at_once(plan) + 2 * elements_at_once(phase.rounds.back()));
    total.memory_bytes += real(plan.round->result_size(std::min(plan.carried.size(), held)));
  }
  const double members = phase.collective.members;
  return {total.memory_bytes * members, total.events * members, total.in_flight_bytes * members};
}

// The footprint of one pass through a call.
Footprint of_call(const NetworkConfig& network, const CallPlan& call) {
  Footprint total;
  for (const Stage& stage : call.stages) {
    for (const PhasePlan& phase : stage.phases) {
      const Footprint part = of_phase(network, phase);
      total.memory_bytes += part.memory_bytes;
      total.in_flight_bytes += part.in_flight_bytes;
      total.events += part.events * call.slicing.slices;
      if (&stage == &call.stages.back()) continue;
      // What this stage's members keep for the next.
      const double held =
          real(phase.rounds.back().carried.size() * phase.protection->value_bytes());
      total.memory_bytes += held * call.slicing.slices *
                            (phase.collective.sole_receiver(0) ? 1 : phase.collective.members);
    }
  }
  return total;
}

}  // namespace

// The calls on one communicator run one at a time, and those on different ones may all run at once.
RunFootprint estimate_footprint(const Model& model) {
  const Abridgement& abridged = model.config().run.abridged;
  std::map<std::uint32_t, Footprint> by_communicator;
  RunFootprint total;
  total.events_per_pass.resize(model.workload().steps.size());
  for (const CallPlan* call : model.planner().declared()) {
    const std::vector<std::uint32_t>& ranks = model.workload().communicators[call->communicator];
    if (abridged.only_step.value_or(call->step) != call->step || !model.programs().runs(ranks[0]))
      continue;
    const double passes = abridged.only_step ? 1 : model.workload().steps[call->step].passes;
    if (abridged.known.contains(call->step)) continue;
    const Footprint own = of_call(model.config().network, *call);
    total.events_per_pass[call->step] += own.events;
    total.events += own.events * passes;
    Footprint& most = by_communicator[call->communicator];
    most = {std::max(most.memory_bytes, own.memory_bytes), 0,
            std::max(most.in_flight_bytes, own.in_flight_bytes)};
  }
  for (const auto& [communicator, most] : by_communicator) {
    total.memory_bytes += most.memory_bytes;
    total.in_flight_bytes += most.in_flight_bytes;
  }
  const Topology& topology = model.topology();
  total.memory_bytes += kProcessBytes + kNodeBytes * topology.nodes() +
                        kRankBytes * model.placement().ranks() +
                        kLinkBytes * real(topology.links());
  return total;
}

std::vector<std::string> ideal_resources(const Model& model) {
  const Config& config = model.config();
  std::set<std::string> names;
  const auto name_if_ideal = [&](double rate, const std::string& resource) {
    if (rate == kIdeal) names.insert(resource);
  };
  const auto add_round = [&](const Protection& protection, const RoundPlan& plan) {
    if (protection.scheme->plan().encrypted) {
      const CipherCost& cost = plan.round->sealed ? protection.sealing : protection.cost;
      name_if_ideal(cost.encrypt_rate, "host encryption");
      name_if_ideal(cost.decrypt_rate, "host decryption");
    }
    if (plan.hosts) names.insert("switch forwarding buffers");
    if (!reduces(plan.collective.action)) return;
    if (plan.hosts) return name_if_ideal(config.host.reduce_rate, "host reduction");
    const bool is_scale_up = plan.tree->tree->is_scale_up;
    for (const Plane& plane : plan.round->planes) {
      const Alu& alu = switches_of(config, is_scale_up).alu(plane.lane_op);
      if (alu.lanes_per_s == 0)
        name_if_ideal(alu.rate,
                      is_scale_up ? "scale-up ALUs" : "switch ALU " + name(plane.lane_op));
    }
  };
  name_if_ideal(config.host.memory_rate, "host memory bandwidth");
  if (config.host.ranks > 1 && !config.host.scale_up)
    name_if_ideal(config.host.copy_rate, "copies within a host");
  for (const CallPlan* call : model.planner().declared()) {
    for (const Stage& stage : call->stages) {
      const PhasePlan& phase = stage.phases[0];
      for (const RoundPlan& plan : phase.rounds) add_round(*phase.protection, plan);
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace hear::sim
