// The elements whose real bytes a round carries.
#pragma once

#include <cstdint>
#include <vector>

#include "hear/schedule.hpp"

namespace hear::sim {

class Coverage {
 public:
  // `range` begins at or after every earlier one.
  void add(Range range);
  // Grown to whole steps, within `count` elements.
  Coverage rounded_to(std::uint64_t step, std::uint64_t count) const;

  const std::vector<Range>& ranges() const { return ranges_; }
  std::uint64_t size() const { return size_; }
  // How many covered elements come before this one.
  std::uint64_t position(std::uint64_t element) const;
  bool touches(Range range) const { return position(range.end) > position(range.begin); }

 private:
  std::vector<Range> ranges_;
  std::vector<std::uint64_t> positions_;
  std::uint64_t size_ = 0;
};

// `samples` of the steps in `count` elements: the last, and one from each equal share of the rest.
Coverage sample(std::uint64_t count, std::uint64_t step, std::uint64_t samples, std::uint64_t seed);

// SplitMix64's finaliser, for seeded choices and test data.
constexpr std::uint64_t mix(std::uint64_t value) {
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}
inline constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;

// The `index`th number of a seeded stream, uniform in [0, 1).
constexpr double uniform(std::uint64_t seed, std::uint64_t stream, std::uint64_t index) {
  return static_cast<double>(mix(mix(mix(seed + kGolden) + stream) + index * kGolden) >> 11) *
         0x1p-53;
}

}  // namespace hear::sim
