// What one rank has done, in order, with the time between its calls. It knows no MPI and no clock,
// and has no lock.
//
// An operation is noted when it starts, and again when the program learns that it has ended. That
// order is one in which the job could run, however many threads the rank has.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "record/rank_file.hpp"

namespace hear::shim::record {

// Operations are numbered from 1, in the order of their lines.
using OperationId = std::uint64_t;

// Identifies what a poll asks about. It is the same in each iteration of a polling loop.
using PollKey = const void*;

class Journal {
 public:
  void open(const std::filesystem::path& folder, const std::string& id, int rank, int ranks);

  // No thread was inside MPI for `time_ns`, which ended `clock_ns` after MPI_Init.
  void computed(std::uint64_t time_ns, std::uint64_t clock_ns);

  // `start` and `start_collective` return 0 once the rank has used its share of the operations that
  // the simulator can replay.
  OperationId start(std::string_view first, const auto&... rest) {
    if (!admit(1)) return 0;
    file_.add(first, rest...);
    return ++operations_;
  }
  OperationId start_collective(std::string_view line, std::uint64_t messages);

  // An operation is awaited once, however often the program asks about it.
  void wait(const std::set<OperationId>& operations);
  void probe(int communicator, int source, int tag, std::uint64_t bytes);
  // A line that is no step of the program, and so takes no time.
  void describe(std::string_view first, const auto&... rest) {
    if (!is_full_) file_.add(first, rest...);
  }

  // `library_ns` is what the poll would have cost without the shim.
  void poll_failed(PollKey key, std::uint64_t library_ns);
  // Comes before the line that says what the poll found.
  void poll_succeeded(PollKey key);

  // Counts what the file cannot show.
  void omit(std::string_view what) { ++omitted_[what]; }
  void finish();

  void write_if_due() { file_.write_if_full(); }
  // What the user should be told, once. It is usually empty.
  std::string take_warning();

 private:
  // Polls in a row that found nothing.
  struct Polls {
    std::uint64_t count = 0;
    std::uint64_t between_ns = 0;
    std::uint64_t library_ns = 0;
  };

  bool admit(std::uint64_t cost);
  void note_going_on();
  void write_polls(bool awaited);
  void write_time();

  RankFile file_;
  bool is_first_rank_ = false;
  std::uint64_t room_ = 0;  // how many more operations, probes and blocks may be recorded
  bool is_full_ = false;
  std::string warning_;
  OperationId operations_ = 0;
  std::vector<bool> is_awaited_;  // by operation
  std::uint64_t clock_ns_ = 0;
  std::uint64_t written_clock_ns_ = 0;
  std::uint64_t gap_ns_ = 0;
  Polls polls_;
  // A rank that starts an operation while a poll keeps failing does not wait for what it polls, but
  // looks for it between pieces of work. That is remembered until its next collective.
  struct Polled {
    bool failing = false;
    bool between_work = false;
  };
  std::unordered_map<PollKey, Polled> polled_;
  bool has_failed_since_finding_ = false;
  std::map<std::string_view, std::uint64_t> omitted_;
};

}  // namespace hear::shim::record
