// Signs, exponents and products are worked on as 16-bit integers. Sums and quotients go through
// float32, whose 24 bits are at least twice a significand's 11 plus two, so rounding them a second
// time gives the same as rounding once.
#include "halves_vector.hpp"

#include "hear/hfp/float_mode.hpp"
#include "hear/hfp/packing.hpp"
#include "hear/hfp/simd.hpp"
#include "non_finite.hpp"

namespace hear::hfp::halves {
namespace {

using Words = simd::Vector<std::uint16_t>;
using Ints = simd::Vector<std::int16_t>;
using Pairs = simd::Vector<std::uint32_t>;
using Reals = simd::Vector<float>;

constexpr std::uint16_t kSign = 0x8000;
constexpr std::uint16_t kMagnitude = 0x7fff;
constexpr int kFloatBias = 127;
constexpr int kFloatFraction = 23;

Words words(auto vector) {
  return reinterpret_cast<Words>(vector);
}
Ints ints(auto vector) {
  return reinterpret_cast<Ints>(vector);
}
Pairs pairs(auto vector) {
  return reinterpret_cast<Pairs>(vector);
}
Words all(int value) {
  return Words{} + static_cast<std::uint16_t>(value);
}
Ints all_signed(int value) {
  return ints(all(value));
}
template <typename V>
V lesser(V left, V right) {
  return left < right ? left : right;
}
template <typename V>
V greater(V left, V right) {
  return left > right ? left : right;
}

// The even and the odd lanes of a vector, each as float32.
struct Floats {
  Reals even;
  Reals odd;
};

Floats to_floats(Words integers) {
  const auto convert = [](Pairs part) {
    return __builtin_convertvector(reinterpret_cast<simd::Vector<std::int32_t>>(part), Reals);
  };
  return {convert(pairs(integers) & 0xffff), convert(pairs(integers) >> 16)};
}

// 2^(field - 127), with the top bit of `sign`.
Floats powers_of_two(Ints field, Words sign = Words{}) {
  const Pairs tops = pairs(words(field) << (kFloatFraction - 16) | (sign & kSign));
  return {reinterpret_cast<Reals>(tops << 16), reinterpret_cast<Reals>(tops & 0xffff0000)};
}

Words low_halves(Pairs even, Pairs odd) {
  return words((even & 0xffff) | odd << 16);
}
Words high_halves(Pairs even, Pairs odd) {
  return words(even >> 16 | (odd & 0xffff0000));
}

// Drops `dropped` bits, to nearest even. The top bit must be clear.
template <typename V>
V round_off(V bits, int dropped, V below_half) {
  return (bits + below_half + (bits >> dropped & 1)) >> dropped;
}

// The fields of a lane.
struct Layout {
  explicit Layout(Format format)
      : fraction_bits(format.fraction_bits),
        ring(1 << format.exponent_bits),
        fraction_mask(all((1 << fraction_bits) - 1)),
        below_half(all((1 << (14 - fraction_bits)) - 1)) {}

  Words significand(Words lane) const { return (lane & fraction_mask) | (fraction_mask + 1); }

  // The magnitude of `lane` times a number from 1 to 2, whose leading one is the top bit of
  // `factor`. The top bit of the result is arbitrary.
  Words times(Words lane, Words factor) const {
    const Words aligned = lane << (15 - fraction_bits) | kSign;
    const Words high = simd::multiply_high(aligned, factor) | (words(aligned * factor != 0) & 1);
    const Words carried = words(ints(high) < 0);
    const Words fraction = (high + (high & ~carried)) & kMagnitude;
    return (((lane >> fraction_bits) - carried) << fraction_bits) +
           round_off(fraction, 15 - fraction_bits, below_half);
  }

  int fraction_bits;
  int ring;
  Words fraction_mask;
  Words below_half;
};

Words off_reserved(Words sign, Words magnitude) {
  return (sign & kSign) | words(greater(ints(magnitude & kMagnitude), all_signed(1)));
}

void transform(const std::byte* first, const std::byte* second, std::byte* out,
               std::size_t granules, auto operation) {
  constexpr std::size_t kGranuleBytes = 2 * kGranuleLanes;
  const std::size_t bytes = granules * kGranuleBytes;
  std::size_t done = 0;
  for (; done + simd::kBytes <= bytes; done += simd::kBytes) {
    simd::store(out + done,
                operation(simd::load<Words>(first + done), simd::load<Words>(second + done)));
  }
  if (done == bytes) return;
  Words left{};
  Words right{};
  std::memcpy(&left, first + done, kGranuleBytes);
  std::memcpy(&right, second + done, kGranuleBytes);
  const Words result = operation(left, right);
  std::memcpy(out + done, &result, kGranuleBytes);
}

// Shifts each significand left until its top bit is set, and lowers its exponent to match.
void normalise_subnormals(Words& significand, Words& exponent) {
#pragma GCC unroll 4
  for (int step = 8; step > 0; step /= 2) {
    const Ints is_short = significand >> (16 - step) == 0;
    significand = is_short ? significand << step : significand;
    exponent -= words(is_short) & all(step);
  }
}

template <Ieee kPlain>
void scale_as(const SumCoding& coding, const std::byte* values, const std::byte* noise,
              std::byte* lanes, std::size_t granules) {
  constexpr int kFraction = kPlain.fraction_bits;
  constexpr int kBias = kPlain.max_exponent();
  const Layout layout(coding.format());
  const Words zero_exponent = all(coding.zero_exponent());
  const Words stand_in_exponent = all(non_finite_exponent(coding));
  transform(values, noise, lanes, granules, [&](Words value, Words factor) {
    const Ints zero = (value & kMagnitude) == 0;
    const Words field = (value & kMagnitude) >> kFraction;
    Words sign = value & ~words(zero);
    Words significand = value << (15 - kFraction) | kSign;
    Words exponent = field - all(kBias);
    const Ints subnormal = (field == 0) & ~zero;
    const Ints non_finite = field == all(2 * kBias + 1);
    if (simd::any(subnormal | non_finite)) {
      significand ^= words(subnormal) & kSign;
      exponent -= words(subnormal);
      normalise_subnormals(significand, exponent);
      sign &= ~words(non_finite);
      significand = non_finite ? all(kSign) : significand;
      exponent = non_finite ? stand_in_exponent : exponent;
    }
    exponent = zero ? zero_exponent : exponent;
    return off_reserved(sign ^ factor,
                        layout.times(factor, significand) + (exponent << layout.fraction_bits));
  });
}

template <Ieee kPlain>
void unscale_as(const SumCoding& coding, const std::byte* lanes, const std::byte* noise,
                std::byte* values, std::size_t granules) {
  constexpr int kFraction = kPlain.fraction_bits;
  constexpr int kLeast = kPlain.min_exponent();
  constexpr int kBeyond = kPlain.max_exponent() + 1;
  constexpr auto kInfinity = static_cast<int>(kPlain.infinity());
  constexpr auto kNan = static_cast<int>(kPlain.nan());
  const Layout layout(coding.format());
  const Words ring_mask = all(layout.ring - 1);
  const Ints lowest = all_signed(coding.lowest_exponent());
  const Ints flush = all_signed(coding.flush_exponent());
  const Ints last_finite = all_signed(last_finite_exponent(coding));
  const DefaultFloatMode mode;
  transform(lanes, noise, values, granules, [&](Words lane, Words factor) {
    // The ratio of the significands is below 1 exactly if subtracting the fractions borrows.
    const Words turns = (lane - factor) >> layout.fraction_bits;
    const Ints exponent = ints((turns - words(lowest)) & ring_mask) + lowest;
    const Words above = layout.significand(lane);
    const Words below = layout.significand(factor);
    const Ints borrowed = ints(above) < ints(below);

    // Adding a power of two whose last place is the result's leaves its significand in the low
    // bits.
    const Ints held = greater(exponent, all_signed(kLeast));
    const Ints lost = lesser(held - exponent, all_signed(kFraction + 2));
    const Floats rounder =
        powers_of_two(lost + borrowed + all_signed(kFloatBias + kFloatFraction - kFraction));
    const Floats dividend = to_floats(above);
    const Floats divisor = to_floats(below);
    const Words significand = low_halves(pairs(dividend.even / divisor.even + rounder.even),
                                         pairs(dividend.odd / divisor.odd + rounder.odd));
    const Words field = words(lesser(held, all_signed(kBeyond)) - all_signed(kLeast)) << kFraction;
    const Words finite = ((lane ^ factor) & kSign) | lesser(field + significand, all(kInfinity));
    const Ints zero = ((lane & kMagnitude) == 0) | (exponent < flush);
    return (exponent > last_finite ? all(kNan) : finite) & ~words(zero);
  });
}

}  // namespace

[[gnu::flatten]] void add(Format format, const std::byte* left, const std::byte* right,
                          std::byte* total, std::size_t granules) {
  const Layout layout(format);
  const int fraction_bits = layout.fraction_bits;
  const int dropped = kFloatFraction - fraction_bits;
  const Pairs below_half = Pairs{} + ((1U << (dropped - 1)) - 1);
  const Ints ring = all_signed(layout.ring);
  const Ints half_ring = all_signed(layout.ring / 2);
  // If the exponents differ by more than this, the smaller operand cannot change the rounding.
  const Ints far = all_signed(fraction_bits + 3);
  const Ints bias = all_signed(kFloatBias + fraction_bits);
  const DefaultFloatMode mode;
  transform(left, right, total, granules, [&](Words first, Words second) {
    const Ints exponent = ints((first & kMagnitude) >> fraction_bits);
    const Ints difference = exponent - ints((second & kMagnitude) >> fraction_bits);
    const Ints ahead =
        difference + ((difference < -half_ring) & ring) - ((difference > half_ring) & ring);
    const Ints lifted = greater(ahead, -far);

    // The sum is computed as if the first operand were positive, and gets its sign afterwards.
    const Floats weight = powers_of_two(kFloatBias - lesser(lifted, far), first ^ second);
    const Floats base = to_floats(layout.significand(first));
    const Floats addend = to_floats(layout.significand(second));
    const Pairs even = pairs(simd::fused(addend.even, weight.even, base.even));
    const Pairs odd = pairs(simd::fused(addend.odd, weight.odd, base.odd));
    const Words top = high_halves(even, odd);
    const Words rounded = low_halves(round_off(even & 0x7fffffff, dropped, below_half),
                                     round_off(odd & 0x7fffffff, dropped, below_half));
    const Words offset = words(exponent + lifted - ahead - bias) << fraction_bits;
    const Words sum = off_reserved(top ^ first, rounded + offset) & words(top != 0);

    const Ints no_second = (second & kMagnitude) == 0;
    return (first & kMagnitude) == 0 ? second & (first | ~words(no_second))
                                     : (no_second ? first : sum);
  });
}

[[gnu::flatten]] void multiply(Format format, const std::byte* left, const std::byte* right,
                               std::byte* total, std::size_t granules) {
  const Layout layout(format);
  transform(left, right, total, granules, [&](Words first, Words second) {
    const Words magnitude = layout.times(first, second << (15 - layout.fraction_bits) | kSign) +
                            (second & ~layout.fraction_mask);
    return ((first ^ second) & kSign) | (magnitude & kMagnitude);
  });
}

[[gnu::flatten]] void scale(const SumCoding& coding, const std::byte* values,
                            const std::byte* noise, std::byte* lanes, std::size_t granules) {
  if (coding.plain() == kFloat16) return scale_as<kFloat16>(coding, values, noise, lanes, granules);
  scale_as<kBfloat16>(coding, values, noise, lanes, granules);
}

[[gnu::flatten]] void unscale(const SumCoding& coding, const std::byte* lanes,
                              const std::byte* noise, std::byte* values, std::size_t granules) {
  if (coding.plain() == kFloat16)
    return unscale_as<kFloat16>(coding, lanes, noise, values, granules);
  unscale_as<kBfloat16>(coding, lanes, noise, values, granules);
}

}  // namespace hear::hfp::halves
