// A round that the hosts run among themselves, while switches only forward.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "hear/plane.hpp"
#include "hear/sim/plan/coverage.hpp"
#include "hear/sim/plan/pattern.hpp"

namespace hear::sim {

// Carried elements that lie in one block and are encrypted in one go. A host keeps the wire forms
// of all cells one after another, so any run of blocks is one run of its bytes.
struct Cell {
  Range elements;
  Range bytes;
};

// How the vector is cut into the ranges on which a pattern runs.
struct Ranges {
  std::uint64_t elements;  // whole granules, or the whole vector
  std::uint32_t at_once;   // that a member has under way; one's bytes hide the others' latency
};

// For the rounds of one call. Null stands for a round that runs in switches.
Ranges choose_ranges(const Config& config, const Collective& collective,
                     std::span<const Round> rounds, std::span<const Pattern* const> patterns);

class HostPlan {
 public:
  // `links_are_private` says that no two messages are ever on one link.
  HostPlan(const Pattern& pattern, const Round& round, std::uint64_t count, Ranges ranges,
           bool links_are_private);

  const Pattern& pattern() const { return pattern_; }
  std::uint32_t ranges() const { return ranges_; }
  std::uint32_t ranges_at_once() const { return cut_.at_once; }
  Range elements(std::uint32_t range) const;
  // The blocks of a range are whole granules, as equal as can be. Some are empty if there are too
  // few. Blocks that run past the last make a second piece.
  std::array<Range, 2> elements(std::uint32_t range, Range blocks) const;
  std::span<const Cell> cells(Range elements) const;
  // How many packets of a message move as one event.
  std::uint64_t group_packets(const NetworkConfig& network, std::uint64_t message_packets) const;

  void carry(const Round& round, const Coverage& carried);
  // Leaves out the ranges that begin at or after this element.
  void stop_at(std::uint64_t element) {
    ranges_ = static_cast<std::uint32_t>(ceil_div(element, cut_.elements));
  }
  void shorten_laps(std::uint32_t steps) { pattern_.shorten_laps(steps); }

 private:
  Pattern pattern_;
  std::uint64_t count_;
  Ranges cut_;
  std::uint32_t ranges_;
  std::uint64_t granule_;
  bool links_are_private_;
  std::uint32_t pipelined_ranges_;  // 1 unless the pattern is a pipeline
  std::vector<Cell> cells_;
};

// The bytes of consecutive cells.
inline Range bytes_of(std::span<const Cell> cells) {
  return cells.empty() ? Range{0, 0} : Range{cells.front().bytes.begin, cells.back().bytes.end};
}

}  // namespace hear::sim
