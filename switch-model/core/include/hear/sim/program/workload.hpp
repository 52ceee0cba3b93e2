// What the ranks do. A workload gives each rank a program, which produces its operations on demand.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hear/schedule.hpp"
#include "hear/sim/config/config.hpp"

namespace hear::sim {

// `scatter` and `gather` occur only inside hierarchical collectives, so they have no names.
enum class Action {
  allreduce,
  compute,
  all_to_all,
  all_gather,
  reduce_scatter,
  reduce,
  broadcast,
  send,
  receive,
  wait,
  scatter,
  gather
};
inline constexpr std::array<std::string_view, 10> kActionNames{
    "allreduce", "compute",   "all-to-all", "all-gather", "reduce-scatter",
    "reduce",    "broadcast", "send",       "receive",    "wait"};

constexpr bool communicates(Action action) {
  return action != Action::compute && action != Action::wait;
}
constexpr bool is_message(Action action) {
  return action == Action::send || action == Action::receive;
}
constexpr bool reduces(Action action) {
  return action == Action::allreduce || action == Action::reduce ||
         action == Action::reduce_scatter;
}
// Whether the action's vector has one block for each member.
constexpr bool has_blocks(Action action) {
  return action == Action::all_gather || action == Action::reduce_scatter ||
         action == Action::scatter || action == Action::gather;
}

// A step: the action, size, type, scheme and algorithm that some operations share. Results add up
// the time of those operations under the step's name.
struct WorkStep {
  Action action;
  std::string name;
  std::uint64_t count = 0;  // elements of the vector or message, or of each block if it has blocks
  Dtype dtype = Dtype::uint8;
  Op op = Op::bxor;
  std::string scheme = "plain";
  Algorithm algorithm = Algorithm::hosts;
  std::uint32_t root = 0;

  // The communicators on which the step is known to run. These calls are validated, and get their
  // reduction trees, before the run. Any other call is planned when a rank first makes it.
  Range communicators{0, 0};
  double passes = 1;  // how often the step runs on each of those communicators
  // The algorithm that trials chose for `best`, in a step that was added during the run.
  std::optional<Algorithm> fastest_on_hosts;

  [[noreturn]] void refuse_because(const std::string& reason) const;
};

// A caller's data for a collective, laid out as in MPI. It takes the place of generated values, and
// needs the full payload.
struct Buffers {
  const std::byte* send = nullptr;
  std::byte* receive = nullptr;
  // Every member's send buffer, against which the result is checked. Without them it is not.
  const std::byte* const* sent_by_member = nullptr;

  bool given() const { return send != nullptr || receive != nullptr; }
};

// Collectives match by communicator and sequence number, and run in their order on each
// communicator. Messages match by communicator, source and tag, and in their order.
struct Operation {
  std::uint32_t step;
  std::uint32_t communicator = 0;
  std::uint32_t member = 0;  // the rank's own number in the communicator
  std::uint32_t tag = 0;
  // The peers, as members of the communicator. A message may have both, as in MPI_Sendrecv.
  std::optional<std::uint32_t> destination;
  std::optional<std::uint32_t> source;
  bool blocks = true;  // the program goes on only once this has finished
  Time compute_ps = 0;
  std::vector<std::uint64_t> after;  // earlier operations that must finish first, counted from 0
  Buffers buffers;
  // Operations with the same processor, other than 0, run one at a time. The earliest in the
  // program that is ready goes next.
  std::uint32_t processor = 0;
};

class Program {
 public:
  virtual ~Program() = default;
  virtual std::optional<Operation> next() = 0;
  // The fractions of the program that lie before the operation that `next` returned last, and up to
  // that operation's end.
  virtual std::pair<double, double> progress() const = 0;

  // Whether more operations may come although `next` returned none.
  virtual bool is_running() const { return false; }
  // When the program reached the operation that `next` returned last.
  virtual std::optional<Moment> clock() const { return std::nullopt; }
  // The program is to call `proceed` whenever it has more operations.
  virtual void on_more(const std::function<void()>& /*proceed*/) {}
  virtual void note_finish(std::uint64_t /*operation_index*/, const Moment& /*moment*/) {}
};

class Workload {
 public:
  virtual ~Workload() = default;

  virtual std::unique_ptr<Program> program(std::uint32_t rank) const = 0;
  virtual std::uint32_t replica_of(std::uint32_t /*rank*/) const { return 0; }

  // A program may add steps and communicators during a run, if that run has one thread.
  std::deque<WorkStep> steps;
  std::deque<std::vector<std::uint32_t>> communicators;  // the rank of each member
  bool is_single_call = false;
  // A real MPI program adds the steps as it makes its calls. A communicator gets its reduction
  // trees when it first needs them.
  bool is_live = false;
  std::uint32_t replicas = 0;  // parts of a job whose programs are alike; 0 if it has none
};

// The spec's trace, its transformer or its steps, or else its single allreduce.
std::unique_ptr<Workload> read_workload(const Spec& spec, const Config& config);

}  // namespace hear::sim
