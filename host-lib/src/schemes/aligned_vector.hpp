#pragma once

#include <cstddef>

#include "schemes/aligned_exponents.hpp"

namespace hear {

// The data round. Counts are multiples of `kVectorStep`.
struct AlignedKernels {
  void (*encode)(const std::byte* values, const std::byte* agreed, std::size_t count,
                 int precision_bits, std::byte* lanes);
  void (*decode)(const std::byte* lanes, const std::byte* agreed, std::size_t count,
                 int precision_bits, std::byte* result);
};

// These need the vector unit.
const ExponentKernels& vector_exponent_kernels(hfp::Ieee type);
const AlignedKernels& vector_aligned_kernels(hfp::Ieee type, const Digits& digits);

}  // namespace hear
