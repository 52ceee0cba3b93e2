// Exponential::log_uniform for many elements. The noise is secret, so the code must not branch to a
// scalar fallback when a rounding is close. Instead every step of Horner's rule, sum = floor((sum +
// coefficient) * argument / 2^64), is reproduced exactly. The steps whose sums fit a double run on
// the vector unit, and the last five on the integer multiplier.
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

// The steps on the vector unit, for one group. They round toward zero. The argument is high + low,
// where `high` is a multiple of 2^-52. Since sum * low is below 1, cutting it off loses no multiple
// of 2^-52, so the fused sum has the exact one's integer part.
class LeadingSteps {
 public:
  explicit LeadingSteps(const std::byte* pad) {
    constexpr std::uint64_t kLowScale = std::uint64_t{kBias - 12} << kHardware;
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kGroupVectors; ++v) {
      const Words argument = block_words<1>(pad + v * kLanes * kBlockBytes);
      high_[v] = reals(argument >> 12 | kOne) - 1;
      low_[v] = reals((argument & 0xfff) | kLowScale) - 0x1p-12;
      lifted_[v] = Reals{} + 0x1p52;
    }
  }

  void take(double lowered_coefficient) {
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kGroupVectors; ++v) {
      const Reals sum = lifted_[v] + lowered_coefficient;
      lifted_[v] = simd::fused(sum, high_[v], sum * low_[v]) + 0x1p52;
    }
  }

  void store(std::uint64_t* sums) const {
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kGroupVectors; ++v) {
      simd::store(reinterpret_cast<std::byte*>(sums + v * kLanes),
                  words(lifted_[v]) - kTwoTo52Bits);
    }
  }

 private:
  Reals high_[kGroupVectors];
  Reals low_[kGroupVectors];
  Reals lifted_[kGroupVectors];  // 2^52 plus the sum
};

// The steps on the integer multiplier, for `kLanes` elements.
void last_steps(const std::uint64_t* coefficients, const std::byte* pad, std::uint64_t* sums) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i < kLanes; ++i) {
    const auto argument = simd::load<std::uint64_t>(pad + i * kBlockBytes + 8);
    std::uint64_t sum = sums[i];
#pragma GCC unroll 5
    for (int k = kIntegerSteps; k >= 1; --k) {
      sum = static_cast<std::uint64_t>(Bits{sum + coefficients[k]} * argument >> 64);
    }
    sums[i] = sum;
  }
}

// A group's last steps alternate with the next group's leading ones, which keeps both units busy.
[[gnu::noinline, gnu::flatten]] void evaluate(int degree, const std::byte* pad, std::uint64_t* sums,
                                              std::size_t count) {
  std::uint64_t coefficients[kIntegerSteps + 1] = {};
  double lowered[16];  // each coefficient less 2^52; 38 fraction bits take degree 13
  for (int k = 1; k <= degree; ++k) {
    const std::uint64_t coefficient = Exponential::coefficient(k);
    if (k <= kIntegerSteps) {
      coefficients[k] = coefficient;
    } else {
      lowered[k] = static_cast<double>(static_cast<std::int64_t>(coefficient - (1ULL << 52)));
    }
  }
  std::size_t finished = 0;
  const auto finish_some = [&] {
    last_steps(coefficients, pad + finished * kBlockBytes, sums + finished);
    finished += kLanes;
  };
  for (std::size_t first = 0; first < count; first += kGroupVectors * kLanes) {
    LeadingSteps group(pad + first * kBlockBytes);
    for (int k = degree; k > kIntegerSteps; --k) {
      group.take(lowered[k]);
      if (finished < first) finish_some();
    }
    while (finished < first) finish_some();
    group.store(sums + first);
  }
  while (finished < count) finish_some();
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
  const std::size_t count = groups * kNoiseGroup;
  {
    const FloatMode<Rounding::toward_zero> mode;
    evaluate(exponential.degree(), pad, noise, count);
  }
  finish(exponential.format().fraction_bits, pad, noise, count);
}

}  // namespace hear::hfp::widened
