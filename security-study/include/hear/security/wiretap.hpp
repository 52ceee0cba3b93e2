// Real ciphertexts, as the network sees them. The keys never leave these functions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hear/scheme.hpp"

namespace hear::security {

// The first lane of each element in the last round, for every rank.
struct Capture {
  std::size_t ranks;
  std::size_t count;
  int lane_bits;
  std::vector<hfp::Bits> lanes;

  hfp::Bits at(std::size_t rank, std::size_t index) const { return lanes[rank * count + index]; }
};

// `values` holds each rank's elements in turn. The key comes from `seed`.
Capture intercept(const Request& request, std::span<const std::byte> values, std::uint64_t seed);

// The integer product of the HEAR paper (section 5.1.2): each value times an odd mask. Insecure.
Capture intercept_paper_product(Request request, std::span<const std::byte> values,
                                std::uint64_t seed);

// Random lanes of the same shape. What an observer makes of them is chance.
Capture random_like(const Capture& capture, std::uint64_t seed);

}  // namespace hear::security
