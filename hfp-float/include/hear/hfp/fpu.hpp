// The scalar reference FPU. Every operation rounds once, to nearest even, in integer arithmetic.
// Multiplication, division and packing do not branch on their operands, which may be noise.
#pragma once

#include <cstdint>

#include "hear/hfp/format.hpp"

namespace hear::hfp {

// A nonzero number before rounding: significand * 2^(exponent - 127), with bit 127 set.
// Bit 0 is sticky: it is set if anything nonzero was dropped below it.
struct Value {
  bool negative;
  std::int64_t exponent;
  Bits significand;
};

constexpr Value power_of_two(std::int64_t exponent) {
  return {false, exponent, Bits{1} << 127};
}

// magnitude * 2^scale, for a nonzero magnitude.
Value normalise(bool negative, Bits magnitude, std::int64_t scale);

// `bits` must be finite and nonzero.
Value from_ieee(Ieee type, std::uint64_t bits);
// Rounds, to a subnormal, zero or infinity if need be.
std::uint64_t to_ieee(Ieee type, const Value& value);

// Conversions for any value, zeros and non-finite ones included. Widening is exact.
double to_double(Ieee type, std::uint64_t bits);
std::uint64_t from_double(Ieee type, double value);

// The exponent comes out in [0, ring).
Value unpack(Format format, Bits lane);
// Rounds, and wraps the exponent round the ring.
Bits pack(Format format, const Value& value);
// Adds a multiple of the ring's size to the exponent, to bring it into [lowest, lowest + ring).
Value unwrap(Format format, Value value, std::int64_t lowest);

Value product(const Value& left, const Value& right);
// Precise enough to round to `result_bits`. Neither operand has more than `operand_bits`.
Value quotient(const Value& dividend, const Value& divisor, int operand_bits, int result_bits);

Bits multiply(Format format, Bits left, Bits right);
Bits divide(Format format, Bits dividend, Bits divisor);

// Compares exponents by the shorter way round the ring. When they are exactly half a ring apart,
// the operand with the larger exponent field counts as the larger.
// Magnitude 0, in either sign, is reserved: it is the identity and the result of cancellation.
// Bitwise commutative on all patterns.
Bits add(Format format, Bits left, Bits right);

// Moves a number that landed on the reserved magnitude one unit away from zero.
constexpr Bits avoid_reserved(Format format, Bits lane) {
  return lane | static_cast<Bits>(format.magnitude(lane) == 0);
}

}  // namespace hear::hfp
