#pragma once

#include <cstddef>
#include <cstdint>

#include "hear/hfp/format.hpp"

namespace hear {

// Counts are multiples of `kVectorStep`.
struct FixedKernels {
  // True if no value's magnitude has bits above `max_bits`.
  bool (*within)(const std::byte* values, std::size_t count, std::uint64_t max_bits);
  // Lanes count multiples of 2^quantum, and |quantum| is at most `max_quantum`.
  void (*encode)(const std::byte* values, std::size_t count, int quantum, std::byte* lanes);
  void (*decode)(const std::byte* lanes, std::size_t count, int quantum, std::byte* result);
  int max_quantum;
};

// For lanes of 4 or 8 bytes that are no narrower than the values. Needs the vector unit.
const FixedKernels& vector_fixed_kernels(hfp::Ieee type, std::size_t lane_bytes);

}  // namespace hear
