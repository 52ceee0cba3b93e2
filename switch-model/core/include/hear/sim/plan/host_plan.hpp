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

// Carried elements that lie in one block and are encrypted in one go. A host stores the wire forms
// of all chunks one after another, so consecutive blocks are consecutive bytes.
struct Chunk {
  Range elements;
  Range bytes;
};

// How the vector is cut into the ranges on which a pattern runs.
struct Ranges {
  std::uint64_t elements;  // whole granules, or the whole vector
  // How many ranges a member has under way. One range's transfer hides the others' latency.
  std::uint32_t at_once;
};

// Chooses the ranges for all rounds of a phase. A null pattern stands for a round in switches.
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
  // The elements of some blocks of a range. Blocks are whole granules and as equal as possible, so
  // some are empty in a short range. Blocks that wrap around past the last make the second piece.
  std::array<Range, 2> elements(std::uint32_t range, Range blocks) const;
  std::span<const Chunk> chunks(Range elements) const;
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
  std::vector<Chunk> chunks_;
};

// The bytes of consecutive chunks.
inline Range bytes_of(std::span<const Chunk> chunks) {
  return chunks.empty() ? Range{0, 0} : Range{chunks.front().bytes.begin, chunks.back().bytes.end};
}

}  // namespace hear::sim
