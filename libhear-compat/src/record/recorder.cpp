// The time between a rank's calls, and the requests and polls that end its operations.
#include "record/recorder.hpp"

#include <algorithm>
#include <chrono>

#include "base/failure.hpp"
#include "runtime/record_hooks.hpp"
#include "runtime/requests.hpp"

namespace hear::shim::record {
namespace {

using Clock = std::chrono::steady_clock;

// What one reading of the clock adds to an interval.
Clock::duration measure_clock_cost() {
  constexpr int kReadings = 200;
  Clock::duration least = Clock::duration::max();
  for (int i = 0; i < kReadings; ++i) {
    const Clock::time_point first = Clock::now();
    least = std::min(least, Clock::now() - first);
  }
  return least;
}

struct Recorder {
  std::uint64_t net_ns(Clock::duration interval) const {
    return std::chrono::nanoseconds(std::max(interval - clock_cost, Clock::duration{})).count();
  }

  // Whatever happens to its recording, the job goes on.
  void warn() {
    const std::string warning = journal.take_warning();
    if (!warning.empty()) say("HEAR_RECORD: " + warning);
  }

  const Clock::duration clock_cost = measure_clock_cost();
  std::mutex mutex;
  Journal journal;
  int communicators = 0;
  int threads_inside = 0;
  Clock::time_point began;
  Clock::time_point idle_since;
};

Recorder& recorder() {
  static Recorder& kRecorder = *new Recorder;
  return kRecorder;
}

thread_local Call* current_call = nullptr;

// MPI_UNDEFINED for a member of another job.
std::vector<int> ranks_in_job(const Context& context) {
  const std::vector<int> in_job = members_in_group(context.private_comm, context.session->job);
  std::vector<int> ranks;
  ranks.reserve(context.transport_ranks->size());
  for (const int rank : *context.transport_ranks) ranks.push_back(in_job[rank]);
  return ranks;
}

}  // namespace

LockedJournal::LockedJournal() : lock_(recorder().mutex), journal_(recorder().journal) {}

std::string name_of(const Context& context, std::size_t bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  const Secret derived = context.secret.derive("name in a recording");
  std::string name;
  for (const std::byte byte : derived.bytes().first(bytes)) {
    name += kDigits[std::to_integer<std::size_t>(byte) / 16];
    name += kDigits[std::to_integer<std::size_t>(byte) % 16];
  }
  return name;
}

std::optional<int> number_of(Context& context) {
  constexpr std::size_t kNameBytes = 8;
  if (current_call == nullptr) return std::nullopt;
  if (const int known = context.number_in_recording.load(); known >= 0) return known;
  const std::vector<int> members = ranks_in_job(context);
  if (context.keyed_late || std::ranges::find(members, MPI_UNDEFINED) != members.end()) {
    LockedJournal()->omit("other-job");
    return std::nullopt;
  }
  const std::string line = words("communicator", name_of(context, kNameBytes),
                                 context.geometry.peers().first, rank_list(members));
  const LockedJournal journal;
  if (context.number_in_recording < 0) {
    journal->describe(line);
    context.number_in_recording = recorder().communicators++;
  }
  return context.number_in_recording.load();
}

void open_journal(const std::filesystem::path& folder, const std::string& id, int rank, int ranks) {
  const LockedJournal journal;
  journal->open(folder, id, rank, ranks);
  recorder().warn();
  on = true;
  recorder().began = recorder().idle_since = Clock::now();
}

void finish() {
  const Call call;
  const LockedJournal journal;
  journal->finish();
}

Call* Call::current() {
  return current_call;
}

void Call::enter() noexcept {
  const Clock::time_point now = Clock::now();
  entered_ = true;
  outer_ = std::exchange(current_call, this);
  if (outer_ != nullptr) return;
  Recorder& state = recorder();
  const LockedJournal journal;
  if (state.threads_inside++ == 0) {
    journal->computed(state.net_ns(now - state.idle_since), state.net_ns(now - state.began));
  } else {
    journal->omit("concurrent");
  }
}

// The file is written before the clock is read, so that writing never counts as computation.
void Call::leave() noexcept {
  note_complete(started);
  current_call = outer_;
  Recorder& state = recorder();
  const LockedJournal journal;
  journal->wait(completed);
  completed.clear();
  journal->write_if_due();
  state.warn();
  if (outer_ == nullptr && --state.threads_inside == 0) state.idle_since = Clock::now();
}

Started take_started() {
  return current_call != nullptr ? std::exchange(current_call->started, {}) : Started{};
}

void note_complete(const Started& started) {
  if (current_call == nullptr) return;
  for (const OperationId operation : {started.other, started.receive}) {
    if (operation != 0) current_call->completed.insert(operation);
  }
}

void note_outcome(const Started& started, const Outcome& outcome) {
  if (started.receive == 0) return;
  const LockedJournal journal;
  if (outcome.cancelled) {
    journal->describe("cancelled", started.receive);
  } else if (outcome.source >= 0 && outcome.tag >= 0) {  // a forged message has no tag
    journal->describe("matched", started.receive, outcome.source, outcome.tag, outcome.bytes);
  }
}

// A test of several requests may find some complete and still report none to the program, so a
// failed poll forgets the completions that it saw.
void note_poll(const void* key, bool found, Clock::duration library_time) {
  if (current_call == nullptr) return;
  const LockedJournal journal;
  if (found) return journal->poll_succeeded(key);
  current_call->completed.clear();
  journal->poll_failed(key, recorder().net_ns(library_time));
}

void note_unrecordable() {
  LockedJournal()->omit("unprotected");
}

}  // namespace hear::shim::record
