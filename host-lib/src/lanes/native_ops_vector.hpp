#pragma once

#include <cstddef>

#include "hear/types.hpp"

namespace hear {

// `combine_native` for the whole vectors of float16 or bfloat16. Returns how many values those
// hold. Needs the vector unit.
std::size_t combine_half_vectors(hfp::Ieee type, Op op, std::byte* total, const std::byte* operand,
                                 std::size_t count);

}  // namespace hear
