// Closed forms for the time of one phase on an idle network, good enough to choose between schemes,
// algorithms and hierarchies before a run. All are in picoseconds.
#pragma once

#include "hear/sim/plan/call_plan.hpp"
#include "hear/sim/topology/placement.hpp"

namespace hear::sim {

// The ports at which a group joins a reduction tree.
std::vector<Address> tree_members(const Config& config, const Placement& placement,
                                  const Group& group);

// One round of a phase, and where it runs. `topology` has all its paths.
struct RoundSetting {
  const Config& config;
  const Topology& topology;
  const Placement& placement;
  const Group& group;
  const Collective& collective;
  const Protection& protection;
  std::size_t round;
};

// The time of one round. Under `inc`, the switches must have the round's ALUs, and the time is
// infinite if a switch lacks the memory.
double estimate_round(const RoundSetting& setting, Algorithm algorithm);

}  // namespace hear::sim
