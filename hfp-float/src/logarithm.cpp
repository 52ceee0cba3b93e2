#include "hear/hfp/logarithm.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace hear::hfp {
namespace {

constexpr Bits kLn2 = Bits{0xb17217f7d1cf79ab} << 64 | 0xc9e3b39803f2f6af;  // times 2^128
constexpr Value kLog2E{false, 0, Bits{0xb8aa3b295c17f0bb} << 64 | 0xbe87fed0691d3e89};

// The product of two fractions, cut off below.
constexpr std::uint64_t times(std::uint64_t left, std::uint64_t right) {
  return static_cast<std::uint64_t>(Bits{left} * right >> 64);
}

constexpr Bits times(Bits left, Bits right) {
  const auto left_high = static_cast<std::uint64_t>(left >> 64);
  const auto right_high = static_cast<std::uint64_t>(right >> 64);
  return Bits{left_high} * right_high + times(left_high, static_cast<std::uint64_t>(right)) +
         times(static_cast<std::uint64_t>(left), right_high);
}

// Entry k is (ln 2)^k / k!, the Taylor coefficient of 2^u.
constexpr auto kCoefficients = [] {
  std::array<Bits, 32> terms{0, kLn2};
  for (std::size_t k = 2; k < terms.size(); ++k) terms[k] = times(terms[k - 1], kLn2) / k;
  return terms;
}();

// 2^fraction - 1, in the top bits of `Word`.
template <typename Word>
Bits series(Bits fraction, int degree) {
  constexpr int kUnused = 128 - 8 * sizeof(Word);
  const auto argument = static_cast<Word>(fraction >> kUnused);
  Word sum = 0;
  for (int k = degree; k >= 1; --k) {
    sum = times(static_cast<Word>(sum + (kCoefficients[k] >> kUnused)), argument);
  }
  return Bits{sum} << kUnused;
}

}  // namespace

Exponential::Exponential(Format format) : format_(format) {
  while (kCoefficients[degree_ + 1] >> (128 - 5 - format.fraction_bits) != 0) ++degree_;
}

std::uint64_t Exponential::coefficient(int k) {
  return static_cast<std::uint64_t>(kCoefficients[k] >> 64);
}

Bits Exponential::power_of_two(bool negative, std::int64_t exponent, Bits fraction) const {
  const Bits above_one = format_.fraction_bits <= 52 ? series<std::uint64_t>(fraction, degree_)
                                                     : series<Bits>(fraction, degree_);
  return pack(format_, {negative, exponent, Bits{1} << 127 | above_one >> 1});
}

Bits Exponential::log_uniform(Bits random) const {
  static_assert(kFloat64.exponent_bits + kMaxDelta <= kRandomExponentBits);
  return power_of_two((random & 1) != 0,
                      static_cast<std::int64_t>(random >> 1 & low_bits(kRandomExponentBits)),
                      random & ~low_bits(kRandomExponentBits + 1));
}

Bits Exponential::natural(const Value& value) const {
  constexpr int kPoint = 104;
  const Value binary = product(value, kLog2E);
  const Bits magnitude =
      binary.significand >> std::min<std::int64_t>(127 - kPoint - binary.exponent, 127);
  const Bits sign = -static_cast<Bits>(binary.negative);
  const Bits fixed = (magnitude ^ sign) - sign;
  return power_of_two(false, static_cast<std::int64_t>(static_cast<__int128>(fixed) >> kPoint),
                      fixed << (128 - kPoint));
}

long double natural_logarithm(const Value& value) {
  // Taking mantissas from 1.5 up as halves keeps the precision of values just below 1.
  const int halved = static_cast<int>(value.significand >> 126 & 1);
  return std::log(std::ldexp(static_cast<long double>(value.significand), -127 - halved)) +
         static_cast<long double>(value.exponent + halved) * std::numbers::ln2_v<long double>;
}

}  // namespace hear::hfp
