// Makes the plan of each call, and the fabric's topology and reduction trees that the plans need.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "hear/sim/plan/call_plan.hpp"
#include "hear/sim/plan/fabric.hpp"
#include "hear/sim/topology/placement.hpp"

namespace hear::sim {

// Aggregation memory that every switch of the network must have.
struct SwitchMemory {
  std::uint64_t reserved_bytes = 0;   // what the run needs to take the time that it does
  std::uint64_t line_rate_bytes = 0;  // what it needs so that no tree waits for a slot
};

class Planner {
 public:
  // Plans the calls that the workload's steps declare, and refuses one that cannot run. If the
  // fabric already has a topology, that is kept. `replacement`, if given, replaces the steps'
  // schemes.
  Planner(Fabric& fabric, const Workload& workload, const Placement& placement,
          std::shared_ptr<const Scheme> replacement);
  ~Planner();

  // Plans the call if it is new. Safe from any number of threads.
  const CallPlan& plan(std::uint32_t step, std::uint32_t communicator) const;
  // The declared calls, in the order of their steps. In a live workload, all the calls so far.
  const std::vector<const CallPlan*>& declared() const;
  // Gives the switches back the memory of a communicator that makes no more calls.
  void release_trees(std::uint32_t communicator) const;
  // How often the set of trees has changed. Each change alters the trees' shares of switch memory.
  std::uint64_t tree_changes() const;
  SwitchMemory switch_memory() const;
  // The estimated picoseconds that a call's main phase spends in rounds on the hosts, if those use
  // `algorithm`.
  double estimate_on_hosts(const CallPlan& call, Algorithm algorithm) const;

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace hear::sim
