#include "hear/hfp/fpu.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "quotient_digits.hpp"

namespace hear::hfp {
namespace {

constexpr std::uint64_t high_half(Bits value) {
  return static_cast<std::uint64_t>(value >> 64);
}

// Shifts right by at most 127, keeping in bit 0 whether anything was lost.
Bits shift_sticky(Bits value, std::int64_t shift) {
  const int places = static_cast<int>(std::min<std::int64_t>(shift, 127));
  return value >> places | static_cast<Bits>((value & low_bits(places)) != 0);
}

// The one rounding routine: the top `kept` of 128 bits, to nearest even. May carry to 2^kept.
Bits round_top(Bits significand, int kept) {
  const Bits whole = significand >> (128 - kept);
  const Bits rest = significand << kept;
  const auto half = static_cast<unsigned>(rest >> 127);
  const auto beyond = static_cast<unsigned>((rest << 1) != 0);
  return whole + (half & (beyond | static_cast<unsigned>(whole & 1)));
}

// For a significand whose leading one is at bit 127 or 126.
Value normalise_by_one(bool negative, std::int64_t exponent, Bits significand) {
  const Bits short_by_one = (significand >> 127) ^ 1;
  return {negative, exponent - static_cast<std::int64_t>(short_by_one),
          significand + (significand & -short_by_one)};
}

// `divide_by_words` and `divide_by_bits` return the first `digits` bits of dividend / divisor,
// left-aligned and sticky.
Bits divide_by_words(std::uint64_t dividend, std::uint64_t divisor, int step, int digits) {
  Bits result = 0;
  for (int done = 0; done < digits;) {
    const int shift = done == 0 ? step - 1 : step;
    dividend <<= shift;
    done += step;
    result |= Bits{dividend / divisor} << (128 - done);
    dividend %= divisor;
  }
  return result | static_cast<Bits>(dividend != 0);
}

constexpr bool words_suffice(int step, int digits) {
  return step >= 8 && digits <= 60;
}

Bits divide_by_bits(Bits dividend, Bits divisor, int digits) {
  Bits result = 0;
  for (int done = 0; done < digits; ++done) {
    const Bits difference = dividend - divisor;
    const Bits borrow = difference >> 127;
    dividend = (difference + (divisor & -borrow)) << 1;
    result = result << 1 | (borrow ^ 1);
  }
  return result << (128 - digits) | static_cast<Bits>(dividend != 0);
}

}  // namespace

Value normalise(bool negative, Bits magnitude, std::int64_t scale) {
  const int zeros = high_half(magnitude) != 0
                        ? std::countl_zero(high_half(magnitude))
                        : 64 + std::countl_zero(static_cast<std::uint64_t>(magnitude));
  return {negative, scale + 127 - zeros, magnitude << zeros};
}

Value from_ieee(Ieee type, std::uint64_t bits) {
  const auto field = static_cast<std::int64_t>(type.magnitude(bits) >> type.fraction_bits);
  const Bits hidden = static_cast<Bits>(field != 0) << type.fraction_bits;
  return normalise((bits & type.sign_bit()) != 0, hidden | (bits & low_bits(type.fraction_bits)),
                   std::max<std::int64_t>(field, 1) - 1 + type.quantum_exponent());
}

std::uint64_t to_ieee(Ieee type, const Value& value) {
  const std::uint64_t sign = static_cast<std::uint64_t>(value.negative) << (type.width() - 1);
  if (value.exponent > type.max_exponent()) return sign | type.infinity();
  const std::int64_t above = value.exponent - type.min_exponent();
  const Bits aligned = shift_sticky(value.significand, std::max<std::int64_t>(-above, 0));
  // The hidden bit, and any carry out of it, add to the exponent field.
  const auto field = static_cast<std::uint64_t>(std::max<std::int64_t>(above, 0));
  return sign | ((field << type.fraction_bits) +
                 static_cast<std::uint64_t>(round_top(aligned, type.fraction_bits + 1)));
}

namespace {
std::uint64_t convert(Ieee from, Ieee to, std::uint64_t bits) {
  const std::uint64_t sign = (bits & from.sign_bit()) != 0 ? to.sign_bit() : 0;
  const std::uint64_t magnitude = from.magnitude(bits);
  if (magnitude == 0) return sign;
  if (magnitude == from.infinity()) return sign | to.infinity();
  if (magnitude > from.infinity()) return to.nan();
  return to_ieee(to, from_ieee(from, bits));
}
}  // namespace

double to_double(Ieee type, std::uint64_t bits) {
  return std::bit_cast<double>(convert(type, kFloat64, bits));
}

std::uint64_t from_double(Ieee type, double value) {
  return convert(kFloat64, type, std::bit_cast<std::uint64_t>(value));
}

Value unpack(Format format, Bits lane) {
  return {(lane & format.sign_bit()) != 0,
          static_cast<std::int64_t>(format.magnitude(lane) >> format.fraction_bits),
          lane << (127 - format.fraction_bits) | Bits{1} << 127};
}

Bits pack(Format format, const Value& value) {
  const Bits magnitude = (static_cast<Bits>(value.exponent - 1) << format.fraction_bits) +
                         round_top(value.significand, format.fraction_bits + 1);
  return static_cast<Bits>(value.negative) << (format.width() - 1) | format.magnitude(magnitude);
}

Value unwrap(Format format, Value value, std::int64_t lowest) {
  value.exponent = ((value.exponent - lowest) & (format.ring() - 1)) + lowest;
  return value;
}

Value product(const Value& left, const Value& right) {
  const Bits left_high = high_half(left.significand);
  const Bits left_low = static_cast<std::uint64_t>(left.significand);
  const Bits right_high = high_half(right.significand);
  const Bits right_low = static_cast<std::uint64_t>(right.significand);
  const Bits lowest = left_low * right_low;
  const Bits first = left_high * right_low + high_half(lowest);
  const Bits second = left_low * right_high + static_cast<std::uint64_t>(first);
  const Bits top = left_high * right_high + high_half(first) + high_half(second);
  const bool lost = static_cast<std::uint64_t>(lowest | second) != 0;
  return normalise_by_one(left.negative != right.negative, left.exponent + right.exponent + 1,
                          top | static_cast<Bits>(lost));
}

Value quotient(const Value& dividend, const Value& divisor, int operand_bits, int result_bits) {
  const int digits = result_bits + 2;
  const int step = 64 - operand_bits;
  const Bits significand =
      words_suffice(step, digits)
          ? divide_by_words(high_half(dividend.significand) >> step,
                            high_half(divisor.significand) >> step, step, digits)
          : divide_by_bits(shift_sticky(dividend.significand, 2), divisor.significand >> 2, digits);
  return normalise_by_one(dividend.negative != divisor.negative,
                          dividend.exponent - divisor.exponent, significand);
}

int quotient_digits(int operand_bits, int result_bits) {
  const int digits = result_bits + 2;
  const int step = 64 - operand_bits;
  return words_suffice(step, digits) ? (digits + step - 1) / step * step : digits;
}

Bits multiply(Format format, Bits left, Bits right) {
  return pack(format, product(unpack(format, left), unpack(format, right)));
}

Bits divide(Format format, Bits dividend, Bits divisor) {
  const int precision = format.fraction_bits + 1;
  return pack(format,
              quotient(unpack(format, dividend), unpack(format, divisor), precision, precision));
}

Bits add(Format format, Bits left, Bits right) {
  if (format.magnitude(left) < format.magnitude(right)) std::swap(left, right);
  if (format.magnitude(left) == 0) return left & right;
  if (format.magnitude(right) == 0) return left;

  Value large = unpack(format, left);
  Value small = unpack(format, right);
  std::int64_t distance = large.exponent - small.exponent;
  if (distance > format.ring() / 2) {
    std::swap(large, small);
    distance = format.ring() - distance;
  }
  const Bits base = large.significand >> 1;
  const Bits addend = shift_sticky(small.significand, distance + 1);
  const Bits sum = large.negative == small.negative ? base + addend : base - addend;
  if (sum == 0) return 0;
  return avoid_reserved(format, pack(format, normalise(large.negative, sum, large.exponent - 126)));
}

}  // namespace hear::hfp
