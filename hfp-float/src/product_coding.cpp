#include "hear/hfp/product_coding.hpp"

#include <algorithm>

#include "quotient_digits.hpp"

namespace hear::hfp {

ProductCoding::ProductCoding(Ieee plain, Format format, Factor kind, bool uniform_noise)
    : plain_(plain),
      format_(format),
      kind_(kind),
      noise_(format, uniform_noise),
      exponential_(log_noise_format(format)),
      factor_bits_(1 + (kind == Factor::value ? plain.fraction_bits
                                              : exponential_.format().fraction_bits)) {}

Value ProductCoding::factor(std::uint64_t bits) const {
  if (kind_ == Factor::value) return from_ieee(plain_, bits);
  if (plain_.magnitude(bits) == 0) return power_of_two(0);
  return unpack(exponential_.format(), exponential_.natural(from_ieee(plain_, bits)));
}

Bits ProductCoding::scale(std::uint64_t bits, PadRatio pads, std::size_t index) const {
  return pack(format_,
              with_noise(factor(bits), factor_bits_, format_.fraction_bits + 1, pads, index));
}

std::uint64_t ProductCoding::unscale(Bits lane, PadRatio pads, std::size_t index) const {
  const Value total = unwrap(
      format_,
      with_noise(unpack(format_, lane), format_.fraction_bits + 1, factor_bits_, pads, index),
      1 - format_.ring() / 2);
  if (kind_ == Factor::value) return to_ieee(plain_, total);
  return from_double(plain_, static_cast<double>(natural_logarithm(total)));
}

int ProductCoding::unscale_digits(PadRatio pads) const {
  if (pads.below == nullptr) return 128;
  return quotient_digits(operand_bits(format_.fraction_bits + 1, pads), factor_bits_);
}

int ProductCoding::operand_bits(int value_bits, PadRatio pads) const {
  return pads.above != nullptr ? value_bits + noise_.precision_bits()
                               : std::max(value_bits, noise_.precision_bits());
}

Value ProductCoding::with_noise(Value value, int value_bits, int result_bits, PadRatio pads,
                                std::size_t index) const {
  if (pads.above != nullptr) value = product(value, noise_.at(pads.above, index));
  if (pads.below == nullptr) return value;
  return quotient(value, noise_.at(pads.below, index), operand_bits(value_bits, pads), result_bits);
}

}  // namespace hear::hfp
