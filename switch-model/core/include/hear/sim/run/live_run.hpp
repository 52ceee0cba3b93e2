// A run whose reductions come from a live program, one call at a time and on its own data. The
// caller keeps the clock: it starts calls, and runs each instant when its time has come.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hear/sim/run/nodes.hpp"

namespace hear::sim {

// What all members of a communicator must pass alike to a reduction.
struct Signature {
  Action action;
  std::uint64_t count;  // elements of the vector, or of each block in a reduce-scatter
  Dtype dtype;
  Op op;
  std::uint32_t root = 0;

  auto operator<=>(const Signature&) const = default;
};

// A rank's place in a communicator.
struct Member {
  std::uint32_t communicator;
  std::uint32_t number;
};

// One member's part in one reduction.
struct LiveCall {
  Bytes result;  // empty for a member that gets none
  std::optional<Moment> finish;
};

class LiveRun {
 public:
  // `on_finish(rank)` is called as a call of that rank finishes.
  LiveRun(const Spec& spec, std::function<void(std::uint32_t)> on_finish);
  ~LiveRun();

  const Model& model() const { return model_; }
  bool seals_messages() const;

  // Communicator 0 holds all ranks.
  std::uint32_t add_communicator(std::vector<std::uint32_t> ranks);
  // Once every member has freed it, and its calls have finished, its trees leave the switches.
  void free_communicator(std::uint32_t communicator);

  // Copies the data. `now` is no earlier than the last instant that ran. Refuses a call that the
  // scenario cannot run, and throws Error(Failure::value) if the members disagree on it.
  std::shared_ptr<const LiveCall> start(Member member, const Signature& signature,
                                        const std::byte* data, const Moment& now);
  void end_program(std::uint32_t rank, const Moment& now);

  bool is_idle() const { return loop_.is_idle(); }
  Time next_time() const { return loop_.next_time(); }
  void run_next_instant() { loop_.run_next_instant(); }
  Nodes& nodes() { return loop_.nodes; }

 private:
  class LiveWorkload;
  class LiveProgram;
  struct ReductionInputs;

  // The step that was planned for a signature. It is planned again when the trees' shares of the
  // switches change.
  struct PlannedStep {
    std::uint32_t step;
    std::uint64_t tree_changes;
  };
  struct CommunicatorState {
    std::vector<std::uint64_t> started_calls;  // by member
    // By sequence number; some members have yet to make these calls.
    std::map<std::uint64_t, std::shared_ptr<ReductionInputs>> incomplete_calls;
    std::map<Signature, PlannedStep> steps;
    std::uint32_t holders;  // members that have not freed it, plus members' unfinished calls
  };

  std::uint32_t step_for(std::uint32_t communicator, const Signature& signature);
  std::optional<Algorithm> try_algorithms(WorkStep step, std::uint32_t communicator);
  void submit(std::uint32_t rank, Operation operation, const Moment& now,
              std::function<void(const Moment&)> on_finish);

  std::function<void(std::uint32_t)> on_finish_;
  std::shared_ptr<LiveWorkload> workload_;
  Model model_;
  BareLoop loop_;
  std::deque<CommunicatorState> communicators_;
  std::uint32_t trials_ = 0;
};

}  // namespace hear::sim
