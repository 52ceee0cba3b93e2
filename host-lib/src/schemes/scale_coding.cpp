#include "schemes/scale_coding.hpp"

#include <algorithm>
#include <bit>

#include "hear/hfp/packing.hpp"
#include "hear/types.hpp"

namespace hear {
namespace {

int width_of(hfp::Bits value) {
  const auto high = static_cast<std::uint64_t>(value >> 64);
  return static_cast<int>(high != 0 ? 64 + std::bit_width(high)
                                    : std::bit_width(static_cast<std::uint64_t>(value)));
}

hfp::Bits shift_rounding_up(hfp::Bits value, int places) {
  return (value + hfp::low_bits(places)) >> places;
}

}  // namespace

ScaleCoding::ScaleCoding(hfp::Ieee type, int lane_bits, int field_bits, std::uint32_t ranks)
    : type_(type), lane_bits_(lane_bits), room_(hfp::low_bits(field_bits) - 1 - ranks) {
  const int carry_bits = std::max(hfp::ceil_log2(ranks), 1);
  digit_bits_ = lane_bits - carry_bits;
  const int top_bits = std::max(digit_bits_ - carry_bits, 0);
  const int top_exponent = type.max_exponent() + 1 - top_bits;
  const auto lanes_down_to = [&](int exponent) {
    return 1 + ceil_div(std::max(top_exponent - exponent, 0), digit_bits_);
  };
  // The digits reach the smallest subnormal if that adds under 5% to a default block.
  const std::size_t affordable = default_scale_block(type) * type.width() / 20 / lane_bits;
  lanes_ = std::clamp(affordable, lanes_down_to(type.min_exponent()),
                      lanes_down_to(type.quantum_exponent()));
  unit_exponent_ = top_exponent - static_cast<int>(lanes_ - 1) * digit_bits_;
  most_in_top_lane_ = static_cast<std::uint64_t>(ranks * hfp::low_bits(top_bits));
}

template <typename Lane>
void ScaleCoding::encode_block(std::uint64_t largest, std::byte* lanes) const {
  const std::uint64_t digit_mask = (std::uint64_t{1} << digit_bits_) - 1;
  if (largest >= type_.infinity()) return hfp::store<Lane>(lanes, lanes_ - 1, digit_mask);
  // In units, the magnitude is whole * 2^shift.
  const std::uint64_t binade = std::max<std::uint64_t>(largest >> type_.fraction_bits, 1) - 1;
  std::uint64_t whole = largest - (binade << type_.fraction_bits);
  int shift = static_cast<int>(binade) + type_.quantum_exponent() - unit_exponent_;
  if (shift < 0) {
    whole = static_cast<std::uint64_t>(shift_rounding_up(whole, -shift));
    shift = 0;
  }
  std::size_t lane = shift / digit_bits_;
  shift %= digit_bits_;
  hfp::store<Lane>(lanes, lane, whole << shift & digit_mask);
  for (whole >>= digit_bits_ - shift; whole != 0; whole >>= digit_bits_) {
    hfp::store<Lane>(lanes, ++lane, whole & digit_mask);
  }
}

template <typename Lane>
Quantum ScaleCoding::decode_block(const std::byte* sums) const {
  const auto at = [&](std::size_t lane) { return hfp::load<Lane>(sums, lane); };
  if (at(lanes_ - 1) > most_in_top_lane_) return kNonFiniteBlock;
  std::size_t end = lanes_;
  while (end > 0 && at(end - 1) == 0) --end;
  if (end == 0) return static_cast<Quantum>(type_.quantum_exponent());
  std::size_t begin = 0;
  while (at(begin) == 0) ++begin;

  // S is leading * 2^exponent units. If it is too long for that, `leading` is rounded up; being
  // longer than `room_`, it still compares as S does.
  constexpr int kLeadingBits = 120;
  hfp::Bits leading = at(--end);
  while (end > begin && leading >> (kLeadingBits - digit_bits_) == 0) {
    leading = (leading << digit_bits_) + at(--end);
  }
  int exponent = static_cast<int>(end) * digit_bits_;
  if (end > begin) {
    hfp::Bits rest = 0;
    for (; begin < end; ++begin) rest = shift_rounding_up(rest, digit_bits_) + at(begin);
    const int spare = std::max(kLeadingBits - width_of(leading), 0);
    leading = (leading << spare) + shift_rounding_up(rest, digit_bits_ - spare);
    exponent -= spare;
  }

  // The smallest n for which room_ * 2^n is at least `leading`.
  int doublings = width_of(leading) - width_of(room_);
  if (leading << std::max(-doublings, 0) > room_ << std::max(doublings, 0)) ++doublings;
  return static_cast<Quantum>(
      std::max(unit_exponent_ + exponent + doublings + 1, type_.quantum_exponent()));
}

void ScaleCoding::encode(const std::uint64_t* largest, std::size_t blocks, std::byte* lanes) const {
  const std::size_t block_bytes = lanes_ * lane_bits_ / 8;
  std::fill_n(lanes, blocks * block_bytes, std::byte{});
  for (std::size_t block = 0; block < blocks; ++block, lanes += block_bytes) {
    lane_bits_ == 32 ? encode_block<std::uint32_t>(largest[block], lanes)
                     : encode_block<std::uint64_t>(largest[block], lanes);
  }
}

void ScaleCoding::decode(const std::byte* sums, std::size_t blocks, std::byte* quanta) const {
  for (std::size_t block = 0; block < blocks; ++block, sums += lanes_ * lane_bits_ / 8) {
    hfp::store(
        quanta, block,
        lane_bits_ == 32 ? decode_block<std::uint32_t>(sums) : decode_block<std::uint64_t>(sums));
  }
}

}  // namespace hear
