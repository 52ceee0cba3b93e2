#include "record/journal.hpp"

#include <algorithm>
#include <utility>

namespace hear::shim::record {
namespace {

// The simulator replays 8 million steps, and each operation can become four.
constexpr std::uint64_t kMostOperationsOfJob = 2'000'000;
constexpr std::uint64_t kLeastShare = 1'000;
constexpr std::uint64_t kClockStepNs = 1'000'000;
constexpr std::size_t kMostPollKeys = 256;

}  // namespace

void Journal::open(const std::filesystem::path& folder, const std::string& id, int rank,
                   int ranks) {
  file_.open(folder, id, rank, ranks);
  is_first_rank_ = rank == 0;
  room_ = std::max(kMostOperationsOfJob / ranks, kLeastShare) - 1;  // less the last computation
}

void Journal::computed(std::uint64_t time_ns, std::uint64_t clock_ns) {
  if (is_full_) return;
  gap_ns_ += time_ns;
  clock_ns_ = clock_ns;
}

OperationId Journal::start_collective(std::string_view line, std::uint64_t messages) {
  if (!admit(std::max<std::uint64_t>(messages, 1))) return 0;
  polled_.clear();
  file_.add(line);
  return ++operations_;
}

void Journal::wait(const std::set<OperationId>& operations) {
  if (operations.empty() || is_full_) return;
  is_awaited_.resize(operations_ + 1);
  std::string numbers;
  for (const OperationId operation : operations) {
    if (!is_awaited_[operation]) append(numbers, operation);
    is_awaited_[operation] = true;
  }
  if (numbers.empty()) return;
  write_time();
  file_.add("wait" + numbers);
}

void Journal::probe(int communicator, int source, int tag, std::uint64_t bytes) {
  if (admit(1)) file_.add("probe", communicator, source, tag, bytes);
}

void Journal::poll_failed(PollKey key, std::uint64_t library_ns) {
  if (is_full_) return;
  if (polls_.count == 0) write_time();
  ++polls_.count;
  polls_.between_ns += std::exchange(gap_ns_, 0);
  polls_.library_ns += library_ns;
  if (polled_.size() > kMostPollKeys) polled_.clear();
  polled_[key].failing = true;
  has_failed_since_finding_ = true;
}

void Journal::poll_succeeded(PollKey key) {
  const auto found = polled_.find(key);
  if (found == polled_.end() || !std::exchange(found->second.failing, false)) return;
  has_failed_since_finding_ = false;
  write_polls(/*awaited=*/!found->second.between_work);
}

void Journal::finish() {
  write_time();
  file_.add("clock", clock_ns_);
  for (const auto& [what, count] : omitted_) file_.add("omitted", what, count);
  file_.finish();
  if (is_full_ && is_first_rank_) {
    warning_ = "the recording is cut short, and holds the first " + std::to_string(operations_) +
               " of rank 0's " + std::to_string(operations_ + omitted_["later"]) + " operations";
  }
}

std::string Journal::take_warning() {
  std::string failure = file_.take_failure();
  return failure.empty() ? std::exchange(warning_, {}) : failure;
}

bool Journal::admit(std::uint64_t cost) {
  note_going_on();
  write_time();
  is_full_ = is_full_ || cost > room_;
  if (is_full_) {
    omit("later");
    return false;
  }
  room_ -= cost;
  return true;
}

// An operation that answers what a poll has just found says nothing about the other polls.
void Journal::note_going_on() {
  if (!std::exchange(has_failed_since_finding_, false)) return;
  for (auto& [key, polled] : polled_) polled.between_work |= polled.failing;
}

void Journal::write_polls(bool awaited) {
  const Polls polls = std::exchange(polls_, {});
  if (polls.count == 0) return;
  file_.add("polls", polls.count, polls.between_ns, polls.library_ns,
            std::string_view(awaited ? "awaited" : "passing"));
}

void Journal::write_time() {
  write_polls(/*awaited=*/false);
  if (clock_ns_ >= written_clock_ns_ + kClockStepNs)
    file_.add("clock", written_clock_ns_ = clock_ns_);
  if (gap_ns_ > 0) file_.add("compute", std::exchange(gap_ns_, 0));
}

}  // namespace hear::shim::record
