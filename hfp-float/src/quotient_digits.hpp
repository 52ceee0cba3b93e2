#pragma once

namespace hear::hfp {

// How many binary digits of the ratio of the significands `quotient` computes, from the units down.
int quotient_digits(int operand_bits, int result_bits);

}  // namespace hear::hfp
