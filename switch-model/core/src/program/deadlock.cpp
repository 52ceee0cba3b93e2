// Runs a workload without time. A rank's communication keeps the program's order even where it
// overlaps computation, so overlap makes no difference here.
#include <deque>
#include <map>

#include "hear/sim/program/workload.hpp"

namespace hear::sim {
namespace {

class Rehearsal {
 public:
  explicit Rehearsal(const Workload& workload)
      : workload_(workload),
        turns_(workload.groupings[0].seats.size()),
        known_present_(turns_.size()),
        waiting_for_(turns_.size()),
        sending_turn_(workload.program.size()) {
    for (std::uint32_t turn = 0; turn < sending_turn_.size(); ++turn) sending_turn_[turn] = turn;
    for (std::uint32_t turn = 0; turn < sending_turn_.size(); ++turn) {
      const std::uint32_t receiving = workload.program[turn].receiving_turn;
      if (receiving != turn) sending_turn_[receiving] = turn;
    }
  }

  void run() {
    for (std::uint32_t rank = 0; rank < turns_.size(); ++rank) runnable_.push_back(rank);
    for (; !runnable_.empty(); runnable_.pop_front()) walk(runnable_.front());
    const auto stuck = std::ranges::min_element(turns_);
    if (*stuck == workload_.program.size()) return;
    workload_.steps[workload_.program[*stuck].step].refuse_because(
        "it can never finish: rank " + std::to_string(stuck - turns_.begin()) +
        " waits there for ranks that are waiting themselves; send before receiving");
  }

 private:
  void walk(std::uint32_t rank) {
    while (turns_[rank] < workload_.program.size() && may_pass(rank)) {
      ++turns_[rank];
      known_present_[rank] = 0;
    }
    auto& waiting = waiting_for_[rank];
    while (!waiting.empty() && waiting.begin()->first <= turns_[rank]) {
      runnable_.push_back(waiting.extract(waiting.begin()).mapped());
    }
  }

  bool may_pass(std::uint32_t rank) {
    const std::uint32_t turn = turns_[rank];
    const WorkStep& step = workload_.steps[workload_.program[turn].step];
    const Grouping& grouping = workload_.grouping(step);
    const auto& seat = grouping.seats[rank];
    if (!seat || !step.communicates() || step.received_apart) return true;
    const auto& group = grouping.groups[seat->group];
    const auto has_reached = [&](std::uint32_t other) {
      if (turns_[other] >= sending_turn_[turn]) return true;
      waiting_for_[other].emplace(sending_turn_[turn], rank);
      return false;
    };
    if (step.action == Action::send || step.action == Action::receive) {
      const auto source = step.shift.source(seat->index, grouping.size());
      return !source || has_reached(group[*source]);
    }
    // Once one member has got past a collective, all have reached it.
    for (auto& next = known_present_[rank]; next < group.size(); ++next) {
      if (turns_[group[next]] > turn) break;
      if (!has_reached(group[next])) return false;
    }
    return true;
  }

  const Workload& workload_;
  std::vector<std::uint32_t> turns_;  // by rank, as are the next two
  std::vector<std::uint32_t> known_present_;
  std::vector<std::multimap<std::uint32_t, std::uint32_t>> waiting_for_;  // turn, and who waits
  std::vector<std::uint32_t> sending_turn_;
  std::deque<std::uint32_t> runnable_;
};

}  // namespace

void require_no_deadlock(const Workload& workload) {
  Rehearsal(workload).run();
}

}  // namespace hear::sim
