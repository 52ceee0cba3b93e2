#pragma once

#include <cstddef>

#include "hear/hfp/sum_coding.hpp"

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

  // Quicker for `count` lanes that fit one vector. False, with nothing written, where they do not
  // apply.
  using Few = bool(const SumCoding& coding, const std::byte* in, const std::byte* noise,
                   std::byte* out, std::size_t count);
  Few* scale_few;
  Few* unscale_few;
};

extern const VectorKernels kVectorKernels[6];

}  // namespace hear::hfp
