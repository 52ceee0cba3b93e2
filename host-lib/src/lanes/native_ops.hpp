#pragma once

#include <cstddef>

#include "hear/hfp/packing.hpp"
#include "hear/types.hpp"

namespace hear {

// total[i] = total[i] op operand[i] in the type's own arithmetic. Integers wrap. Float min and max
// return NaN if either operand is one, and put -0 below +0.
void combine_native(Dtype dtype, Op op, std::byte* total, const std::byte* operand,
                    std::size_t count);

// The same for unsigned integers of `bytes` bytes.
void combine_unsigned(std::size_t bytes, Op op, std::byte* total, const std::byte* operand,
                      std::size_t count);

}  // namespace hear
