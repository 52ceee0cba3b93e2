#include "hear/hfp/format.hpp"

#include <stdexcept>
#include <string>

namespace hear::hfp {

Format make_format(Ieee plain, int gamma, int delta) {
  const auto require_within = [](const std::string& name, int value, int low, int high) {
    if (value < low || value > high) {
      throw std::invalid_argument(name + ": " + std::to_string(value) + " is not between " +
                                  std::to_string(low) + " and " + std::to_string(high));
    }
  };
  require_within("exponent bits", plain.exponent_bits, 2, kFloat64.exponent_bits);
  require_within("fraction bits", plain.fraction_bits, 1, kFloat64.fraction_bits);
  require_within("gamma", gamma, 0, kMaxGamma);
  require_within("delta", delta, 0, kMaxDelta);
  const Format format{plain.exponent_bits + delta, plain.fraction_bits - delta + gamma};
  if (format.fraction_bits < 1) {
    throw std::invalid_argument("delta: " + std::to_string(delta) +
                                " leaves no fraction bit; lower it, or raise gamma to at least " +
                                std::to_string(gamma + 1 - format.fraction_bits));
  }
  return format;
}

}  // namespace hear::hfp
