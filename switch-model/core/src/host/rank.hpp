// One rank on its way through the program.
//
// It has two clocks. Its communication runs one step at a time, in the program's order; its own
// thread waits for each such step, unless the step overlaps.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "host/exchange.hpp"
#include "host/ledger.hpp"

namespace hear::sim {

class Rank {
 public:
  Rank(Machine& machine, Ledger& ledger, std::uint32_t rank)
      : machine_(machine), fabric_(machine.model.fabric()), ledger_(ledger), rank_(rank) {}

  bool finished() const { return turn_ == fabric_.workload.program.size(); }
  double progress() const;

  void proceed();
  void proceed_at(Time time);
  void receive(const Ready& arrival, Train train);
  void sent(const Train::Header& header, const Ready& left);

 private:
  enum class Phase { choosing, starting, gathering, exchanging, ending, following };

  const WorkStep& step() const {
    return fabric_.workload.steps[fabric_.workload.program[turn_].step];
  }
  bool is_current(const Train::Header& header) const;
  bool waits_for_engine();
  // Each is true if the rank can go straight on.
  bool choose();
  bool start();
  bool gather();
  bool exchange();
  bool end();
  void begin_rounds();
  void end_rounds(const Moment& finish);
  Moment with_company(const Moment& from, double rate_per_rank);
  void end_call(const Moment& finish);
  void next_turn();
  void trace(Track track, Time begin, Time end);

  Machine& machine_;
  const Fabric& fabric_;
  Ledger& ledger_;
  std::uint32_t rank_;
  std::uint32_t turn_ = 0;
  Moment thread_;
  Moment lane_;  // when the current call began, or the last call ended

  Phase phase_ = Phase::choosing;
  bool proceeding_ = false;
  std::set<Time> awaited_;
  const CallPlan* call_ = nullptr;
  std::uint32_t member_ = 0;
  Time call_start_ = 0;
  std::optional<std::pair<Time, Time>> on_wire_;
  std::unique_ptr<RankData> data_;
  Cores cores_;
  std::vector<Handover> handovers_;                   // after each round but the last
  std::vector<std::unique_ptr<Exchange>> exchanges_;  // by round; all run at once
  // From ranks that are ahead, by turn.
  std::multimap<std::uint32_t, std::pair<Ready, Train>> early_;
};

}  // namespace hear::sim
