// Tracks a rank's operations from when its program produces them until they finish, and decides
// which may start.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "hear/sim/program/workload.hpp"

namespace hear::sim {

// Identifies the collective or the message that a packet belongs to.
struct MatchKey {
  static constexpr std::uint32_t kCollective = UINT32_MAX;

  std::uint32_t communicator = 0;
  std::uint32_t source = kCollective;  // a message's sender, by its number in the communicator
  std::uint32_t tag = 0;               // a message's tag, or the number of a collective's phase
  std::uint32_t sequence = 0;

  auto operator<=>(const MatchKey&) const = default;
};

class Scoreboard {
 public:
  struct Entry {
    Operation operation;
    std::uint64_t index;
    Time issued_ps;  // when the program reached it
    Moment ready;    // when all that it waits for had finished
    // Sequence numbers: among the collectives of its communicator, or among the messages with the
    // same peer and tag.
    std::uint32_t send_sequence = 0;
    std::uint32_t receive_sequence = 0;
    std::uint32_t unfinished = 0;  // how many of the operations that it waits for are unfinished
    std::vector<Entry*> dependents;

    MatchKey collective_key() const {
      return {.communicator = operation.communicator, .sequence = send_sequence};
    }
    MatchKey send_key() const {
      return {operation.communicator, operation.member, operation.tag, send_sequence};
    }
    MatchKey receive_key() const {
      return {operation.communicator, operation.source.value_or(0), operation.tag,
              receive_sequence};
    }
  };

  // Without a program, the scoreboard is finished from the start.
  Scoreboard(const Workload& workload, std::unique_ptr<Program> program)
      : workload_(workload), program_(std::move(program)) {}

  // An operation that may start, if there is one. Each is returned once.
  const Entry* next_ready();
  // Must be called in the order of time.
  void finish(const Entry& entry, const Moment& moment);

  bool finished() const { return !program_ && open_.empty(); }
  void on_more(const std::function<void()>& proceed) {
    if (program_) program_->on_more(proceed);
  }
  // The earliest operation that has not finished; null if there is none.
  const Entry* oldest() const { return open_.empty() ? nullptr : &open_.begin()->second; }
  std::pair<double, double> progress() const {
    return program_ ? program_->progress() : std::pair(0.0, 1.0);
  }

 private:
  enum class Traffic : std::uint8_t { collectives, sends, receives };
  struct Count {
    std::uint32_t issued = 0;
    std::uint64_t last_index = 0;
  };

  struct Processor {
    bool is_busy = false;
    std::map<std::uint64_t, Entry*> queue;  // by index
  };

  void issue(Operation operation);
  void enqueue(Entry& entry);
  void start_queued(const Moment& moment);
  void add_dependency(Entry& entry, std::uint64_t earlier);

  const Workload& workload_;
  std::unique_ptr<Program> program_;  // null once it has ended
  bool blocked_ = false;
  Moment clock_;  // the program's own time, which only blocking operations advance
  std::uint64_t issued_ = 0;
  std::map<std::uint64_t, Entry> open_;
  std::vector<Entry*> ready_;          // in the order of starting, from the back
  std::vector<Processor> processors_;  // index 0 is processor 1
  // By communicator, peer and tag.
  std::map<std::tuple<Traffic, std::uint32_t, std::uint32_t, std::uint32_t>, Count> counts_;
};

}  // namespace hear::sim
