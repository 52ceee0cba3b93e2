// What nodes report about a run, and its form as lines of JSON.
#pragma once

#include <array>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "hear/sim/check/checker.hpp"
#include "hear/sim/config/timing.hpp"

namespace hear::sim {

// The rows of a rank's timeline.
enum class Track { compute, call, encrypt, wire, decrypt };

struct Span {
  std::uint32_t rank;
  Track track;
  std::uint32_t step;
  Time begin_ps;
  Time end_ps;
};

// What a node sent on the network's links. A scale-up fabric counts only in `scale_up_bytes`.
struct Traffic {
  std::uint64_t sent_bytes = 0;
  std::uint64_t sent_packets = 0;
  std::uint64_t scale_up_bytes = 0;
  std::uint64_t lost_packets = 0;
  std::uint64_t retransmissions = 0;
};

// What a host's ranks have done so far.
struct Results {
  Moment finish;
  Verdict verdict;
  std::uint64_t digest = 0;       // a hash of the last result that a rank of the host received
  std::uint64_t lead_digest = 0;  // the sum of the hashes of all results, each counted once
  // A checksum whose sum over all hosts is 0 if all ranks received the same bits.
  std::uint64_t imbalance = 0;
  std::vector<double> step_ps;  // empty for a single call
  std::vector<Span> spans;
  bool spans_cut = false;
};

// The report of one host or switch, or the sum of those of several hosts or several switches.
struct Report {
  bool is_host = false;
  std::uint32_t number = 0;  // among the hosts, or among the switches; the first of several
  std::uint32_t nodes = 1;

  Traffic traffic;
  std::uint64_t used_links = 0;
  double links_busy_ps = 0;
  Time busiest_link_ps = 0;
  std::uint64_t peak_memory_bytes = 0;  // the most memory that a switch's occupied slots took

  std::uint32_t job = 0;
  bool finished = true;
  std::vector<std::uint32_t> finished_ranks;  // listed for a single host alone
  std::uint64_t finished_rank_count = 0;
  std::vector<std::string> waiting;  // what the first few unfinished ranks wait for
  std::array<double, kHostResources> busy_ps{};
  Results results;

  // `other` is of the same kind and has a higher number.
  void add(const Report& other);
  std::string line() const;
};

std::string progress_line(double fraction);
// Says what stopped a run, and whether the user's input was the cause.
std::string failure_line(const std::exception& failure);

// Writes whole lines to standard output, each in one piece even among threads.
void print_line(const std::string& line);

}  // namespace hear::sim
