// A round that the hosts run among themselves, while switches only forward.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hear/plane.hpp"
#include "hear/schedule.hpp"
#include "hear/sim/config/config.hpp"
#include "hear/sim/plan/coverage.hpp"
#include "hear/sim/plan/pattern.hpp"

namespace hear::sim {

// Carried elements that lie in one block and are encrypted in one go. A host keeps the wire forms
// of all cells one after another, so any run of blocks is one run of its bytes.
struct Cell {
  Range elements;
  Range bytes;
};

// How many ranges of one round a member has under way. One's bytes hide the others' latency.
inline constexpr std::uint32_t kRangesAtOnce = 2;

class HostPlan {
 public:
  // The pattern runs on each `range_elements` in turn, which are whole granules or all `count`.
  HostPlan(Pattern steps, const Round& round, std::uint64_t count, std::uint64_t range_elements,
           const Coverage& carried);

  const Pattern& pattern() const { return pattern_; }
  std::uint32_t ranges() const { return ranges_; }
  Range elements(std::uint32_t range) const;
  // The blocks of a range are whole granules, as equal as can be. Some are empty if there are too
  // few.
  Range elements(std::uint32_t range, Range blocks) const;
  std::span<const Cell> cells(Range elements) const;
  // How many packets of a message move as one event.
  std::uint64_t train_packets(const NetworkConfig& network, bool contended,
                              std::uint64_t message_packets) const;

 private:
  Pattern pattern_;
  std::uint64_t count_;
  std::uint64_t range_elements_;
  std::uint32_t ranges_;
  std::uint64_t granule_;
  std::vector<Cell> cells_;
};

// The bytes of consecutive cells.
inline Range bytes_of(std::span<const Cell> cells) {
  return cells.empty() ? Range{0, 0} : Range{cells.front().bytes.begin, cells.back().bytes.end};
}

}  // namespace hear::sim
