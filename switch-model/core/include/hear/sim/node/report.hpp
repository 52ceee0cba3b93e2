// What nodes say of a run, as lines of JSON.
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

// On the network's links. Those of a scale-up fabric count only in `scale_up_bytes`.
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
  std::uint64_t digest = 0;       // of one rank's last result
  std::uint64_t lead_digest = 0;  // of all results, each counted by one rank
  std::uint64_t imbalance = 0;  // those of all hosts add up to 0 if their ranks hold the same bits
  std::vector<double> step_ps;  // empty for a single call
  std::vector<Span> spans;
  bool spans_cut = false;
};

// Of one host or switch, or of several hosts or several switches.
struct Report {
  bool is_host = false;
  std::uint32_t number = 0;  // among the hosts, or among the switches; the first of several
  std::uint32_t nodes = 1;

  Traffic traffic;
  std::uint64_t used_links = 0;
  double links_busy_ps = 0;
  Time busiest_link_ps = 0;
  std::uint64_t peak_memory_bytes = 0;  // of a switch's slots that held packets

  std::uint32_t job = 0;
  bool finished = true;
  std::vector<std::uint32_t> finished_ranks;  // listed for a single host alone
  std::uint64_t finished_rank_count = 0;
  std::vector<std::string> waiting;  // what the first of the other ranks wait for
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
