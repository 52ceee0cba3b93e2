// A scenario's own steps, which every rank takes in order, skipping those that it has no part in.
#include <map>
#include <string>

#include "program/sources.hpp"

namespace hear::sim {
namespace {

// Disjoint communicators in each job. Each runs a step by itself.
struct Grouping {
  Range communicators;
  std::uint32_t size = 0;  // 0 if the ranks are listed
  std::uint32_t stride = 1;
  std::vector<std::optional<Membership>> listed;  // by rank

  std::optional<Membership> of(std::uint32_t rank) const {
    std::optional<Membership> found =
        size > 0 ? strided_membership(rank, size, stride) : listed[rank];
    if (found) found->communicator += communicators.begin;
    return found;
  }
};

// Member i of a communicator sends to member i + offset.
struct Shift {
  std::int64_t offset = 0;
  bool wraps = false;

  std::optional<std::uint32_t> destination(std::uint32_t member, std::int64_t members) const {
    std::int64_t to = member + offset;
    if (wraps) to = (to % members + members) % members;
    if (to < 0 || to >= members) return std::nullopt;
    return static_cast<std::uint32_t>(to);
  }
  std::optional<std::uint32_t> source(std::uint32_t member, std::int64_t members) const {
    return Shift{-offset, wraps}.destination(member, members);
  }
};

// What a program needs to know of a step, beyond its WorkStep.
struct Instruction {
  const Grouping* grouping;
  Time compute_ps = 0;
  bool overlaps = false;
  Shift shift;
  std::uint32_t tag = 0;
  bool received_apart = false;  // a send that a receive step names
};

class StepList final : public Workload {
 public:
  StepList(const Spec& spec, const Config& config, const WorkloadKeys& keys);

  std::unique_ptr<Program> program(std::uint32_t rank) const override;

  std::vector<Instruction> instructions;  // by step
  std::vector<std::uint32_t> order;
  std::uint64_t repeat;

 private:
  void add_single_call();
  void add_step(const Spec& spec, const std::string& table);
  void read_data(const Spec& spec, const std::string& table, WorkStep& step) const;
  const Grouping& grouping(const std::optional<std::string>& name, const WorkStep& user);
  Grouping listed_grouping(const std::vector<std::vector<double>>& lists, const WorkStep& user);
  void pair_up(const std::string& sender_name, std::uint32_t receive);
  void require_peers(std::uint32_t step) const;

  struct GroupKeys {
    std::uint32_t size;
    std::uint32_t stride;
    std::vector<std::vector<double>> lists;
  };

  const CallConfig calls_;
  const WorkloadKeys keys_;
  const std::uint32_t jobs_;
  std::map<std::string, GroupKeys> group_keys_;
  std::map<std::optional<std::string>, Grouping> groupings_;
};

// Overlapped messages keep their order on a communicator, as collectives do.
class StepProgram final : public Program {
 public:
  StepProgram(const StepList& list, std::uint32_t rank) : list_(list), rank_(rank) {}

  std::optional<Operation> next() override {
    while (position_ < length()) {
      const std::uint32_t step = list_.order[position_++ % list_.order.size()];
      if (const auto membership = list_.instructions[step].grouping->of(rank_)) {
        return make(step, *membership);
      }
    }
    return std::nullopt;
  }

  std::pair<double, double> progress() const override {
    const double share = 1 / static_cast<double>(length());
    return {static_cast<double>(position_) * share - share, static_cast<double>(position_) * share};
  }

 private:
  std::uint64_t length() const { return list_.order.size() * list_.repeat; }

  Operation make(std::uint32_t step, Membership membership) {
    const Instruction& instruction = list_.instructions[step];
    const Action action = list_.steps[step].action;
    Operation operation{.step = step,
                        .communicator = membership.communicator,
                        .member = membership.member,
                        .tag = instruction.tag,
                        .blocks = !instruction.overlaps,
                        .compute_ps = instruction.compute_ps};
    const std::pair channel{membership.communicator, is_message(action)};
    if (is_message(action)) {
      const auto members = std::ssize(list_.communicators[membership.communicator]);
      if (action == Action::send) {
        operation.destination = instruction.shift.destination(membership.member, members);
      }
      if (!instruction.received_apart) {
        operation.source = instruction.shift.source(membership.member, members);
      }
      if (overlapped_.contains(channel)) operation.after = {overlapped_[channel]};
    }
    if (action == Action::wait) {
      for (const auto& [each, index] : overlapped_) operation.after.push_back(index);
      overlapped_.clear();
    }
    if (instruction.overlaps) overlapped_[channel] = produced_;
    ++produced_;
    return operation;
  }

  const StepList& list_;
  std::uint32_t rank_;
  std::uint64_t position_ = 0;
  std::uint64_t produced_ = 0;
  // The last overlapped collective and the last overlapped message on each communicator, since the
  // last wait.
  std::map<std::pair<std::uint32_t, bool>, std::uint64_t> overlapped_;
};

StepList::StepList(const Spec& spec, const Config& config, const WorkloadKeys& keys)
    : repeat(keys.repeat), calls_(config.calls), keys_(keys), jobs_(config.jobs) {
  for (std::size_t index = 0; index < spec.length("workload.group"); ++index) {
    const std::string table = "workload.group." + std::to_string(index);
    GroupKeys& group = group_keys_[spec.text(table + ".name")];
    group.size = spec.is_set(table + ".size") ? spec.count(table + ".size", 1, INT32_MAX) : 0;
    group.stride = spec.count(table + ".stride", 1, INT32_MAX);
    group.lists.resize(spec.is_set(table + ".ranks") ? spec.length(table + ".ranks") : 0);
    for (std::size_t list = 0; list < group.lists.size(); ++list) {
      group.lists[list] = spec.numbers(table + ".ranks." + std::to_string(list));
    }
  }
  const std::vector<double>& written_order = spec.numbers("workload.order");
  const std::size_t step_count = spec.length("workload.step");
  if (step_count == 0) {
    add_single_call();
    return;
  }
  for (std::size_t index = 0; index < step_count; ++index) {
    add_step(spec, "workload.step." + std::to_string(index));
  }
  for (const double step : written_order) {
    if (!(step >= 0 && step < static_cast<double>(step_count))) {
      refuse("workload.order: it names a step that does not exist");
    }
    order.push_back(static_cast<std::uint32_t>(step));
    steps[order.back()].passes += static_cast<double>(repeat);
  }
  if (order.empty()) refuse("workload: it has no steps");

  bool can_deadlock = false;
  for (std::uint32_t step = 0; step < step_count; ++step) {
    const std::string source = "workload.step." + std::to_string(step) + ".source";
    if (steps[step].action == Action::send) require_peers(step);
    if (!spec.is_set(source)) continue;
    pair_up(spec.text(source), step);
    can_deadlock = true;
  }
  if (!can_deadlock) return;
  if (const auto stuck = find_deadlock(*this, keys.job_ranks)) {
    steps[stuck->operation.step].refuse_because(
        "it can never finish: rank " + std::to_string(stuck->rank) +
        " waits there for ranks that are waiting themselves; send before receiving");
  }
}

std::unique_ptr<Program> StepList::program(std::uint32_t rank) const {
  return std::make_unique<StepProgram>(*this, rank);
}

void StepList::add_single_call() {
  const Request& request = calls_.request;
  WorkStep& step = steps.emplace_back(WorkStep{Action::allreduce, "", request.count, request.dtype,
                                               request.op, request.scheme, calls_.algorithm});
  instructions.push_back({&grouping(std::nullopt, step)});
  step.communicators = instructions[0].grouping->communicators;
  order = {0};
  repeat = 1;
  is_single_call = true;
}

void StepList::add_step(const Spec& spec, const std::string& table) {
  const auto text = [&](const std::string& key) { return spec.text(key); };
  const auto time = [&](const std::string& key) { return spec.time(key, kMaxTime); };
  const auto offset = [&](const std::string& key) {
    return spec.integer(key, INT32_MIN, INT32_MAX);
  };
  WorkStep step{.action = static_cast<Action>(spec.choice(table + ".kind", kActionNames)),
                .name = spec.text(table + ".name"),
                .root = static_cast<std::uint32_t>(spec.count(table + ".root", 0, INT32_MAX)),
                .passes = 0};
  if (spec.is_set(table + ".time") && spec.real(table + ".time") > static_cast<double>(kMaxTime)) {
    step.refuse_because("its time is over 13 days, the most that a run may last; check the unit");
  }
  read_data(spec, table, step);
  const Instruction& instruction = instructions.emplace_back(Instruction{
      .grouping = &grouping(spec.optional(table + ".group", text), step),
      .compute_ps = spec.optional(table + ".time", time).value_or(0),
      .overlaps = spec.flag(table + ".overlap"),
      .shift = {spec.optional(table + ".offset", offset).value_or(0), spec.flag(table + ".wrap")},
      .tag = static_cast<std::uint32_t>(steps.size())});
  step.communicators = instruction.grouping->communicators;
  for (auto id = step.communicators.begin; id < step.communicators.end; ++id) {
    if (step.root < communicators[id].size()) continue;
    step.refuse_because("its root is member " + std::to_string(step.root) + ", and a group has " +
                        std::to_string(communicators[id].size()) + ", counted from 0");
  }
  steps.push_back(std::move(step));
}

void StepList::read_data(const Spec& spec, const std::string& table, WorkStep& step) const {
  const auto count = [&](const std::string& key) { return spec.count(key); };
  const auto text = [&](const std::string& key) { return spec.text(key); };
  const auto dtype = [&](const std::string& key) { return read_dtype(spec, key); };
  const auto op = [&](const std::string& key) {
    return static_cast<Op>(spec.choice(key, kOpNames));
  };
  const auto algorithm = [&](const std::string& key) {
    return static_cast<Algorithm>(spec.choice(key, kAlgorithmNames));
  };
  step.dtype = spec.optional(table + ".dtype", dtype).value_or(calls_.request.dtype);
  step.op = spec.optional(table + ".op", op).value_or(calls_.request.op);
  const std::uint64_t width = info(step.dtype).bytes;
  const std::uint64_t elements = spec.optional(table + ".elements", count).value_or(0);
  if (elements > UINT64_MAX / 2 / width) refuse_endless_run();
  resolve_step_data({.bytes = spec.optional(table + ".size", count).value_or(elements * width),
                     .algorithm = spec.optional(table + ".algorithm", algorithm),
                     .scheme = spec.optional(table + ".scheme", text)},
                    calls_, keys_, step);
}

const Grouping& StepList::grouping(const std::optional<std::string>& name, const WorkStep& user) {
  if (groupings_.contains(name)) return groupings_[name];
  if (name && !group_keys_.contains(*name))
    user.refuse_because("there is no group \"" + *name + "\"");
  const GroupKeys group = name ? group_keys_[*name] : GroupKeys{0, 1};
  if (!group.lists.empty()) return groupings_[name] = listed_grouping(group.lists, user);

  const std::uint32_t size =
      group.size > 0 ? group.size : std::max(keys_.job_ranks / group.stride, 1U);
  if (keys_.job_ranks % (std::uint64_t{size} * group.stride) != 0) {
    user.refuse_because("groups \"" + *name + "\" of size " + std::to_string(size) +
                        " and stride " + std::to_string(group.stride) + " do not match a job of " +
                        std::to_string(keys_.job_ranks) + " ranks");
  }
  return groupings_[name] = {
             add_strided_communicators(*this, jobs_, keys_.job_ranks, size, group.stride), size,
             group.stride};
}

Grouping StepList::listed_grouping(const std::vector<std::vector<double>>& lists,
                                   const WorkStep& user) {
  Grouping grouping{{communicators.size(), communicators.size() + jobs_ * lists.size()}};
  grouping.listed.resize(std::size_t{jobs_} * keys_.job_ranks);
  for (std::uint32_t index = 0; index < grouping.communicators.size(); ++index) {
    const std::vector<double>& list = lists[index % lists.size()];
    if (list.empty()) user.refuse_because("one of its groups is empty");
    std::vector<std::uint32_t>& ranks = communicators.emplace_back();
    for (const double in_job : list) {
      const std::string named = "rank " + std::to_string(std::llround(in_job));
      if (!(in_job >= 0 && in_job < keys_.job_ranks)) {
        user.refuse_because("a group names " + named + ", and a job has " +
                            std::to_string(keys_.job_ranks));
      }
      const auto rank = static_cast<std::uint32_t>(index / lists.size() * keys_.job_ranks) +
                        static_cast<std::uint32_t>(in_job);
      if (grouping.listed[rank]) user.refuse_because("its groups name " + named + " twice");
      grouping.listed[rank] = {index, static_cast<std::uint32_t>(ranks.size())};
      ranks.push_back(rank);
    }
  }
  return grouping;
}

void StepList::require_peers(std::uint32_t step) const {
  const Shift& shift = instructions[step].shift;
  for (auto id = steps[step].communicators.begin; id < steps[step].communicators.end; ++id) {
    const std::int64_t size = std::ssize(communicators[id]);
    if (shift.offset % size != 0 && (shift.wraps || std::abs(shift.offset) < size)) continue;
    steps[step].refuse_because("an offset of " + std::to_string(shift.offset) +
                               " reaches no other rank in a group of " + std::to_string(size));
  }
}

// The nth pass through a send is received by the nth pass through the receive that names it.
void StepList::pair_up(const std::string& sender_name, std::uint32_t receive) {
  WorkStep& receiver = steps[receive];
  const auto sender = std::ranges::find(steps, sender_name, &WorkStep::name);
  if (sender == steps.end() || sender->action != Action::send) {
    receiver.refuse_because("it names no send step");
  }
  Instruction& sending = instructions[sender - steps.begin()];
  if (sending.received_apart) receiver.refuse_because("another step receives " + sender_name);
  if (sender->passes != receiver.passes) {
    receiver.refuse_because("it runs " + std::to_string(std::llround(receiver.passes)) +
                            " times, but \"" + sender_name + "\" sends " +
                            std::to_string(std::llround(sender->passes)) +
                            " times, so one of them can never finish");
  }
  const bool overlaps = instructions[receive].overlaps;
  instructions[receive] = sending;
  instructions[receive].overlaps = overlaps;
  sending.received_apart = true;
  receiver.count = sender->count;
  receiver.communicators = sender->communicators;
}

}  // namespace

std::unique_ptr<Workload> read_step_list(const Spec& spec, const Config& config,
                                         const WorkloadKeys& keys) {
  return std::make_unique<StepList>(spec, config, keys);
}

}  // namespace hear::sim
