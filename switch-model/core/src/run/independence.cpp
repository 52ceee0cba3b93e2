#include "hear/sim/run/independence.hpp"

#include <map>
#include <numeric>
#include <unordered_map>

namespace hear::sim {
namespace {

// With more transfers than this to follow, all the communicators are taken to be dependent.
constexpr double kMostTransfers = 2e7;

// A ring has the same partners in every step.
std::uint32_t distinct_steps(const Pattern& pattern) {
  return pattern.lap_steps() > 0 ? 1 : pattern.steps();
}

// A union-find structure that joins the calls which share a link, a switch or a memory. Calls are
// known by their index.
class Sharing {
 public:
  Sharing(const Fabric& fabric, const Placement& placement, std::size_t calls)
      : config_(fabric.config),
        topology_(*fabric.topology),
        placement_(placement),
        leaders_(calls) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  void add(std::uint32_t call, const PhasePlan& phase) {
    const bool shares_memory = config_.host.memory_rate != kIdeal;
    for (const std::uint32_t rank : phase.group->ranks) {
      if (shares_memory) use(call, placement_.host_of(rank), kWholeNode);
    }
    for (const RoundPlan& round : phase.rounds) {
      if (round.hosts) {
        add_transfers(call, *phase.group, round.hosts->pattern());
        continue;
      }
      for (const auto& [node, place] : round.tree->tree->switches) {
        use(call, node, kWholeNode);
        for (const Port port : place.child_ports) use(call, node, port);
      }
    }
  }

  // The calls of the set that is likely to be the slowest.
  std::vector<std::uint32_t> busiest_set() {
    std::map<std::uint32_t, std::pair<std::uint32_t, std::uint64_t>> loads;  // by leader
    for (const auto& [part, user] : users_) {
      auto& [crowd, parts] = loads[leader_of(user.call)];
      crowd = std::max(crowd, user.calls);
      ++parts;
    }
    const auto load_of = [](const auto& entry) { return entry.second; };
    const std::uint32_t leader =
        loads.empty() ? 0 : std::ranges::max_element(loads, {}, load_of)->first;
    std::vector<std::uint32_t> calls;
    for (std::uint32_t call = 0; call < leaders_.size(); ++call) {
      if (leader_of(call) == leader) calls.push_back(call);
    }
    return calls;
  }

 private:
  static constexpr Port kWholeNode = UINT32_MAX;  // a switch's ALUs, or a host's memory

  struct User {
    std::uint32_t call = 0;  // the last call that used it
    std::uint32_t calls = 0;
  };

  void add_transfers(std::uint32_t call, const Group& group, const Pattern& pattern) {
    for (std::uint32_t member = 0; member < group.size(); ++member) {
      for (std::uint32_t index = 0; index < 2 * distinct_steps(pattern); ++index) {
        if (index % 2 == 1 && pattern.algorithm() != Algorithm::tree) continue;
        const PatternStep step = pattern.step(member, index % 2, index / 2);
        if (step.send)
          add_route(call, placement_.nic_of(group.ranks[member]),
                    placement_.nic_of(group.ranks[step.send->peer]));
      }
    }
  }

  // What stays inside a host has links of its own.
  void add_route(std::uint32_t call, Address source, Address destination) {
    if (source.host == destination.host) return;
    use(call, source.host, source.port);
    for (NodeId node = topology_.peer_of(source).node; node >= topology_.hosts();) {
      const Port port = topology_.route(node, destination);
      use(call, node, port);
      node = topology_.peers(node)[port].node;
    }
  }

  void use(std::uint32_t call, NodeId node, Port port) {
    User& user = users_[std::uint64_t{node} << 32 | port];
    if (user.calls > 0 && user.call == call) return;
    if (user.calls > 0) leaders_[leader_of(call)] = leader_of(user.call);
    user = {call, user.calls + 1};
  }

  std::uint32_t leader_of(std::uint32_t call) {
    while (leaders_[call] != call) call = leaders_[call] = leaders_[leaders_[call]];
    return call;
  }

  const Config& config_;
  const Topology& topology_;
  const Placement& placement_;
  std::vector<std::uint32_t> leaders_;
  std::unordered_map<std::uint64_t, User> users_;  // by node and port
};

}  // namespace

std::vector<std::uint32_t> representative_communicators(const Fabric& fabric,
                                                        const Placement& placement,
                                                        const Planner& planner,
                                                        std::uint32_t step) {
  std::vector<const CallPlan*> calls;
  std::vector<std::uint32_t> communicators;
  double transfers = 0;
  for (const CallPlan* call : planner.declared()) {
    if (call->step != step) continue;
    calls.push_back(call);
    communicators.push_back(call->communicator);
    const RoundPlan& round = call->main_phase().rounds[0];
    transfers +=
        call->collective.members * (round.hosts ? distinct_steps(round.hosts->pattern()) : 1.0);
  }
  if (calls.size() < 2 || transfers > kMostTransfers) return communicators;

  Sharing sharing(fabric, placement, calls.size());
  for (std::uint32_t index = 0; index < calls.size(); ++index) {
    for (const Stage& stage : calls[index]->stages) {
      for (const PhasePlan& phase : stage.phases) sharing.add(index, phase);
    }
  }
  std::vector<std::uint32_t> chosen = sharing.busiest_set();
  for (std::uint32_t& each : chosen) each = communicators[each];
  return chosen;
}

}  // namespace hear::sim
