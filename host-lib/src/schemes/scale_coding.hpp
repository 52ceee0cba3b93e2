// The scale round of `scaled`: from a rank's largest magnitude in a block to lanes, and from their
// sum S to the block's quantum.
//
// The lanes are the unsigned digits of one fixed-point number, lowest first, each with room for the
// carries of all ranks. The top digit is short, so that a non-finite input can fill it, and exceed
// any sum of finite ones.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hear/hfp/format.hpp"

namespace hear {

// The result of the first round of `scaled`, for each block: the exponent of its quantum, the power
// of two to whose multiples the block's values are rounded.
using Quantum = std::int16_t;
inline constexpr Quantum kNonFiniteBlock = INT16_MAX;

// 1 KiB of values, or 8 KiB of float64, whose range takes eight times the digits.
constexpr std::size_t default_scale_block(hfp::Ieee type) {
  return (type == hfp::kFloat64 ? 8192 : 1024) / type.bytes();
}

class ScaleCoding {
 public:
  // Lanes have 32 or 64 bits. The data round's signed fields have `field_bits`.
  ScaleCoding(hfp::Ieee type, int lane_bits, int field_bits, std::uint32_t ranks);

  std::size_t lanes() const { return lanes_; }
  // A magnitude is rounded up to a multiple of 2^unit_exponent.
  int unit_exponent() const { return unit_exponent_; }

  // `largest` has the bits of each block's largest magnitude.
  void encode(const std::uint64_t* largest, std::size_t blocks, std::byte* lanes) const;
  // Each quantum is the smallest for which S, plus half a quantum for each rank, fits a field, and
  // no smaller than the type's.
  void decode(const std::byte* sums, std::size_t blocks, std::byte* quanta) const;

 private:
  template <typename Lane>
  void encode_block(std::uint64_t largest, std::byte* lanes) const;
  template <typename Lane>
  Quantum decode_block(const std::byte* sums) const;

  hfp::Ieee type_;
  int lane_bits_;
  int digit_bits_;
  std::size_t lanes_;
  int unit_exponent_;
  std::uint64_t most_in_top_lane_;  // the largest sum of finite inputs in the top lane
  hfp::Bits room_;                  // the largest S that fits, in half quanta
};

}  // namespace hear
