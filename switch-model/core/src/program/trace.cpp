// Recorded programs, which may differ from rank to rank. Several ranks can share one program,
// because a program names only channels. Each rank says which communicator and partner a channel
// stands for.
//
// Under `workload.trace`, columns of numbers are text, with spaces between the numbers:
//   type.N          name, kind, dtype, op, and a scheme or null
//   calls           for each: its type, the bytes that a rank brings, and its root
//   communicator.N  the rank of each member
//   program.N       for each operation: `call`, `channel` (or a computation's processor), `value`
//                   (a computation's time or a message's tag), `blocks`, and `waits`: how many
//                   entries of `after` belong to it
//   rank.N          its program, and for each channel: communicator, own member, partner
#include <charconv>
#include <map>
#include <string>

#include "program/sources.hpp"

namespace hear::sim {
namespace {

constexpr std::uint64_t kMostProcessors = 8;  // of a rank

using Column = std::vector<std::uint64_t>;

Column read_column(const Spec& spec, const std::string& key) {
  const std::string text = spec.text(key);
  const char* const end = text.data() + text.size();
  Column column;
  for (const char* next = text.data(); next != end;) {
    const auto [stop, error] = std::from_chars(next, end, column.emplace_back());
    if (error != std::errc()) refuse(key + ": expected whole numbers with spaces between them");
    next = stop == end ? end : stop + 1;
  }
  return column;
}

void require_consistent(bool holds, const std::string& key) {
  if (!holds) refuse(key + ": it does not fit the rest of the trace");
}

struct CallType {
  WorkStep step;
  std::optional<std::string> scheme;
};

struct Call {
  std::uint32_t type;
  std::uint64_t bytes;
  std::uint32_t root;
};

using CallCounts = std::map<std::uint32_t, double>;  // how often each call is made

struct Recording {
  Column calls;
  Column channels;
  Column values;
  Column blocks;
  Column waits;
  Column after;
  Column unawaited;  // operations that nothing waits for
  std::map<std::uint64_t, CallCounts> counts_by_channel;
  CallCounts local_counts;  // the counts of computations and waits
};

struct Channel {
  std::uint32_t communicator;
  std::uint32_t member;
  std::uint32_t partner;
};

struct RecordedRank {
  const Recording* recording;
  std::vector<Channel> channels;
};

// Communicators of one size on which the same calls are made. They share their steps.
struct CommunicatorClass {
  std::vector<std::uint32_t> recorded;  // their numbers in the spec
  std::map<std::uint32_t, std::uint32_t> step_of_call;
};

// Where a communicator of the spec is in the workload.
struct Place {
  const CommunicatorClass* alike;
  std::uint32_t in_first_job;  // its number in the workload
};

class Trace final : public Workload {
 public:
  Trace(const Spec& spec, const Config& config, const WorkloadKeys& keys);

  std::unique_ptr<Program> program(std::uint32_t rank) const override;

  const WorkloadKeys keys;
  std::vector<CallType> types;
  std::vector<Call> calls;
  std::vector<RecordedRank> ranks;                     // of one job
  std::vector<Place> places;                           // by communicator of the spec
  std::map<std::uint32_t, std::uint32_t> local_steps;  // by call
  std::uint32_t end_of_iteration = 0;  // the step of the wait that ends each iteration

 private:
  void read_calls(const Spec& spec);
  void read_recording(const Spec& spec, const std::string& table);
  void read_rank(const Spec& spec, const std::string& key);
  std::vector<CallCounts> count_calls() const;
  void add_communicators(const Config& config);
  std::uint32_t add_step(const Config& config, std::uint32_t number, Range on);
  void require_no_deadlock() const;

  std::vector<Column> members_;  // by communicator of the spec
  std::deque<Recording> recordings_;
  std::map<std::pair<std::size_t, Column>, CommunicatorClass> classes_;  // by size and calls
};

// An iteration begins when the whole of the one before has finished.
class TraceProgram final : public Program {
 public:
  TraceProgram(const Trace& trace, std::uint32_t rank)
      : trace_(trace),
        rank_(trace.ranks[rank % trace.keys.job_ranks]),
        recording_(*rank_.recording),
        job_(rank / trace.keys.job_ranks),
        period_(recording_.calls.size() + 1) {}

  std::optional<Operation> next() override {
    if (produced_ + 1 == period_ * trace_.keys.repeat) return std::nullopt;
    const std::uint64_t index = produced_ % period_;
    const std::uint64_t first = produced_++ - index;
    Operation operation = index + 1 < period_ ? recorded(index) : end_iteration();
    for (std::uint64_t& earlier : operation.after) earlier += first;
    return operation;
  }

  std::pair<double, double> progress() const override {
    const double share = 1 / static_cast<double>(period_ * trace_.keys.repeat);
    return {static_cast<double>(produced_) * share - share, static_cast<double>(produced_) * share};
  }

 private:
  Operation end_iteration() {
    next_after_ = 0;
    return {.step = trace_.end_of_iteration, .after = recording_.unawaited};
  }

  Operation recorded(std::uint64_t index) {
    const auto call = static_cast<std::uint32_t>(recording_.calls[index]);
    const Action action = trace_.types[trace_.calls[call].type].step.action;
    const auto after = std::span(recording_.after).subspan(next_after_, recording_.waits[index]);
    next_after_ += after.size();
    Operation operation{.blocks = recording_.blocks[index] != 0,
                        .after = {after.begin(), after.end()}};
    if (!communicates(action)) {
      operation.step = trace_.local_steps.at(call);
      operation.compute_ps = static_cast<Time>(recording_.values[index]);
      operation.processor = static_cast<std::uint32_t>(recording_.channels[index]);
      return operation;
    }
    const Channel& channel = rank_.channels[recording_.channels[index]];
    const Place& place = trace_.places[channel.communicator];
    operation.step = place.alike->step_of_call.at(call);
    operation.communicator = place.in_first_job + job_ * place.alike->recorded.size();
    operation.member = channel.member;
    operation.tag = static_cast<std::uint32_t>(recording_.values[index]);
    if (action == Action::send) operation.destination = channel.partner;
    if (action == Action::receive) operation.source = channel.partner;
    return operation;
  }

  const Trace& trace_;
  const RecordedRank& rank_;
  const Recording& recording_;
  std::uint32_t job_;
  std::uint64_t period_;
  std::uint64_t produced_ = 0;
  std::size_t next_after_ = 0;
};

Trace::Trace(const Spec& spec, const Config& config, const WorkloadKeys& own_keys)
    : keys(own_keys) {
  const auto for_each_of = [&](const std::string& list, auto read) {
    const std::size_t length = spec.length(list);
    for (std::size_t index = 0; index < length; ++index) read(list + "." + std::to_string(index));
  };
  read_calls(spec);
  for_each_of("workload.trace.communicator", [&](const std::string& key) {
    const Column& members = members_.emplace_back(read_column(spec, key));
    require_consistent(!members.empty() && std::ranges::max(members) < keys.job_ranks, key);
  });
  for_each_of("workload.trace.program", [&](const std::string& key) { read_recording(spec, key); });
  for_each_of("workload.trace.rank", [&](const std::string& key) { read_rank(spec, key); });
  if (ranks.size() != keys.job_ranks) {
    refuse("workload.trace: it has " + std::to_string(ranks.size()) + " ranks, and a job has " +
           std::to_string(keys.job_ranks));
  }
  for (const Recording& recording : recordings_) {
    for (const auto& [call, count] : recording.local_counts) {
      if (!local_steps.contains(call)) local_steps[call] = add_step(config, call, {0, 0});
      double& passes = steps[local_steps[call]].passes;
      passes = std::max(passes, count * static_cast<double>(keys.repeat));
    }
  }
  add_communicators(config);
  end_of_iteration = steps.size();
  steps.push_back({.action = Action::wait, .name = "end of iteration", .passes = 0});
  require_no_deadlock();
}

std::unique_ptr<Program> Trace::program(std::uint32_t rank) const {
  return std::make_unique<TraceProgram>(*this, rank);
}

void Trace::read_calls(const Spec& spec) {
  const auto text = [&](const std::string& key) { return spec.text(key); };
  for (std::size_t index = 0; index < spec.length("workload.trace.type"); ++index) {
    const std::string table = "workload.trace.type." + std::to_string(index);
    types.push_back({{.action = static_cast<Action>(spec.choice(table + ".kind", kActionNames)),
                      .name = spec.text(table + ".name"),
                      .dtype = read_dtype(spec, table + ".dtype"),
                      .op = static_cast<Op>(spec.choice(table + ".op", kOpNames)),
                      .passes = 0},
                     spec.optional(table + ".scheme", text)});
  }
  const std::string key = "workload.trace.calls";
  const Column numbers = read_column(spec, key);
  require_consistent(numbers.size() % 3 == 0, key);
  for (std::size_t first = 0; first < numbers.size(); first += 3) {
    require_consistent(numbers[first] < types.size() && numbers[first + 2] < keys.job_ranks, key);
    calls.push_back({static_cast<std::uint32_t>(numbers[first]), numbers[first + 1],
                     static_cast<std::uint32_t>(numbers[first + 2])});
  }
}

void Trace::read_recording(const Spec& spec, const std::string& table) {
  Recording& recording = recordings_.emplace_back(
      Recording{read_column(spec, table + ".call"), read_column(spec, table + ".channel"),
                read_column(spec, table + ".value"), read_column(spec, table + ".blocks"),
                read_column(spec, table + ".waits"), read_column(spec, table + ".after")});
  const std::size_t length = recording.calls.size();
  require_consistent(recording.channels.size() == length && recording.values.size() == length &&
                         recording.blocks.size() == length && recording.waits.size() == length,
                     table);
  std::vector<bool> is_awaited(length);
  std::span<const std::uint64_t> after = recording.after;
  for (std::size_t index = 0; index < length; ++index) {
    require_consistent(
        recording.calls[index] < calls.size() && recording.waits[index] <= after.size(), table);
    if (recording.values[index] > std::uint64_t{kMaxTime}) refuse_endless_run();
    for (const std::uint64_t earlier : after.first(recording.waits[index])) {
      require_consistent(earlier < index, table);
      is_awaited[earlier] = true;
    }
    after = after.subspan(recording.waits[index]);
    const auto call = static_cast<std::uint32_t>(recording.calls[index]);
    const std::uint64_t channel = recording.channels[index];
    if (communicates(types[calls[call].type].step.action)) {
      ++recording.counts_by_channel[channel][call];
    } else {
      require_consistent(channel <= kMostProcessors, table);
      ++recording.local_counts[call];
    }
  }
  for (std::size_t index = 0; index < length; ++index) {
    if (!is_awaited[index] && recording.blocks[index] == 0) recording.unawaited.push_back(index);
  }
}

void Trace::read_rank(const Spec& spec, const std::string& key) {
  const Column numbers = read_column(spec, key);
  require_consistent(numbers.size() % 3 == 1 && numbers[0] < recordings_.size(), key);
  RecordedRank rank{&recordings_[numbers[0]]};
  for (std::size_t first = 1; first < numbers.size(); first += 3) {
    require_consistent(numbers[first] < members_.size(), key);
    const Column& members = members_[numbers[first]];
    require_consistent(std::max(numbers[first + 1], numbers[first + 2]) < members.size() &&
                           members[numbers[first + 1]] == ranks.size(),
                       key);
    rank.channels.push_back({static_cast<std::uint32_t>(numbers[first]),
                             static_cast<std::uint32_t>(numbers[first + 1]),
                             static_cast<std::uint32_t>(numbers[first + 2])});
  }
  const auto& used = rank.recording->counts_by_channel;
  require_consistent(used.empty() || used.rbegin()->first < rank.channels.size(), key);
  ranks.push_back(std::move(rank));
}

// For each communicator of the spec, how often all its members together make each call.
std::vector<CallCounts> Trace::count_calls() const {
  std::vector<std::map<const CallCounts*, double>> users(members_.size());
  for (const RecordedRank& rank : ranks) {
    for (const auto& [channel, counts] : rank.recording->counts_by_channel)
      ++users[rank.channels[channel].communicator][&counts];
  }
  std::vector<CallCounts> totals(members_.size());
  for (std::size_t id = 0; id < members_.size(); ++id) {
    for (const auto& [counts, members] : users[id]) {
      for (const auto& [call, count] : *counts) totals[id][call] += count * members;
    }
  }
  return totals;
}

// The communicators of a step must have consecutive numbers, so they are numbered class by class.
void Trace::add_communicators(const Config& config) {
  const std::vector<CallCounts> totals = count_calls();
  for (std::uint32_t id = 0; id < members_.size(); ++id) {
    Column made;
    for (const auto& [call, count] : totals[id]) made.push_back(call);
    classes_[{members_[id].size(), made}].recorded.push_back(id);
  }
  places.resize(members_.size());
  for (auto& [key, alike] : classes_) {
    const std::size_t first = communicators.size();
    for (std::uint32_t job = 0; job < config.jobs; ++job) {
      for (const std::uint32_t id : alike.recorded) {
        if (job == 0) places[id] = {&alike, static_cast<std::uint32_t>(communicators.size())};
        std::vector<std::uint32_t>& own = communicators.emplace_back();
        for (const std::uint64_t rank : members_[id])
          own.push_back(job * keys.job_ranks + static_cast<std::uint32_t>(rank));
      }
    }
    const auto& [size, made] = key;
    const double share =
        static_cast<double>(keys.repeat) / static_cast<double>(size * alike.recorded.size());
    for (const std::uint32_t call : made) {
      alike.step_of_call[call] = add_step(config, call, {first, communicators.size()});
      for (const std::uint32_t id : alike.recorded)
        steps.back().passes += totals[id].at(call) * share;
    }
  }
}

// Sizes are rounded up to whole elements, and those of a reduce-scatter to equal blocks. A
// collective of one member moves nothing.
std::uint32_t Trace::add_step(const Config& config, std::uint32_t number, Range on) {
  const Call& call = calls[number];
  WorkStep& step = steps.emplace_back(types[call.type].step);
  step.communicators = on;
  step.root = call.root;
  if (!communicates(step.action)) return steps.size() - 1;
  const std::size_t members = communicators[on.begin].size();
  require_consistent(call.root < members && call.bytes <= INT64_MAX, "workload.trace.calls");
  const std::uint64_t width = reduces(step.action) ? info(step.dtype).bytes : 1;
  const std::uint64_t blocks = step.action == Action::reduce_scatter ? members : 1;
  const std::uint64_t bytes = members > 1 || is_message(step.action) ? call.bytes : 0;
  resolve_step_data({.bytes = ceil_div(bytes, width * blocks) * width}, config.calls, keys, step);
  if (types[call.type].scheme && step.scheme == config.calls.request.scheme)
    step.scheme = *types[call.type].scheme;
  return steps.size() - 1;
}

void Trace::require_no_deadlock() const {
  const std::optional<Deadlock> stuck = find_deadlock(*this, keys.job_ranks);
  if (!stuck) return;
  const Operation& operation = stuck->operation;
  std::string what = steps[operation.step].name;
  if (operation.source) {
    what += " from rank " +
            std::to_string(communicators[operation.communicator][*operation.source]) +
            " with tag " + std::to_string(operation.tag);
  }
  refuse("workload.trace: the programs can never finish: rank " + std::to_string(stuck->rank) +
         " waits in its operation " + std::to_string(stuck->index + 1) + " (" + what +
         ") for ranks that are waiting themselves");
}

}  // namespace

std::unique_ptr<Workload> read_trace(const Spec& spec, const Config& config,
                                     const WorkloadKeys& keys) {
  return std::make_unique<Trace>(spec, config, keys);
}

}  // namespace hear::sim
