// One member's part in one call. Each stage takes the slices one after another, and a slice goes on
// to the next stage as soon as both are free.
#pragma once

#include <memory>
#include <vector>

#include "host/call_data.hpp"
#include "host/rank.hpp"

namespace hear::sim {

class RunningCall final : public Activity {
 public:
  RunningCall(Rank& own_rank, const Scoreboard::Entry& own_entry, const Moment& start);
  ~RunningCall() override;

  double progress() const override;
  // Destroys the stage's phase, and perhaps the call. `moment` is now.
  void end_phase(std::uint32_t stage, Moment moment);

  Rank& rank;
  const Scoreboard::Entry& entry;
  const CallPlan& plan;
  const std::unique_ptr<CallData> data;  // null if only sizes travel

 private:
  struct StageState {
    std::uint32_t stage;
    std::uint32_t finished_slices = 0;
    std::unique_ptr<Phase> running;
  };

  void begin_phases(const Moment& moment);

  std::vector<StageState> stages_;  // the stages that the member has a part in
};

}  // namespace hear::sim
