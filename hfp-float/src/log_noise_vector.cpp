// Exponential::log_uniform for many elements. The noise is secret, so no rounding may be left in
// doubt: every step of Horner's rule, sum = floor((sum + coefficient) * argument / 2^64), is
// repeated exactly. The steps whose sums fit a double run on the vector unit, and the last five on
// the integer multiplier.
#include "hear/hfp/float_mode.hpp"
#include "widened_lanes.hpp"
#include "widened_vector.hpp"

namespace hear::hfp::widened {
namespace {

// From coefficient 6 up, the sums are below 2^52.
constexpr int kIntegerSteps = 5;
constexpr std::size_t kGroupVectors = 8;
constexpr std::size_t kBlockBytes = 16;
constexpr std::uint64_t kTwoTo52Bits = std::uint64_t{kBias + kHardware} << kHardware;
static_assert(kNoiseGroup % (kGroupVectors * kLanes) == 0);

// The low or the high words of `kLanes` blocks.
template <int kHigh>
Words block_words(const std::byte* pad) {
  return simd::every_other<kHigh>(simd::load<Words>(pad), simd::load<Words>(pad + simd::kBytes));
}

// Rounds toward zero. The argument is high + low, where `high` is a multiple of 2^-52. Since sum *
// low is below 1, cutting it off loses no multiple of 2^-52, so the fused sum has the exact one's
// integer part.
[[gnu::noinline, gnu::flatten]] void leading_steps(const double* coefficients, int degree,
                                                   const std::byte* pad, std::uint64_t* sums,
                                                   std::size_t count) {
  constexpr std::uint64_t kLowScale = std::uint64_t{kBias - 12} << kHardware;
  for (std::size_t first = 0; first < count; first += kGroupVectors * kLanes) {
    Reals high[kGroupVectors];
    Reals low[kGroupVectors];
    Reals lifted[kGroupVectors];  // 2^52 plus the sum
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kGroupVectors; ++v) {
      const Words argument = block_words<1>(pad + (first + v * kLanes) * kBlockBytes);
      high[v] = reals(argument >> 12 | kOne) - 1;
      low[v] = reals((argument & 0xfff) | kLowScale) - 0x1p-12;
      lifted[v] = Reals{} + 0x1p52;
    }
    for (int k = degree; k > kIntegerSteps; --k) {
#pragma GCC unroll 8
      for (std::size_t v = 0; v < kGroupVectors; ++v) {
        const Reals sum = lifted[v] + coefficients[k];
        lifted[v] = simd::fused(sum, high[v], sum * low[v]) + 0x1p52;
      }
    }
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kGroupVectors; ++v) {
      simd::store(reinterpret_cast<std::byte*>(sums + first + v * kLanes),
                  words(lifted[v]) - kTwoTo52Bits);
    }
  }
}

void last_steps(int degree, const std::byte* pad, std::uint64_t* sums, std::size_t count) {
  std::uint64_t coefficients[kIntegerSteps + 1] = {};
  for (int k = 1; k <= kIntegerSteps && k <= degree; ++k)
    coefficients[k] = Exponential::coefficient(k);
#pragma GCC unroll 8
  for (std::size_t i = 0; i < count; ++i) {
    const auto argument = simd::load<std::uint64_t>(pad + i * kBlockBytes + 8);
    std::uint64_t sum = sums[i];
#pragma GCC unroll 5
    for (int k = kIntegerSteps; k >= 1; --k) {
      sum = static_cast<std::uint64_t>(Bits{sum + coefficients[k]} * argument >> 64);
    }
    sums[i] = sum;
  }
}

// Rounds each sum to a fraction, and puts the block's sign and exponent above it.
void finish(int fraction_bits, const std::byte* pad, std::uint64_t* noise, std::size_t count) {
  const Words kept = all(fraction_bits);
  const Words dropped = 64 - kept;
  const Words dropped_mask = ~Words{} >> kept;
  for (std::size_t i = 0; i < count; i += kLanes) {
    auto* place = reinterpret_cast<std::byte*>(noise + i);
    const auto sum = simd::load<Words>(place);
    const Words random = block_words<0>(pad + i * kBlockBytes);
    const Words whole = sum >> dropped;
    const Words up = ((sum & dropped_mask) + (dropped_mask >> 1) + (whole & 1)) >> dropped;
    const Words exponent = random >> 1 & ((1 << Exponential::kRandomExponentBits) - 1);
    simd::store(place, random << 63 | ((exponent << kept) + whole + up));
  }
}

}  // namespace

[[gnu::flatten]] void stage_log_uniform(const Exponential& exponential, const std::byte* pad,
                                        std::uint64_t* noise, std::size_t groups) {
  const int degree = exponential.degree();
  const std::size_t count = groups * kNoiseGroup;
  double lowered[16];  // each coefficient less 2^52; 38 fraction bits take degree 13
  for (int k = kIntegerSteps + 1; k <= degree; ++k) {
    lowered[k] = static_cast<double>(static_cast<std::int64_t>(Exponential::coefficient(k)) -
                                     (std::int64_t{1} << 52));
  }
  {
    const FloatMode<Rounding::toward_zero> mode;
    leading_steps(lowered, degree, pad, noise, count);
  }
  last_steps(degree, pad, noise, count);
  finish(exponential.format().fraction_bits, pad, noise, count);
}

}  // namespace hear::hfp::widened
