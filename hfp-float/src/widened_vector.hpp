// Kernels that widen each lane to a double, and so serve many formats and both kinds of noise. They
// take whole granules of eight lanes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hear/hfp/product_coding.hpp"
#include "hear/hfp/sum_coding.hpp"

namespace hear::hfp::widened {

inline constexpr int kMaxFractionBits = 30;

// Lanes of two or four whole bytes and up to seven more bits.
constexpr bool covers(Format format) {
  const int whole_bytes = format.width() / 8;
  return (whole_bytes == 2 || whole_bytes == 4) && format.fraction_bits <= kMaxFractionBits;
}

constexpr bool covers(Ieee plain, Format format) {
  return covers(format) && (plain == kFloat16 || plain == kBfloat16 || plain == kFloat32);
}

// Noise is staged with one 64-bit word for each element: the sign in the top bit, the fraction in
// the lowest bits, and between them the exponent plus a multiple of the ring's size.
void stage_uniform(Format format, const std::byte* pad, std::uint64_t* noise, std::size_t granules);

// Log-uniform noise is staged in groups, whose long chains of multiplications overlap.
inline constexpr std::size_t kNoiseGroup = 32;
void stage_log_uniform(const Exponential& exponential, const std::byte* pad, std::uint64_t* noise,
                       std::size_t groups);

// Staged noise to multiply and to divide by, of which one may be null, and the pads that gave it.
struct Noise {
  int fraction_bits;
  const std::uint64_t* above;
  const std::uint64_t* below;
  PadRatio pads;
  std::size_t count;  // of the elements that the pads cover
};

void add(Format format, const std::byte* left, const std::byte* right, std::byte* total,
         std::size_t granules);
void multiply(Format format, const std::byte* left, const std::byte* right, std::byte* total,
              std::size_t granules);

// `first` is the index in `noise` of the first element.
void scale(const SumCoding& coding, const Noise& noise, std::size_t first, const std::byte* values,
           std::byte* lanes, std::size_t granules);
void unscale(const SumCoding& coding, const Noise& noise, std::size_t first, const std::byte* lanes,
             std::byte* values, std::size_t granules);
void scale(const ProductCoding& coding, const Noise& noise, std::size_t first,
           const std::byte* values, std::byte* lanes, std::size_t granules);
void unscale(const ProductCoding& coding, const Noise& noise, std::size_t first,
             const std::byte* lanes, std::byte* values, std::size_t granules);

// `scale` and `unscale` of a ProductCoding with Factor::exponential.
void scale_exponentials(const ProductCoding& coding, const Noise& noise, std::size_t first,
                        const std::byte* values, std::byte* lanes, std::size_t granules);
void unscale_logarithms(const ProductCoding& coding, const Noise& noise, std::size_t first,
                        const std::byte* lanes, std::byte* values, std::size_t granules);

}  // namespace hear::hfp::widened
