// Kernels for lanes of exactly 16 bits: float16 and bfloat16 at gamma = 0, with any delta. They
// take whole granules of eight lanes, and uniform noise.
#pragma once

#include <cstddef>

#include "hear/hfp/sum_coding.hpp"

namespace hear::hfp::halves {

constexpr bool covers(Format format) {
  return format.width() == 16 && format.fraction_bits <= kFloat16.fraction_bits;
}

constexpr bool covers(Ieee plain, Format format) {
  return covers(format) && (plain == kFloat16 || plain == kBfloat16);
}

void add(Format format, const std::byte* left, const std::byte* right, std::byte* total,
         std::size_t granules);
void multiply(Format format, const std::byte* left, const std::byte* right, std::byte* total,
              std::size_t granules);
void scale(const SumCoding& coding, const std::byte* values, const std::byte* noise,
           std::byte* lanes, std::size_t granules);
void unscale(const SumCoding& coding, const std::byte* lanes, const std::byte* noise,
             std::byte* values, std::size_t granules);

}  // namespace hear::hfp::halves
