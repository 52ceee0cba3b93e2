// Where a SumCoding puts infinities and NaNs, for the kernels that handle them without its help.
#pragma once

#include "hear/hfp/sum_coding.hpp"

namespace hear::hfp {

// Non-finite values travel as 2^non_finite_exponent.
int non_finite_exponent(const SumCoding& coding);

// Results with a larger exponent decrypt to NaN. If the ring has no room for non-finite values, no
// result has so large an exponent.
int last_finite_exponent(const SumCoding& coding);

}  // namespace hear::hfp
