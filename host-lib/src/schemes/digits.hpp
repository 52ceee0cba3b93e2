// Floats as integer multiples of a power of two, spread over signed digits that leave room for the
// carries of a sum.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "hear/hfp/format.hpp"

namespace hear {

// Vector kernels take multiples of this many values, and scalar code takes the rest.
inline constexpr std::size_t kVectorStep = 8;

template <hfp::Ieee kType>
using BitsOf =
    std::conditional_t<kType.bytes() == 2, std::uint16_t,
                       std::conditional_t<kType.bytes() == 4, std::uint32_t, std::uint64_t>>;

// Calls `visit` with one of the four real types as its template argument.
auto with_ieee(hfp::Ieee type, auto visit) {
  switch (type.fraction_bits) {
    case hfp::kFloat16.fraction_bits: return visit.template operator()<hfp::kFloat16>();
    case hfp::kBfloat16.fraction_bits: return visit.template operator()<hfp::kBfloat16>();
    case hfp::kFloat32.fraction_bits: return visit.template operator()<hfp::kFloat32>();
    default: return visit.template operator()<hfp::kFloat64>();
  }
}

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
