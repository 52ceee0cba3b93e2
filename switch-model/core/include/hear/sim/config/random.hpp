// Seeded choices that need no state, so that they do not depend on the order of events.
#pragma once

#include <cstdint>

namespace hear::sim {

// SplitMix64's finaliser.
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
