// What each job does: a program of steps that every rank walks, skipping those it has no part in.
// A spec without a program is a single allreduce.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hear/sim/config/config.hpp"

namespace hear::sim {

enum class Action {
  allreduce,
  compute,
  all_to_all,
  all_gather,
  reduce_scatter,
  send,
  receive,
  wait
};
inline constexpr std::array<std::string_view, 8> kActionNames{
    "allreduce",      "compute", "all-to-all", "all-gather",
    "reduce-scatter", "send",    "receive",    "wait"};

// Disjoint groups of one size, in the ranks of a job. Each runs a step by itself.
struct Grouping {
  struct Seat {
    std::uint32_t group;
    std::uint32_t index;
  };

  std::vector<std::vector<std::uint32_t>> groups;
  std::vector<std::optional<Seat>> seats;  // by rank

  std::uint32_t size() const { return static_cast<std::uint32_t>(groups[0].size()); }
};

// Member i of a group sends to member i + offset.
struct Shift {
  std::int64_t offset = 0;
  bool wraps = false;

  std::optional<std::uint32_t> target(std::uint32_t member, std::uint32_t members) const;
  std::optional<std::uint32_t> source(std::uint32_t member, std::uint32_t members) const {
    return Shift{-offset, wraps}.target(member, members);
  }
};

struct WorkStep {
  Action action;
  std::string name;
  std::string prefix;  // of its keys in the spec
  std::uint32_t grouping;
  std::uint64_t count;  // elements of an allreduce, and bytes of anything else
  Time time_ps;
  Algorithm algorithm;
  Shift shift;
  bool overlaps;
  bool received_apart = false;  // a send that a receive step names

  bool communicates() const { return action != Action::compute && action != Action::wait; }
  [[noreturn]] void refuse_because(const std::string& reason) const;
};

// One pass through a step. Its place in the program names the messages that it waits for.
struct Turn {
  std::uint32_t step;
  std::uint32_t receiving_turn;  // its own, except for a send that is received apart
};

struct Workload {
  // Refuses one that is inconsistent, naming the step.
  Workload(const Spec& spec, std::uint32_t ranks);

  const Grouping& grouping(const WorkStep& step) const { return groupings[step.grouping]; }

  bool is_single_call;
  bool seals;  // what is not an allreduce
  std::vector<Grouping> groupings;
  std::vector<WorkStep> steps;
  std::vector<Turn> program;
};

// Refuses a workload in which some rank would wait for ever.
void require_no_deadlock(const Workload& workload);

}  // namespace hear::sim
