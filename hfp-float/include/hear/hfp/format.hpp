// The IEEE types and the HFP formats made from them.
#pragma once

#include <cstdint>

namespace hear::hfp {

// One lane, right-aligned: sign, then exponent, then fraction.
using Bits = unsigned __int128;

constexpr Bits low_bits(int count) {
  return (Bits{1} << count) - 1;
}

// The smallest n with 2^n >= value.
constexpr int ceil_log2(std::uint64_t value) {
  return value <= 1 ? 0 : 64 - __builtin_clzll(value - 1);
}

// An IEEE 754 binary type of at most 64 bits.
struct Ieee {
  int exponent_bits;
  int fraction_bits;

  constexpr int width() const { return 1 + exponent_bits + fraction_bits; }
  constexpr int bytes() const { return (width() + 7) / 8; }
  constexpr int max_exponent() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr int min_exponent() const { return 1 - max_exponent(); }
  // The exponent of the smallest subnormal.
  constexpr int quantum_exponent() const { return min_exponent() - fraction_bits; }
  constexpr std::uint64_t sign_bit() const { return std::uint64_t{1} << (width() - 1); }
  constexpr std::uint64_t magnitude(std::uint64_t bits) const { return bits & (sign_bit() - 1); }
  constexpr std::uint64_t infinity() const {
    return sign_bit() - (std::uint64_t{1} << fraction_bits);
  }
  constexpr std::uint64_t nan() const {
    return infinity() | std::uint64_t{1} << (fraction_bits - 1);
  }
  constexpr bool is_finite(std::uint64_t bits) const { return magnitude(bits) < infinity(); }
  constexpr bool is_normal(std::uint64_t bits) const {
    return is_finite(bits) && magnitude(bits) >> fraction_bits != 0;
  }
  constexpr bool operator==(const Ieee&) const = default;
};

inline constexpr Ieee kFloat16{5, 10};
inline constexpr Ieee kBfloat16{8, 7};
inline constexpr Ieee kFloat32{8, 23};
inline constexpr Ieee kFloat64{11, 52};

// (-1)^sign * 1.fraction * 2^exponent, where the exponent is kept modulo 2^exponent_bits. Those
// exponents form the "ring", and a "turn" of the ring adds 2^exponent_bits.
struct Format {
  int exponent_bits = 0;
  int fraction_bits = 0;

  constexpr int width() const { return 1 + exponent_bits + fraction_bits; }
  constexpr std::int64_t ring() const { return std::int64_t{1} << exponent_bits; }
  constexpr Bits sign_bit() const { return Bits{1} << (width() - 1); }
  constexpr Bits magnitude(Bits lane) const { return lane & (sign_bit() - 1); }
  constexpr bool operator==(const Format&) const = default;
};

inline constexpr int kMaxGamma = 32;
inline constexpr int kMaxDelta = 12;

// The format with `delta` more exponent bits and `gamma` more bits in all than `plain`.
// Throws std::invalid_argument, starting with the parameter's name, if no such format exists.
Format make_format(Ieee plain, int gamma, int delta);

}  // namespace hear::hfp
