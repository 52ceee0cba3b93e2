// Collects the results of a host's ranks: their checks, their time in each step, and a timeline.
#pragma once

#include <cstdint>

#include "hear/sim/host/host_node.hpp"

namespace hear::sim {

class ResultLog {
 public:
  explicit ResultLog(const Job& job);

  // `digest` is the hash of what the member received in one collective.
  void add_result(const CallPlan& call, std::uint32_t sequence, std::uint32_t member,
                  const Verdict& verdict, std::uint64_t digest);
  void add_step_time(std::uint32_t step, Time time);
  bool traces(std::uint32_t rank) const;
  void add_span(const Span& span);
  void add_finish(const Moment& moment) { results_.finish = later(results_.finish, moment); }

  const Results& results() const { return results_; }

 private:
  const Job& job_;
  Results results_;
};

}  // namespace hear::sim
