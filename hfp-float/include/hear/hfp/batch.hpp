// The FPU on arrays of packed lanes. Vector and scalar code give the same bits, whatever the
// caller's rounding and flush-to-zero modes. Nothing needs to be aligned.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hear/hfp/format.hpp"
#include "hear/hfp/product_coding.hpp"
#include "hear/hfp/sum_coding.hpp"

namespace hear::hfp {

// `vector` means AVX2 with FMA, or NEON. The caller has checked that the CPU has it.
enum class Unit { scalar, vector };

// True for every format of float16, bfloat16 and float32 with gamma up to 7. True also for float64
// at delta = 2 and gamma up to 2, where only sums with uniform noise have vector code.
bool has_vector_path(Format format);

// total[i] = total[i] op operand[i]
void add_lanes(Unit unit, Format format, std::byte* total, const std::byte* operand,
               std::size_t count);
void multiply_lanes(Unit unit, Format format, std::byte* total, const std::byte* operand,
                    std::size_t count);

// The smallest and the largest magnitudes in an array of IEEE values, as bit patterns.
struct Extremes {
  std::uint64_t least;
  std::uint64_t least_nonzero;  // zero if all values are
  std::uint64_t most;

  bool operator==(const Extremes&) const = default;
};

// `count` is at least 1.
Extremes extreme_magnitudes(Unit unit, Ieee type, const std::byte* values, std::size_t count);

// SumCoding::scale and unscale, with the noise that `pad` gives. The output may be the input
// when a lane is as wide as a value.
void scale_lanes(Unit unit, const SumCoding& coding, const NoiseCoding& noise,
                 const std::byte* values, const std::byte* pad, std::byte* lanes,
                 std::size_t count);
void unscale_lanes(Unit unit, const SumCoding& coding, const NoiseCoding& noise,
                   const std::byte* lanes, const std::byte* pad, std::byte* values,
                   std::size_t count);

// ProductCoding::scale and unscale. Here too the output may be the input when a lane is as wide as
// a value.
void scale_lanes(Unit unit, const ProductCoding& coding, const std::byte* values, PadRatio pads,
                 std::byte* lanes, std::size_t count);
void unscale_lanes(Unit unit, const ProductCoding& coding, const std::byte* lanes, PadRatio pads,
                   std::byte* values, std::size_t count);

}  // namespace hear::hfp
