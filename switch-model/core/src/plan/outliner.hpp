// Decides whether a call is flat or hierarchical, into how many slices it is cut, and by which
// method each of its phases runs. Calls that look alike share these decisions.
#pragma once

#include <map>
#include <tuple>

#include "plan/hierarchy.hpp"
#include "plan/method.hpp"

namespace hear::sim {

class Outliner {
 public:
  Outliner(const Config& config, const Workload& workload, const Placement& placement,
           const MethodChooser& chooser)
      : config_(config), workload_(workload), placement_(placement), chooser_(chooser) {}

  // A plan whose rounds have their algorithms, but no tree plans or host plans yet.
  CallPlan outline(std::uint32_t step, std::uint32_t communicator);

  // The most members whose values a host adds up before the call's main phase.
  std::uint32_t combined_on_a_host(const CallPlan& call) const;

 private:
  static constexpr std::uint32_t kFlat = 0;  // in place of a number of slices

  const Method& method_of(const CallPlan& call, std::size_t stage, const PhasePlan& phase,
                          const Method* unpadded = nullptr);
  const Method& shape(CommunicatorGroups& groups, std::uint32_t slices, CallPlan& call);
  double estimate(CommunicatorGroups& groups, std::uint32_t slices, CallPlan& call);
  std::uint32_t choose_slices(CommunicatorGroups& groups, CallPlan& call);

  const Config& config_;
  const Workload& workload_;
  const Placement& placement_;
  const MethodChooser& chooser_;
  std::map<std::uint32_t, CommunicatorGroups> groups_;  // by communicator
  // By step, and by the members, hosts and most members on a host of the communicator.
  std::map<std::array<std::uint32_t, 4>, std::uint32_t> slices_;
  // By step, action, members, count, and whether the phase is the main one and within one host.
  std::map<std::tuple<std::uint32_t, Action, std::uint32_t, std::uint64_t, bool, bool>, Method>
      methods_;
};

inline PhaseSetting setting_of(const CallPlan& call, std::size_t stage, const PhasePlan& phase) {
  return {call.step, *phase.group, phase.collective, stage == call.main_stage};
}

}  // namespace hear::sim
