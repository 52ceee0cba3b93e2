// Real ciphertexts, as the network sees them. The keys never leave these functions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "hear/scheme.hpp"

namespace hear::security {

// One lane for each element and each rank, from one round. An element with several lanes of its own
// is represented by the first. Elements that share several lanes are assigned those lanes
// cyclically, so that every shared lane appears.
struct Capture {
  std::size_t ranks;
  std::size_t count;
  int lane_bits;
  std::vector<hfp::Bits> lanes;

  hfp::Bits at(std::size_t rank, std::size_t index) const { return lanes[rank * count + index]; }
};

// A capture of each round, or nothing for a sealed one. `values` holds each rank's elements in
// turn. The key comes from `seed`.
std::vector<std::optional<Capture>> intercept_rounds(const Request& request,
                                                     std::span<const std::byte> values,
                                                     std::uint64_t seed);

// The last round, which must not be sealed.
Capture intercept(const Request& request, std::span<const std::byte> values, std::uint64_t seed);

// The integer product of the HEAR paper (section 5.1.2): each value times an odd mask. Insecure.
Capture intercept_paper_product(Request request, std::span<const std::byte> values,
                                std::uint64_t seed);

// Random lanes of the same shape. An observer's success on them is the baseline of pure chance.
Capture random_like(const Capture& capture, std::uint64_t seed);

}  // namespace hear::security
