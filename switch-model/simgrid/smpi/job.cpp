#include "job.hpp"

#include <cmath>
#include <cstring>

namespace hear::sim::smpi {
namespace {

constexpr double kPsPerSecond = 1e12;
constexpr std::size_t kMostWaitsNamed = 4;

Time picoseconds(double seconds) {
  return std::llround(seconds * kPsPerSecond);
}

std::string state_of(const RankState& state) {
  if (state.has_ended) return state.has_finalized ? "had finished" : "ended without MPI_Finalize";
  const BlockingCall& call = state.blocked_in;
  std::string text = std::string("waited in ") + (call.function ? call.function : "an MPI call");
  if (call.direction == nullptr) return text;
  text += std::string(" ") + call.direction;
  text += call.peer == MPI_ANY_SOURCE ? " any rank" : " rank " + std::to_string(call.peer);
  return text + (call.tag == MPI_ANY_TAG ? "" : " with tag " + std::to_string(call.tag));
}

}  // namespace

void Job::begin(const Spec& spec, const PlatformOptions& options) {
  current_ = new Job(spec, options);
}

Job::Job(const Spec& spec, const PlatformOptions& options)
    : run(spec, [this](std::uint32_t finished) { wake(finished); }),
      platform_(new Platform(run, options)),
      ranks_(run.model().placement().ranks()) {
  for (RankState& state : ranks_) state.wakeup = s4u::Semaphore::create(0);
  s4u::Activity::on_completion_cb([this](const s4u::Activity& activity) {
    if (const auto* computation = dynamic_cast<const s4u::Exec*>(&activity))
      count_computation(*computation);
  });
  s4u::Actor::on_termination_cb([this](const s4u::Actor& actor) {
    const auto ended = static_cast<std::size_t>(actor.get_pid() - 1);
    if (ended < ranks_.size()) end_rank(static_cast<std::uint32_t>(ended));
  });
  s4u::Engine::on_time_advance_cb([](double) {
    if (s4u::Engine::get_clock() * kPsPerSecond > static_cast<double>(kMaxTime) / 2) {
      stop_program("it ran for over 6 simulated days; it may poll for what never comes",
                   std::nullopt);
    }
  });
  s4u::Actor::on_creation_cb([](const s4u::Actor& actor) {
    if (actor.get_pid() == 1) record_start();  // SimGrid has now accepted all its options
  });
  s4u::Engine::on_deadlock_cb([this] { report_deadlock(); });
  s4u::Engine::on_simulation_end_cb([this] { report_results(); });
}

// Advances a rank's clock to now. Time that the rank did not spend computing counts as time on the
// wire.
const Moment& Job::catch_up(RankState& state) {
  const Time now = std::max(picoseconds(s4u::Engine::get_clock()), latest_instant_ps_);
  const Time computed = std::exchange(state.computed_since_ps, 0);
  state.clock.advance(std::clamp<Time>(now - state.clock.time, 0, computed), Cause::compute);
  return state.clock = state.clock.until(now);
}

std::shared_ptr<const LiveCall> Job::start(Member member, const Signature& signature,
                                           const void* data) {
  try {
    auto call = run.start(member, signature, static_cast<const std::byte*>(data), catch_up(own()));
    set_timer();
    return call;
  } catch (const std::exception& failure) {
    stop_on(failure);
  }
}

void Job::complete(const PendingReduction& reduction) {
  RankState& state = own();
  const Time began = catch_up(state).time;
  state.blocked_in = {reduction.function};
  while (!reduction.has_finished()) sleep();
  state.blocked_in = {};
  state.clock = later(state.clock, reduction.call->finish.value_or(Moment()));
  reducing_ps_ += static_cast<double>(state.clock.time - began);
  if (reduction.kept_bytes.size() == 0) return;
  std::memcpy(reduction.destination, reduction.call->result.data() + reduction.kept_bytes.begin,
              reduction.kept_bytes.size());
}

// Starting the measurement anew keeps the other ranks' work out of this one's computation.
void Job::sleep(std::optional<double> most_s) {
  RankState& state = own();
  state.is_asleep = true;
  state.wakeup->acquire_timeout(most_s.value_or(-1));
  state.is_asleep = false;
  smpi_bench_begin();
}

// A release that comes after a time-out only makes a later sleep end early, and callers check why
// they woke.
void Job::wake(std::uint32_t sleeper) {
  if (std::exchange(ranks_[sleeper].is_asleep, false)) ranks_[sleeper].wakeup->release();
}

void Job::note_exit(int status) {
  constexpr int kStatusBits = 0xFF;
  if (!exit_status_ && (status & kStatusBits) != 0) exit_status_ = status & kStatusBits;
}

void Job::set_timer() {
  if (run.is_idle() || (timer_ != nullptr && timer_ps_ <= run.next_time())) return;
  if (timer_ != nullptr) timer_->remove();
  timer_ps_ = run.next_time();
  const double date_s =
      std::max(static_cast<double>(timer_ps_) / kPsPerSecond, s4u::Engine::get_clock());
  timer_ = simgrid::kernel::timer::Timer::set(date_s, [this] {
    timer_ = nullptr;
    run_next_instant();
    set_timer();
  });
}

void Job::run_next_instant() {
  try {
    latest_instant_ps_ = run.next_time();
    run.run_next_instant();
  } catch (const std::exception& failure) {
    stop_on(failure);
  }
}

void Job::count_computation(const s4u::Exec& computation) {
  const Time time = picoseconds(computation.get_finish_time() - computation.get_start_time());
  ranks_[rank_on(*computation.get_host())].computed_since_ps += time;
  outside.computing_ps += static_cast<double>(time);
  ++outside.computations;
}

void Job::end_rank(std::uint32_t ended) {
  RankState& state = ranks_[ended];
  state.has_ended = true;
  run.end_program(ended, catch_up(state));
  set_timer();
}

// Ranks in the same state are named once. Those that have ended come first, as they left the others
// waiting.
void Job::report_deadlock() {
  struct Alike {
    std::string state;
    std::uint32_t first_rank;
    std::uint32_t others = 0;
  };
  std::vector<Alike> groups;
  for (std::uint32_t number = 0; number < ranks_.size(); ++number) {
    const std::string state = state_of(ranks_[number]);
    const auto group = std::ranges::find(groups, state, &Alike::state);
    if (group != groups.end()) {
      ++group->others;
    } else {
      groups.insert(ranks_[number].has_ended ? groups.begin() : groups.end(), {state, number});
    }
  }
  std::string reason = "it deadlocked";
  for (std::size_t index = 0; index < std::min(groups.size(), kMostWaitsNamed); ++index) {
    const Alike& group = groups[index];
    reason += (index == 0 ? ": rank " : "; rank ") + std::to_string(group.first_rank);
    if (group.others > 0) reason += " and " + std::to_string(group.others) + " more";
    reason += " " + group.state;
  }
  stop_program(groups.size() > kMostWaitsNamed ? reason + "; and so on" : reason, exit_status_);
}

void Job::report_results() {
  while (!run.is_idle()) run_next_instant();
  const std::vector<Report> reports = platform_->reports_with_messages(run.nodes());
  for (const Report& report : reports) {
    if (!report.waiting.empty())
      stop_program("it ended with a reduction unfinished: " + report.waiting[0], exit_status_);
  }
  double total_ps = 0;
  for (const RankState& state : ranks_) total_ps += static_cast<double>(state.clock.time);
  outside.messaging_ps = std::max(total_ps - outside.computing_ps - reducing_ps_, 0.0);
  outside.messages = platform_->messages();
  record_results(run.model(), reports, outside);
}

}  // namespace hear::sim::smpi
