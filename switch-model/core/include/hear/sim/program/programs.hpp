// The programs that one run takes from a workload: all of them, those of some replicas, or one pass
// through one step.
#pragma once

#include <unordered_map>

#include "hear/sim/program/workload.hpp"

namespace hear::sim {

class Programs {
 public:
  // If `abridged` names an only step, that collective runs at once on all the given communicators.
  Programs(const Workload& workload, const Abridgement& abridged,
           const std::vector<std::uint32_t>& communicators);

  bool runs(std::uint32_t rank) const {
    return is_one_step_ ? operations_.contains(rank) : workload_.replica_of(rank) < replicas_;
  }
  // Null if the rank does not run.
  std::unique_ptr<Program> of(std::uint32_t rank) const;

 private:
  const Workload& workload_;
  std::uint32_t replicas_;
  bool is_one_step_;
  std::unordered_map<std::uint32_t, Operation> operations_;  // by rank
};

}  // namespace hear::sim
