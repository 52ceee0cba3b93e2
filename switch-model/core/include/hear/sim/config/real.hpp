// A short cast to double, for estimates that mix counts, times and rates.
#pragma once

namespace hear::sim {

constexpr double real(auto value) {
  return static_cast<double>(value);
}

}  // namespace hear::sim
