#pragma once

#include <cstddef>

#include "hear/hfp/batch.hpp"

namespace hear::hfp {

// Kernels on whole granules of eight lanes, for one format.
struct VectorKernels {
  Ieee plain;
  Format format;
  void (*add)(const std::byte* left, const std::byte* right, std::byte* total,
              std::size_t granules);
  void (*scale)(const SumCoding& coding, const std::byte* values, const std::byte* noise,
                std::byte* lanes, std::size_t granules);
  void (*unscale)(const SumCoding& coding, const std::byte* lanes, const std::byte* noise,
                  std::byte* values, std::size_t granules);

  // Faster kernels for `count` lanes that fit in one vector. They return false, and write nothing,
  // if they cannot handle the input.
  using Few = bool(const SumCoding& coding, const std::byte* in, const std::byte* noise,
                   std::byte* out, std::size_t count);
  Few* scale_few;
  Few* unscale_few;
};

extern const VectorKernels kVectorKernels[6];

// The scalar code for one granule with uniform noise, to which the kernels leave unusual lanes.
void scale_granule(const SumCoding& coding, const std::byte* values, const std::byte* noise,
                   std::byte* lanes);
void unscale_granule(const SumCoding& coding, const std::byte* lanes, const std::byte* noise,
                     std::byte* values);

// For values of 2, 4 or 8 bytes.
Extremes extreme_magnitudes_vector(int value_bytes, const std::byte* values, std::size_t count);

}  // namespace hear::hfp
