#include "host/call.hpp"

#include "host/activities.hpp"
#include "host/host.hpp"
#include "host/phase.hpp"

namespace hear::sim {
namespace {

std::unique_ptr<CallData> data_for(const Job& job, const CallPlan& plan,
                                   const Operation& operation) {
  if (operation.buffers.given() && plan.checked.size() < plan.slicing.slice_elements()) {
    job.workload.steps[plan.step].refuse_because(
        "a caller's buffers need a collective that carries its full payload");
  }
  return plan.checked.size() > 0 ? std::make_unique<CallData>(job, plan, operation) : nullptr;
}

}  // namespace

RunningCall::RunningCall(Rank& own_rank, const Scoreboard::Entry& own_entry, const Moment& start)
    : rank(own_rank),
      entry(own_entry),
      plan(rank.host.job.planner.plan(entry.operation.step, entry.operation.communicator)),
      data(data_for(rank.host.job, plan, entry.operation)) {
  for (std::uint32_t stage = 0; stage < plan.stages.size(); ++stage) {
    if (plan.role(stage, entry.operation.member)) stages_.push_back({stage});
  }
  begin_phases(start);
}

RunningCall::~RunningCall() = default;

double RunningCall::progress() const {
  double done = 0;
  for (const StageState& state : stages_) {
    done += state.finished_slices + (state.running ? state.running->progress() : 0);
  }
  return done / static_cast<double>(stages_.size() * plan.slicing.slices);
}

void RunningCall::begin_phases(const Moment& moment) {
  std::uint32_t available = plan.slicing.slices;
  for (StageState& state : stages_) {
    if (!state.running && state.finished_slices < available) {
      state.running = std::make_unique<Phase>(*this, state.stage, state.finished_slices, moment);
    }
    available = state.finished_slices;
  }
}

void RunningCall::end_phase(std::uint32_t stage, Moment moment) {
  StageState& state = *std::ranges::find(stages_, stage, &StageState::stage);
  state.running.reset();
  if (data && &state == &stages_.back()) data->forget(state.finished_slices);
  ++state.finished_slices;
  if (stages_.back().finished_slices < plan.slicing.slices) return begin_phases(moment);
  if (data) {
    data->require_complete();
    rank.host.result_log.add_result(plan, entry.send_sequence, entry.operation.member,
                                    data->verdict(), data->digest());
  }
  rank.finish(entry, moment);
}

std::unique_ptr<Activity> start_call(Rank& rank, const Scoreboard::Entry& entry,
                                     const Moment& start) {
  return std::make_unique<RunningCall>(rank, entry, start);
}

}  // namespace hear::sim
