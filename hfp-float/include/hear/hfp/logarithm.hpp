// Exponentials in integer arithmetic, so that every CPU gets the same bits.
#pragma once

#include "hear/hfp/format.hpp"
#include "hear/hfp/fpu.hpp"

namespace hear::hfp {

// Log-uniform noise must have more fraction bits than the ciphertext. Otherwise it would hide less
// than uniform noise does.
inline constexpr int kLogNoiseExtraBits = 8;

constexpr Format log_noise_format(Format ciphertext) {
  return {ciphertext.exponent_bits, ciphertext.fraction_bits + kLogNoiseExtraBits};
}

// Results are within 0.6 units in the last place of `format`. Nothing branches on the argument or
// indexes a table with it.
class Exponential {
 public:
  // log_uniform takes the sign from bit 0, the exponent from this many bits above it, and the
  // logarithm of the mantissa from the top.
  static constexpr int kRandomExponentBits = 23;

  explicit Exponential(Format format);

  Format format() const { return format_; }

  // 2^u - 1 is a polynomial of this degree, whose coefficient k is given here times 2^64.
  int degree() const { return degree_; }
  static std::uint64_t coefficient(int k);

  // 2^(exponent + fraction / 2^128), as a lane.
  Bits power_of_two(bool negative, std::int64_t exponent, Bits fraction) const;

  // A lane whose sign, exponent and logarithm are uniform if `random` is.
  Bits log_uniform(Bits random) const;

  // e^value as a lane, for a value below 2^22 in magnitude.
  Bits natural(const Value& value) const;

 private:
  Format format_;
  int degree_ = 1;
};

// ln |value|
long double natural_logarithm(const Value& value);

}  // namespace hear::hfp
