// What a host reports of its ranks: their verdicts, their time in each step, and a timeline.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "check/checker.hpp"
#include "hear/sim/node/record.hpp"

namespace hear::sim {

// The rows of a rank's timeline.
enum class Track { compute, call, encrypt, wire, decrypt };

class Ledger {
 public:
  explicit Ledger(const Fabric& fabric);

  void add_result(const CallPlan& call, std::uint32_t turn, std::uint32_t member,
                  const Verdict& verdict, std::uint64_t digest);
  void add_step_time(std::uint32_t step, Time time) { step_ps_[step] += static_cast<double>(time); }
  void add_span(std::uint32_t rank, Track track, std::uint32_t step, Time begin, Time end);
  void add_finish(const Moment& moment) { finish_ = later(finish_, moment); }

  Record write_to(Record record) const;

 private:
  const Fabric& fabric_;
  Verdict verdict_;
  std::uint64_t digest_ = 0;
  std::uint64_t lead_digest_ = 0;
  std::uint64_t imbalance_ = 0;
  Moment finish_;
  std::vector<double> step_ps_;
  std::string spans_;
  std::uint32_t span_count_ = 0;
};

}  // namespace hear::sim
