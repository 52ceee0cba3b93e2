#include "hear/sim/plan/coverage.hpp"

#include <algorithm>

#include "hear/sim/config/random.hpp"
#include "hear/types.hpp"

namespace hear::sim {

Coverage::Coverage(std::vector<Range> ranges) {
  std::ranges::sort(ranges, {}, &Range::begin);
  for (const Range& range : ranges) add(range);
}

void Coverage::add(Range range) {
  if (!ranges_.empty()) range.begin = std::max(range.begin, ranges_.back().end);
  if (range.end <= range.begin) return;
  if (!ranges_.empty() && ranges_.back().end == range.begin) {
    ranges_.back().end = range.end;
  } else {
    ranges_.push_back(range);
    positions_.push_back(size_);
  }
  size_ += range.size();
}

Coverage Coverage::within(Range window) const {
  Coverage inside;
  for_each_part(window, [&](Range part) {
    inside.add({part.begin - window.begin, part.end - window.begin});
  });
  return inside;
}

Coverage Coverage::joined(const Coverage& other, std::uint64_t offset) const {
  std::vector<Range> ranges = ranges_;
  for (const Range& range : other.ranges_) {
    ranges.push_back({offset + range.begin, offset + range.end});
  }
  return Coverage(std::move(ranges));
}

std::uint64_t Coverage::position(std::uint64_t element) const {
  const auto range = std::ranges::upper_bound(ranges_, element, {}, &Range::end);
  if (range == ranges_.end()) return size_;
  return positions_[range - ranges_.begin()] + std::max(element, range->begin) - range->begin;
}

Coverage sample(std::uint64_t count, std::uint64_t step, std::uint64_t samples,
                std::uint64_t seed) {
  Coverage chosen;
  const std::uint64_t steps = ceil_div(count, step);
  if (samples >= steps) {
    chosen.add({0, count});
    return chosen;
  }
  for (std::uint64_t i = 0; i + 1 < samples; ++i) {
    const std::uint64_t first = i * (steps - 1) / (samples - 1);
    const std::uint64_t share = (i + 1) * (steps - 1) / (samples - 1) - first;
    const std::uint64_t index = first + mix(seed + (i + 1) * kGolden) % share;
    chosen.add({index * step, (index + 1) * step});
  }
  chosen.add({(steps - 1) * step, count});
  return chosen;
}

}  // namespace hear::sim
