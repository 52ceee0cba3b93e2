// The FPU on arrays of packed lanes. Vector and scalar code give the same bits, whatever the
// caller's rounding and flush-to-zero modes. Nothing needs to be aligned.
#pragma once

#include <cstddef>

#include "hear/hfp/format.hpp"
#include "hear/hfp/sum_coding.hpp"

namespace hear::hfp {

// `vector` means AVX2 with FMA, or NEON. The caller has checked that the CPU has it.
enum class Unit { scalar, vector };

// True for the sum formats of float32 and float64 at delta = 2 and gamma from 0 to 2.
bool has_vector_path(Format format);

// total[i] = total[i] op operand[i]
void add_lanes(Unit unit, Format format, std::byte* total, const std::byte* operand,
               std::size_t count);
void multiply_lanes(Format format, std::byte* total, const std::byte* operand, std::size_t count);

// SumCoding::scale and unscale, with `noise` packed like the lanes. The output may be the input
// when a lane is as wide as a value.
void scale_lanes(Unit unit, const SumCoding& coding, const std::byte* values,
                 const std::byte* noise, std::byte* lanes, std::size_t count);
void unscale_lanes(Unit unit, const SumCoding& coding, const std::byte* lanes,
                   const std::byte* noise, std::byte* values, std::size_t count);

}  // namespace hear::hfp
