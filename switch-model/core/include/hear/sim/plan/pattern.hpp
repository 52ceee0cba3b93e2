// Who sends which blocks to whom, in anything that the hosts do among themselves.
#pragma once

#include <cstdint>

#include "hear/schedule.hpp"
#include "hear/sim/program/workload.hpp"

namespace hear::sim {

// An allreduce follows its schedule. All-gather and reduce-scatter are the two halves of a ring,
// and in step i of an all-to-all each member sends to the one i + 1 places on.
class Pattern {
 public:
  Pattern(const WorkStep& step, Schedule schedule, std::uint32_t members)
      : step_(step), schedule_(schedule), members_(members) {}

  const Schedule& schedule() const { return schedule_; }
  std::uint32_t blocks() const { return is_shift() ? 1 : schedule_.blocks(); }
  std::uint32_t steps() const;
  Step step(std::uint32_t member, std::uint32_t index) const;

 private:
  bool is_shift() const { return step_.action == Action::send || step_.action == Action::receive; }

  const WorkStep& step_;
  Schedule schedule_;
  std::uint32_t members_;
};

}  // namespace hear::sim
