#include "schemes/digits.hpp"

#include <algorithm>
#include <array>

#include "hear/hfp/fpu.hpp"
#include "hear/hfp/packing.hpp"
#include "hear/types.hpp"

namespace hear {
namespace {

// Enough for the 2,098 bits of float64's range in digits of 39 bits, the width at kMaxRanks ranks,
// and for the carry out of the top digit.
constexpr std::size_t kMaxDigits = 56;

// The magnitude over 2^quantum is whole * 2^shift, rounded if the shift would be negative.
struct Scaled {
  std::uint64_t whole;
  int shift;
};

Scaled scaled(hfp::Ieee type, std::uint64_t bits, int quantum) {
  const auto field = static_cast<int>(type.magnitude(bits) >> type.fraction_bits);
  const int binade = std::max(field, 1) - 1;
  const std::uint64_t whole =
      type.magnitude(bits) - (static_cast<std::uint64_t>(binade) << type.fraction_bits);
  const int shift = binade + type.quantum_exponent() - quantum;
  if (shift >= 0) return {whole, shift};
  const int dropped = std::min(-shift, 62);
  const std::uint64_t below_half = (std::uint64_t{1} << (dropped - 1)) - 1;
  return {(whole + below_half + (whole >> dropped & 1)) >> dropped, 0};
}

}  // namespace

Digits::Digits(int lane_bits, int precision_bits, std::uint32_t ranks)
    : lane_bytes(lane_bits / 8),
      digit_bits(lane_bits - 1 - hfp::ceil_log2(ranks)),
      lanes(ceil_div(precision_bits, digit_bits)) {}

void Digits::spread(hfp::Ieee type, std::uint64_t bits, int quantum, std::byte* out) const {
  const auto [whole, shift] = scaled(type, bits, quantum);
  const bool negative = (bits & type.sign_bit()) != 0;
  std::fill_n(out, lanes * lane_bytes, std::byte{});
  hfp::Bits rest = hfp::Bits{whole} << shift % digit_bits;
  for (std::size_t lane = shift / digit_bits; rest != 0 && lane < lanes; ++lane) {
    const hfp::Bits digit = rest & hfp::low_bits(digit_bits);
    hfp::store_bytes(out, lane, lane_bytes, negative ? -digit : digit);
    rest >>= digit_bits;
  }
}

std::uint64_t Digits::gather(hfp::Ieee type, const std::byte* sums, int quantum) const {
  const auto sum_at = [&](std::size_t lane) {
    const std::size_t unused = 64 - 8 * lane_bytes;
    return static_cast<std::int64_t>(hfp::load_bytes(sums, lane, lane_bytes) << unused) >> unused;
  };
  if (lanes == 1) return dequantise(type, sum_at(0), quantum);

  std::array<std::uint64_t, kMaxDigits> digits;
  const auto carry_through = [&](bool negate) {
    __int128 carry = 0;
    for (std::size_t lane = 0; lane < lanes; ++lane, carry >>= digit_bits) {
      carry = negate ? carry - sum_at(lane) : carry + sum_at(lane);
      digits[lane] = static_cast<std::uint64_t>(carry & hfp::low_bits(digit_bits));
    }
    digits[lanes] = static_cast<std::uint64_t>(carry);
    return carry < 0;
  };
  const bool negative = carry_through(false);
  if (negative) carry_through(true);

  // The leading digits, at least 65 bits of them, and a sticky bit for the rest.
  std::size_t left = lanes + 1;
  hfp::Bits leading = 0;
  while (left > 0 && leading >> (128 - digit_bits) == 0)
    leading = leading << digit_bits | digits[--left];
  if (leading == 0) return 0;
  leading |=
      std::any_of(digits.data(), digits.data() + left, [](auto digit) { return digit != 0; });
  return hfp::to_ieee(type, hfp::normalise(negative, leading,
                                           quantum + static_cast<std::int64_t>(left) * digit_bits));
}

std::uint64_t quantise(hfp::Ieee type, std::uint64_t bits, int quantum) {
  const auto [whole, shift] = scaled(type, bits, quantum);
  return static_cast<std::uint64_t>(
      std::min(hfp::Bits{whole} << std::min(shift, 64), hfp::Bits{1} << 63));
}

std::uint64_t dequantise(hfp::Ieee type, std::int64_t value, std::int64_t quantum) {
  if (value == 0) return 0;
  const auto bits = static_cast<std::uint64_t>(value);
  return hfp::to_ieee(type, hfp::normalise(value < 0, value < 0 ? -bits : bits, quantum));
}

}  // namespace hear
