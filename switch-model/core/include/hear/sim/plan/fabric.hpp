// Everything about a run that the network may know. Immutable, and free of keys.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "hear/plane.hpp"
#include "hear/sim/config/config.hpp"
#include "hear/sim/plan/coverage.hpp"
#include "hear/sim/plan/host_plan.hpp"
#include "hear/sim/topology/placement.hpp"
#include "hear/sim/plan/tree_plan.hpp"
#include "hear/sim/program/workload.hpp"

namespace hear::sim {

// One group of ranks, as the network sees it. Each rank is a member, unless hosts reduce first:
// then the first rank of each host is, and brings the total of its company.
struct Team {
  std::vector<std::uint32_t> ranks;
  std::vector<std::uint32_t> member_of;               // by place in `ranks`
  std::vector<std::vector<std::uint32_t>> companies;  // places by member; empty if not needed
  std::vector<std::uint32_t> hosts;                   // by member
  std::optional<ReductionTree> tree;

  std::uint32_t members() const { return static_cast<std::uint32_t>(hosts.size()); }
  bool within_one_host() const { return std::ranges::count(hosts, hosts[0]) == std::ssize(hosts); }
  std::uint32_t rank_of(std::uint32_t member) const {
    return ranks[companies.empty() ? member : companies[member][0]];
  }
  std::uint32_t company_size(std::uint32_t member) const {
    return companies.empty() ? 1 : static_cast<std::uint32_t>(companies[member].size());
  }
};

struct RoundPlan {
  Round round;
  Algorithm algorithm;
  std::optional<TreePlan> tree;  // one of these two
  std::optional<HostPlan> hosts;
  Coverage carried;

  // Calls visit(place, packet index) for each packet of a train that carries real bytes. The
  // train's data is those packets in turn.
  void for_each_carried(Range packets, auto visit) const {
    const PacketLayout& layout = tree->layout;
    if (!carried.touches({layout.place(packets.begin).elements.begin,
                          layout.place(packets.end - 1).elements.end})) {
      return;
    }
    for (std::uint64_t packet = packets.begin; packet < packets.end; ++packet) {
      const PacketLayout::Place place = layout.place(packet);
      if (carried.touches(place.elements)) visit(place, packet);
    }
  }
};

// One step, as one team runs it.
struct CallPlan {
  std::uint32_t index;
  std::uint32_t step;
  Team* team;
  std::uint64_t count;  // elements of the whole vector
  std::vector<RoundPlan> rounds;
};

// The algorithm of a round that the hosts reduce, when the step asks for `asked`.
Algorithm on_hosts(const Config& config, Algorithm asked, std::uint64_t bytes);
Schedule schedule_of(const Config& config, Algorithm algorithm, std::uint32_t members);

class Fabric {
 public:
  // The rounds of an allreduce call's scheme. The fabric has no calls or topology yet.
  using RoundsOf = std::function<std::vector<Round>(const Fabric& fabric, const CallPlan& call)>;
  Fabric(const Spec& spec, const RoundsOf& rounds_of);

  // Null if the rank has no part in the step, or the step does not communicate.
  const CallPlan* call_of(std::uint32_t step, std::uint32_t rank) const;
  const std::vector<CallPlan>& calls() const { return calls_; }
  const WorkStep& step_of(const CallPlan& call) const { return workload.steps[call.step]; }
  const Topology& topology() const { return *topology_; }
  // Why hosts reduce some of what was asked of the switches.
  const std::vector<std::string>& notes() const { return notes_; }

  const Config config;
  const Placement placement;
  const Workload workload;
  // Links and memory may have users that know nothing of each other, so each must be asked in the
  // order of time. Otherwise a node may book them ahead, which takes fewer events.
  bool contended;

 private:
  void add_calls(const RoundsOf& rounds_of);
  Algorithm algorithm_for(const CallPlan& call, const Round& round);
  Algorithm fall_back(const CallPlan& call, const Round& round, const Error& obstacle);
  void note(const std::string& text);
  void plan_trees();
  void plan_hosts(CallPlan& call) const;

  std::deque<Team> teams_;
  std::vector<CallPlan> calls_;
  std::vector<std::size_t> first_call_;  // by step
  std::optional<Topology> topology_;
  std::vector<std::string> notes_;
};

}  // namespace hear::sim
