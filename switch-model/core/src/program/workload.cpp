#include "hear/sim/program/workload.hpp"

#include <iterator>
#include <map>
#include <numeric>
#include <sstream>

namespace hear::sim {
namespace {

// Ranks apart by spaces, and groups by semicolons. No text is one group of all ranks.
Grouping read_grouping(const std::string& text, std::uint32_t ranks, const WorkStep& user) {
  Grouping grouping{{}, std::vector<std::optional<Grouping::Seat>>(ranks)};
  std::istringstream lists(text);
  for (std::string list; std::getline(lists, list, ';');) {
    std::istringstream words(list);
    grouping.groups.emplace_back(std::istream_iterator<std::uint32_t>(words),
                                 std::istream_iterator<std::uint32_t>());
  }
  if (text.empty()) {
    grouping.groups.emplace_back(ranks);
    std::iota(grouping.groups[0].begin(), grouping.groups[0].end(), 0);
  }
  for (std::uint32_t group = 0; group < grouping.groups.size(); ++group) {
    const auto& members = grouping.groups[group];
    if (members.empty()) user.refuse_because("one of its groups is empty");
    if (members.size() != grouping.size()) {
      user.refuse_because("its groups do not match: one has " + std::to_string(grouping.size()) +
                          " ranks and another " + std::to_string(members.size()));
    }
    for (std::uint32_t index = 0; index < members.size(); ++index) {
      const std::string rank = "rank " + std::to_string(members[index]);
      if (members[index] >= ranks) {
        user.refuse_because("a group names " + rank + ", and a job has " + std::to_string(ranks));
      }
      auto& seat = grouping.seats[members[index]];
      if (seat) user.refuse_because("its groups name " + rank + " twice");
      seat = {group, index};
    }
  }
  return grouping;
}

WorkStep read_step(const Spec& spec, const std::string& prefix) {
  const bool has_own = spec.has(prefix + "algorithm");
  return {
      .action = static_cast<Action>(spec.choice(prefix + "kind", kActionNames)),
      .name = spec.text(prefix + "name", ""),
      .prefix = prefix,
      .count = spec.integer(prefix + "count", 0),
      .time_ps = spec.time(prefix + "time_ps"),
      .algorithm = static_cast<Algorithm>(
          spec.choice((has_own ? prefix : "allreduce.") + "algorithm", kAlgorithmNames)),
      .shift = {static_cast<std::int64_t>(std::clamp(spec.real(prefix + "offset", 0), -1e9, 1e9)),
                spec.flag(prefix + "wrap")},
      .overlaps = spec.flag(prefix + "overlap")};
}

// The nth pass through a send is received by the nth pass through the receive that names it.
void pair_up(Workload& workload, std::uint32_t send, std::uint32_t receive) {
  WorkStep& receiver = workload.steps[receive];
  if (send >= workload.steps.size() || workload.steps[send].action != Action::send) {
    receiver.refuse_because("it names no send step");
  }
  WorkStep& sender = workload.steps[send];
  if (sender.received_apart) receiver.refuse_because("another step receives " + sender.name);
  sender.received_apart = true;
  receiver.grouping = sender.grouping;
  receiver.count = sender.count;
  receiver.shift = sender.shift;

  std::vector<std::uint32_t> sends;
  std::vector<std::uint32_t> receives;
  for (std::uint32_t turn = 0; turn < workload.program.size(); ++turn) {
    if (workload.program[turn].step == send) sends.push_back(turn);
    if (workload.program[turn].step == receive) receives.push_back(turn);
  }
  if (sends.size() != receives.size()) {
    receiver.refuse_because("it runs " + std::to_string(receives.size()) + " times, but \"" +
                            sender.name + "\" sends " + std::to_string(sends.size()) +
                            " times, so one of them can never finish");
  }
  for (std::size_t i = 0; i < sends.size(); ++i) {
    workload.program[sends[i]].receiving_turn = receives[i];
  }
}

}  // namespace

std::optional<std::uint32_t> Shift::target(std::uint32_t member, std::uint32_t members) const {
  std::int64_t to = member + offset;
  if (wraps) to = (to % members + members) % members;
  if (to < 0 || to >= members) return std::nullopt;
  return static_cast<std::uint32_t>(to);
}

void WorkStep::refuse_because(const std::string& reason) const {
  refuse(name.empty() ? reason : "workload: step \"" + name + "\": " + reason);
}

Workload::Workload(const Spec& spec, std::uint32_t ranks)
    : is_single_call(!spec.has("workload.program")), seals(spec.flag("workload.seal")) {
  if (is_single_call) steps.push_back(read_step(spec, "allreduce."));
  for (std::string prefix; prefix = "step." + std::to_string(steps.size()) + ".",
                           !is_single_call && spec.has(prefix + "kind");) {
    steps.push_back(read_step(spec, prefix));
  }

  std::map<std::string, std::uint32_t> known;
  for (WorkStep& step : steps) {
    const std::string name = spec.text(step.prefix + "groups", "");
    const auto [entry, is_new] = known.try_emplace(name, groupings.size());
    if (is_new) {
      groupings.push_back(
          read_grouping(name.empty() ? "" : spec.text("groups." + name), ranks, step));
    }
    step.grouping = entry->second;
    const std::int64_t size = grouping(step).size();
    if (step.action == Action::send &&
        (step.shift.offset % size == 0 ||
         (!step.shift.wraps && std::abs(step.shift.offset) > size))) {
      step.refuse_because("an offset of " + std::to_string(step.shift.offset) +
                          " reaches no other rank in a group of " + std::to_string(size));
    }
  }

  std::istringstream words(spec.text("workload.program", "0"));
  for (std::uint32_t step = 0; words >> step;) {
    if (step >= steps.size()) refuse("workload.program: it names a step that does not exist");
    program.push_back({step, static_cast<std::uint32_t>(program.size())});
  }
  if (program.empty()) refuse("workload: it has no steps");
  bool can_deadlock = false;
  for (std::uint32_t step = 0; step < steps.size(); ++step) {
    if (steps[step].action != Action::receive) continue;
    pair_up(*this, spec.integer(steps[step].prefix + "source", {}, 0, UINT32_MAX), step);
    can_deadlock = true;
  }
  if (can_deadlock) require_no_deadlock(*this);
}

}  // namespace hear::sim
