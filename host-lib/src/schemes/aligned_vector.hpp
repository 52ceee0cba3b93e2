#pragma once

#include <cstddef>
#include <cstdint>

namespace hear {

// The carry of `aligned`, per element: the largest exponent field, and the infinity flags above it.
using Agreement = std::uint16_t;
inline constexpr int kAgreementFlagShift = 14;
inline constexpr Agreement kAgreementField = (1 << kAgreementFlagShift) - 1;

// For lanes as wide as the values. Counts are multiples of `kStep`.
struct AlignedKernels {
  static constexpr std::size_t kStep = 8;

  // True if no finite value has a larger exponent than was agreed.
  bool (*within)(const std::byte* values, const std::byte* agreed, std::size_t count);
  void (*encode)(const std::byte* values, const std::byte* agreed, std::size_t count,
                 int precision_bits, std::byte* lanes);
  void (*decode)(const std::byte* lanes, const std::byte* agreed, std::size_t count,
                 int precision_bits, std::byte* result);
};

extern const AlignedKernels kAlignedFloat32;
extern const AlignedKernels kAlignedFloat64;

}  // namespace hear
