// How IEEE values become the factors of an HFP product, and how the product becomes a result.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hear/hfp/noise_coding.hpp"

namespace hear::hfp {

// A factor is either the value itself or e^value. With e^value, the result is the logarithm of the
// product, which is the sum of the values.
enum class Factor { value, exponential };

// Element i is multiplied by noise i of `above` and divided by noise i of `below`. A null pad
// stands for ones.
struct PadRatio {
  const std::byte* above;
  const std::byte* below;
};

class ProductCoding {
 public:
  ProductCoding(Ieee plain, Format format, Factor kind, bool uniform_noise);

  Ieee plain() const { return plain_; }
  Format format() const { return format_; }
  Factor kind() const { return kind_; }
  const NoiseCoding& noise() const { return noise_; }
  const Exponential& exponential() const { return exponential_; }

  // `bits` must be finite. It must also be nonzero, or below 2^22 for an exponential.
  Value factor(std::uint64_t bits) const;
  // The factor times the noise of element `index`, rounded once.
  Bits scale(std::uint64_t bits, PadRatio pads, std::size_t index) const;
  // The result for a product of lanes, times the noise of element `index`.
  std::uint64_t unscale(Bits lane, PadRatio pads, std::size_t index) const;
  // How many binary digits of its quotient `unscale` computes. All of them enter the logarithm.
  int unscale_digits(PadRatio pads) const;

 private:
  int operand_bits(int value_bits, PadRatio pads) const;
  Value with_noise(Value value, int value_bits, int result_bits, PadRatio pads,
                   std::size_t index) const;

  Ieee plain_;
  Format format_;
  Factor kind_;
  NoiseCoding noise_;
  Exponential exponential_;
  int factor_bits_;
};

}  // namespace hear::hfp
