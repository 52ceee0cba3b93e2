// The loops of `scaled`'s data round: between values and fields, and between fields and lanes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hear/hfp/format.hpp"

namespace hear {

// A field is a value as a signed multiple of its block's quantum. Outside a lane it is an int16, an
// int32, an int64, or two int64: its low kLowFieldBits bits as an unsigned number, and then the
// rest.
inline constexpr int kLowFieldBits = 39;

constexpr std::size_t field_bytes_for(int field_bits) {
  return field_bits <= 16 ? 2 : field_bits <= 32 ? 4 : field_bits <= 64 ? 8 : 16;
}

// For one type and one width of field. All need the default float mode.
struct ScaledKernels {
  // The bits of the largest magnitude, which are an infinity's or more if a value is not finite.
  std::uint64_t (*largest)(const std::byte* values, std::size_t count);
  // The values are finite. Both round to nearest even. `dequantise` can work in place.
  void (*quantise)(const std::byte* values, std::size_t count, int quantum, std::byte* fields);
  void (*dequantise)(const std::byte* fields, std::size_t count, int quantum, std::byte* values);
};

// For fields that share a lane, which holds the sum of field i times 2^(i * field_bits).
struct PackingKernels {
  void (*pack)(const std::byte* fields, std::size_t lane_count, int field_bits, std::byte* lanes);
  void (*unpack)(const std::byte* lanes, std::size_t lane_count, int field_bits, std::byte* fields);
};

ScaledKernels scalar_scaled_kernels(hfp::Ieee type, int field_bits);
// The vector kernels give the same bytes as the scalar ones, and take multiples of
// kScaledVectorStep values.
ScaledKernels vector_scaled_kernels(hfp::Ieee type, int field_bits);
inline constexpr std::size_t kScaledVectorStep = 16;

// Two fields in 32 bits, or three in 64.
PackingKernels scalar_packing_kernels(std::size_t fields_per_lane);
PackingKernels vector_packing_kernels(std::size_t fields_per_lane);

}  // namespace hear
