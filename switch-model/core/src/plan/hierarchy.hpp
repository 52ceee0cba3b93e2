// Dividing a communicator into the groups, and a call into the stages, that run its phases.
#pragma once

#include <vector>

#include "hear/sim/plan/call_plan.hpp"
#include "hear/sim/topology/placement.hpp"

namespace hear::sim {

// The groups of one communicator: all its members, those on each host, and those that cross the
// network together. Plans point into this object, so it must not move.
class CommunicatorGroups {
 public:
  CommunicatorGroups(const Config& config, const Placement& placement,
                     const std::vector<std::uint32_t>& ranks);

  // Whether the communicator spans several hosts, and has several members on one of them.
  bool has_two_levels() const { return !places_.empty(); }
  // Whether each member takes a share of its host's vector across the network. Otherwise the first
  // member on each host takes the whole vector.
  bool uses_shares() const { return uses_shares_; }
  bool fills_its_hosts() const { return whole_.fills_its_hosts; }
  std::uint32_t hosts() const { return static_cast<std::uint32_t>(by_host_.size()); }
  std::uint32_t most_on_a_host() const { return most_on_a_host_; }

  // These give a call its slicing and its stages, whose phases have no rounds yet. The blocks of a
  // reduce-scatter are padded to whole granules.
  void outline_flat(const WorkStep& step, std::uint64_t granule, CallPlan& call);
  void outline_hierarchy(const WorkStep& step, std::uint32_t slices, std::uint64_t granule,
                         CallPlan& call);

 private:
  void make_groups();
  void slice_for_shares(const WorkStep& step, std::uint32_t slices, std::uint64_t granule,
                        Slicing& slicing) const;

  Group whole_;
  std::vector<HostPlace> places_;                    // by member
  std::vector<std::vector<std::uint32_t>> by_host_;  // members, in the order of their local ranks
  std::uint32_t most_on_a_host_ = 1;
  bool uses_shares_ = false;
  // The first and last stages run at once on different slices, so each has groups of its own.
  std::vector<Group> first_inside_;
  std::vector<Group> across_;
  std::vector<Group> last_inside_;
};

}  // namespace hear::sim
