// A set of elements, as sorted ranges. It says which elements a round carries as real bytes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "hear/schedule.hpp"

namespace hear::sim {

class Coverage {
 public:
  Coverage() = default;
  // The ranges may be in any order.
  explicit Coverage(std::vector<Range> ranges);

  // `range` begins at or after every earlier one.
  void add(Range range);
  // Grown to whole units, where `unit_of(element)` is the one that holds an element.
  Coverage rounded_to(auto unit_of) const {
    Coverage grown;
    for (const Range& range : ranges_)
      grown.add({unit_of(range.begin).begin, unit_of(range.end - 1).end});
    return grown;
  }
  // The part that lies in `window`, counted from its beginning.
  Coverage within(Range window) const;
  // The union with `other`, which is counted from `offset`.
  Coverage joined(const Coverage& other, std::uint64_t offset) const;

  const std::vector<Range>& ranges() const { return ranges_; }
  std::uint64_t size() const { return size_; }
  // How many covered elements come before this one.
  std::uint64_t position(std::uint64_t element) const;
  bool touches(Range range) const { return position(range.end) > position(range.begin); }
  // Calls visit(part) for each covered part of `range`.
  void for_each_part(Range range, auto visit) const {
    for (auto part = std::ranges::upper_bound(ranges_, range.begin, {}, &Range::end);
         part != ranges_.end() && part->begin < range.end; ++part) {
      visit(Range{std::max(part->begin, range.begin), std::min(part->end, range.end)});
    }
  }

 private:
  std::vector<Range> ranges_;
  std::vector<std::uint64_t> positions_;
  std::uint64_t size_ = 0;
};

// Cuts `count` elements into pieces of `step`, and picks `samples` pieces: the last, and a random
// one from each equal part of the rest.
Coverage sample(std::uint64_t count, std::uint64_t step, std::uint64_t samples, std::uint64_t seed);

}  // namespace hear::sim
