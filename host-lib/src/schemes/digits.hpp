// Floats as integer multiples of a power of two, spread over signed digits that leave room for the
// carries of a sum.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hear/hfp/format.hpp"

namespace hear {

struct Digits {
  // As few lanes as give `precision_bits` bits of magnitude in a sum over `ranks` ranks.
  Digits(int lane_bits, int precision_bits, std::uint32_t ranks);

  int precision_bits() const { return digit_bits * static_cast<int>(lanes); }

  // Writes a finite value over 2^quantum, rounded to the nearest integer, which must fit.
  void spread(hfp::Ieee type, std::uint64_t bits, int quantum, std::byte* out) const;
  // A sum of such digits times 2^quantum, rounded once.
  std::uint64_t gather(hfp::Ieee type, const std::byte* sums, int quantum) const;

  std::size_t lane_bytes;
  int digit_bits;
  std::size_t lanes;
};

// |value| / 2^quantum as the nearest integer, or 2^63 if it is no less. `bits` is finite.
std::uint64_t quantise(hfp::Ieee type, std::uint64_t bits, int quantum);

// value * 2^quantum, rounded once.
std::uint64_t dequantise(hfp::Ieee type, std::int64_t value, std::int64_t quantum);

// Non-finite inputs travel as flags that are ORed or counted. NaN sets both.
inline constexpr unsigned kPlusInfinity = 1;
inline constexpr unsigned kMinusInfinity = 2;

constexpr unsigned infinity_flags(hfp::Ieee type, std::uint64_t bits) {
  if (type.is_finite(bits)) return 0;
  if (type.magnitude(bits) != type.infinity()) return kPlusInfinity | kMinusInfinity;
  return bits == type.infinity() ? kPlusInfinity : kMinusInfinity;
}

constexpr std::uint64_t flagged_result(hfp::Ieee type, unsigned flags) {
  if (flags == (kPlusInfinity | kMinusInfinity)) return type.nan();
  return type.infinity() | (flags == kMinusInfinity ? type.sign_bit() : 0);
}

}  // namespace hear
