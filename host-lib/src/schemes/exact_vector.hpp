#pragma once

#include <cstddef>

#include "schemes/digits.hpp"

namespace hear {

// Counts are multiples of `kVectorStep`. Each element has its digits, and then a lane that counts
// infinities.
struct ExactKernels {
  void (*encode)(const Digits& digits, const std::byte* values, std::size_t count,
                 std::byte* lanes);
  void (*decode)(const Digits& digits, const std::byte* lanes, std::size_t count,
                 std::byte* result);
};

// Needs the vector unit.
const ExactKernels& vector_exact_kernels(hfp::Ieee type);

}  // namespace hear
