// The ranks of a program on SMPI, and the model that runs their reductions on SimGrid's clock. All
// ranks are actors of one thread, so they share this without locks.
#pragma once

#include <smpi/smpi.h>

#include <map>
#include <memory>
#include <optional>
#include <simgrid/s4u.hpp>
#include <vector>

// This relies on s4u.hpp having been included.
#include <simgrid/kernel/Timer.hpp>

#include "outcome.hpp"
#include "platform.hpp"

namespace hear::sim::smpi {

// A reduction that has started, and where its result belongs.
struct PendingReduction {
  const char* function;
  std::shared_ptr<const LiveCall> call;
  void* destination;
  Range kept_bytes;  // the bytes of the result that this rank keeps

  bool has_finished() const { return call->finish.has_value(); }
};

// For the message about a deadlock.
struct BlockingCall {
  const char* function = nullptr;
  const char* direction = nullptr;  // "to" or "from", if it has a peer
  int peer = 0;
  int tag = 0;
};

struct RankState {
  std::map<MPI_Comm, Member> communicators;
  std::map<MPI_Request, PendingReduction> reductions;  // the nonblocking ones
  BlockingCall blocked_in;
  bool has_finalized = false;
  bool has_ended = false;

  Moment clock;                // when the rank last called into the model
  Time computed_since_ps = 0;  // its computing time since `clock`
  s4u::SemaphorePtr wakeup;
  bool is_asleep = false;
  // The end and the length of the rank's last test of an unfinished reduction.
  double test_end_s = -1;
  double test_length_s = 0;
};

class Job {
 public:
  // Builds the platform. The job lasts as long as the process.
  static void begin(const Spec& spec, const PlatformOptions& options);
  static Job& current() { return *current_; }

  // These concern the rank that calls them.
  static std::uint32_t rank() { return static_cast<std::uint32_t>(s4u::this_actor::get_pid() - 1); }
  RankState& own() { return ranks_.at(rank()); }
  std::shared_ptr<const LiveCall> start(Member member, const Signature& signature,
                                        const void* data);
  // Waits for the reduction, and writes its result into the program's buffer.
  void complete(const PendingReduction& reduction);
  // Sleeps until one of the rank's reductions finishes, but no longer than `most_s`.
  void sleep(std::optional<double> most_s = std::nullopt);
  void note_exit(int status);

  // The first exit status of a rank that was not 0.
  std::optional<int> exit_status() const { return exit_status_; }

  LiveRun run;
  OutsideTheModel outside;

 private:
  Job(const Spec& spec, const PlatformOptions& options);

  const Moment& catch_up(RankState& state);
  void set_timer();
  void run_next_instant();
  void wake(std::uint32_t sleeper);
  void count_computation(const s4u::Exec& computation);
  void end_rank(std::uint32_t ended);
  void report_deadlock();
  void report_results();

  static inline Job* current_ = nullptr;

  Platform* platform_;
  std::vector<RankState> ranks_;
  simgrid::kernel::timer::Timer* timer_ = nullptr;
  Time timer_ps_ = 0;
  Time latest_instant_ps_ = 0;
  double reducing_ps_ = 0;  // the time that all ranks together waited for reductions
  std::optional<int> exit_status_;
};

}  // namespace hear::sim::smpi
