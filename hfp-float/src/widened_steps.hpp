// What the widened kernels share: applying noise, and the loop over granules. Include it only from
// files that are built for the vector unit.
#pragma once

#include "hear/hfp/float_mode.hpp"
#include "widened_lanes.hpp"
#include "widened_vector.hpp"

namespace hear::hfp::widened {

// Adding this rounds a double below 2^51 to an integer, which the low bits then hold.
inline constexpr double kIntegerRounder = 0x1.8p52;
inline constexpr std::int64_t kIntegerRounderBits = 0x4338000000000000;

// value * factor / divisor, for magnitudes from 1 to 2 of at most 40 bits.
struct Ratio {
  Numbers estimate;
  Reals high;  // high + low is the exact product of the magnitudes
  Reals low;
  Reals divisor;

  // The magnitude has the true one's exponent, and rounds as the true one does to any precision up
  // to 39 bits.
  Numbers settled() const {
    constexpr double kRounder = kIntegerRounder * 0x1p-40;
    const Reals near = (estimate.magnitude + kRounder) - kRounder;
    // The fused step gives a multiple of 2^-79 below 2^-38, which is exact, so the sum has the true
    // sign.
    const Reals residual = simd::fused(-near, divisor, high) + low;
    return {estimate.sign, estimate.exponent, reals(ints(near) + (residual < 0) - (residual > 0))};
  }
};

inline Ratio ratio(const Numbers& value, const Numbers& factor, const Numbers& divisor) {
  const Reals high = value.magnitude * factor.magnitude;
  return {{value.sign ^ factor.sign ^ divisor.sign,
           value.exponent + factor.exponent - divisor.exponent, high / divisor.magnitude},
          high,
          simd::fused(value.magnitude, factor.magnitude, -high),
          divisor.magnitude};
}

class NoiseReader {
 public:
  NoiseReader(const Noise& noise, std::size_t first)
      : fraction_bits_(all(noise.fraction_bits)),
        above_(noise.above == nullptr ? nullptr : noise.above + first),
        below_(noise.below == nullptr ? nullptr : noise.below + first) {}

  Numbers above(std::size_t index) const { return read(above_, index); }
  Numbers below(std::size_t index) const { return read(below_, index); }
  Ratio apply(const Numbers& value, std::size_t index) const {
    return ratio(value, above(index), below(index));
  }

 private:
  Numbers read(const std::uint64_t* staged, std::size_t index) const {
    Words word{};
    if (staged != nullptr)
      word = simd::load<Words>(reinterpret_cast<const std::byte*>(staged + index));
    return {word, ints(word >> fraction_bits_), mantissa_of(word << (kHardware - fraction_bits_))};
  }

  Words fraction_bits_;
  const std::uint64_t* above_;
  const std::uint64_t* below_;
};

inline constexpr std::size_t kBatchGranules = 8;
inline constexpr std::size_t kBatchVectors = kBatchGranules * kVectors;

void run_steps(const auto* given, Words* results, std::size_t vectors, std::size_t first, auto step,
               auto... later_steps) {
  if constexpr (sizeof...(later_steps) == 0) {
    for (std::size_t v = 0; v < vectors; ++v) results[v] = step(given[v], first + v * kLanes);
  } else {
    decltype(step(*given, first)) between[kBatchVectors];
    for (std::size_t v = 0; v < vectors; ++v) between[v] = step(given[v], first + v * kLanes);
    run_steps(between, results, vectors, first, later_steps...);
  }
}

// Passes each vector of `in` through the steps, and writes what the last one returns. A step takes
// the result of the one before and the index of the vector's first element. Each step finishes a
// batch before the next starts, because the CPU overlaps short chains of dependent instructions
// far better than long ones.
void transform(Packing from, const std::byte* in, Packing to, std::byte* out, std::size_t granules,
               auto... steps) {
  const DefaultFloatMode mode;
  for (std::size_t done = 0; done < granules; done += kBatchGranules) {
    const std::size_t size = granules - done < kBatchGranules ? granules - done : kBatchGranules;
    Words batch[kBatchVectors];
    from.read(in + done * from.granule_bytes(), batch, size);
    run_steps(batch, batch, size * kVectors, done * kGranuleLanes, steps...);
    to.write(out + done * to.granule_bytes(), batch, size);
  }
}

}  // namespace hear::hfp::widened
