// Packed lanes and IEEE values as vectors of doubles with separate exponents. Nothing here branches
// on a lane. Include it only from files that are built for the vector unit.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hear/hfp/packing.hpp"
#include "hear/hfp/simd.hpp"

namespace hear::hfp::widened {

using Reals = simd::Vector<double>;
using Ints = simd::Vector<std::int64_t>;
using Words = simd::Vector<std::uint64_t>;

inline constexpr std::size_t kLanes = simd::kBytes / sizeof(double);
inline constexpr std::size_t kVectors = kGranuleLanes / kLanes;
inline constexpr int kHardware = kFloat64.fraction_bits;
inline constexpr std::int64_t kBias = kFloat64.max_exponent();
inline constexpr std::uint64_t kSign = kFloat64.sign_bit();
inline constexpr std::uint64_t kFractionMask = (std::uint64_t{1} << kHardware) - 1;
inline constexpr std::uint64_t kOne = std::uint64_t{kBias} << kHardware;

inline Ints ints(auto vector) {
  return reinterpret_cast<Ints>(vector);
}
inline Words words(auto vector) {
  return reinterpret_cast<Words>(vector);
}
inline Reals reals(auto vector) {
  return reinterpret_cast<Reals>(vector);
}
inline Words all(std::uint64_t value) {
  return Words{} + value;
}
inline Ints lesser(Ints left, Ints right) {
  return left < right ? left : right;
}
inline Ints greater(Ints left, Ints right) {
  return left > right ? left : right;
}
inline Reals absolute(Reals value) {
  return reals(words(value) & ~kSign);
}
inline Reals mantissa_of(Words bits) {
  return reals((bits & kFractionMask) | kOne);
}
inline Ints exponent_of(Reals positive) {
  return ints(words(positive) >> kHardware) - kBias;
}

// magnitude * 2^exponent. Only the top bit of `sign` counts.
struct Numbers {
  Words sign;
  Ints exponent;
  Reals magnitude;

  // With the magnitude in [1, 2).
  Numbers normalised() const {
    return {sign, exponent + exponent_of(magnitude), mantissa_of(words(magnitude))};
  }
};

inline Numbers powers_of_two(Ints exponent) {
  return {Words{}, exponent, Reals{} + 1};
}

inline Numbers pick(Ints mask, const Numbers& set, const Numbers& clear) {
  return {mask ? set.sign : clear.sign, mask ? set.exponent : clear.exponent,
          mask ? set.magnitude : clear.magnitude};
}

// Reads and writes granules whose lanes have two or four whole bytes.
class Packing {
 public:
  explicit Packing(int lane_bits) : whole_bits_(lane_bits / 8 * 8), bits_(lane_bits) {}

  std::size_t granule_bytes() const { return static_cast<std::size_t>(bits_); }

  // Each granule takes kVectors vectors, in which the lanes are right-aligned.
  void read(const std::byte* bytes, Words* vectors, std::size_t granules) const {
    for (; granules > 0; --granules, bytes += bits_, vectors += kVectors) {
      for (std::size_t v = 0; v < kVectors; ++v) {
        vectors[v] = whole_bits_ == 16
                         ? words(simd::widen_halfwords(bytes + 2 * kLanes * v, std::int64_t{}))
                         : simd::widen_words(bytes + 4 * kLanes * v);
      }
      for (int bit = whole_bits_; bit < bits_; ++bit) {
        const Words plane = all(static_cast<std::uint64_t>(bytes[bit]));
        for (std::size_t v = 0; v < kVectors; ++v) {
          Words places;
          for (std::size_t i = 0; i < kLanes; ++i) places[i] = v * kLanes + i;
          vectors[v] |= (plane >> places & 1) << bit;
        }
      }
    }
  }

  void write(std::byte* bytes, const Words* vectors, std::size_t granules) const {
    for (; granules > 0; --granules, bytes += bits_, vectors += kVectors) {
      for (std::size_t v = 0; v < kVectors; ++v) {
        if (whole_bits_ == 16) {
          simd::store_low_halfwords(bytes + 2 * kLanes * v, vectors[v]);
        } else {
          simd::store_low_words(bytes + 4 * kLanes * v, vectors[v]);
        }
      }
      for (int bit = whole_bits_; bit < bits_; ++bit) {
        unsigned plane = 0;
        for (std::size_t v = 0; v < kVectors; ++v) {
          plane |= simd::sign_bits(ints(vectors[v] << (63 - bit))) << (v * kLanes);
        }
        bytes[bit] = static_cast<std::byte>(plane);
      }
    }
  }

 private:
  int whole_bits_;
  int bits_;
};

class LaneCodec : public Packing {
 public:
  explicit LaneCodec(Format format)
      : Packing(1 + format.exponent_bits + format.fraction_bits),
        fraction_bits_(all(format.fraction_bits)),
        dropped_(kHardware - fraction_bits_),
        sign_shift_(63 - format.exponent_bits - fraction_bits_),
        below_half_((all(1) << (dropped_ - 1)) - 1),
        magnitude_mask_(~kSign >> sign_shift_),
        ring_mask_(ints(magnitude_mask_ >> fraction_bits_)) {}

  Ints ring_mask() const { return ring_mask_; }
  Ints is_reserved(Words lane) const { return (lane & magnitude_mask_) == 0; }
  Words off_reserved(Words lane) const { return lane - words(is_reserved(lane)); }
  Words staged(Words lane) const { return (lane << sign_shift_ & kSign) | lane; }

  // The exponents come out with a multiple of the ring's size added.
  Numbers unpack(Words lane) const {
    return {lane << sign_shift_, ints(lane >> fraction_bits_), mantissa_of(lane << dropped_)};
  }

  // Rounds, and wraps the exponent round the ring.
  Words pack(const Numbers& numbers) const {
    const Words bits = words(numbers.magnitude);
    const Words rounded = (bits + below_half_ + (bits >> dropped_ & 1)) >> dropped_;
    const Words magnitude = rounded + (words(numbers.exponent - kBias) << fraction_bits_);
    return (numbers.sign & kSign) >> sign_shift_ | (magnitude & magnitude_mask_);
  }

  // Normalises, and moves the exponent into [lowest, lowest + ring).
  Numbers unwrap(const Numbers& numbers, Ints lowest) const {
    Numbers normal = numbers.normalised();
    normal.exponent = ((normal.exponent - lowest) & ring_mask_) + lowest;
    return normal;
  }

 private:
  Words fraction_bits_;
  Words dropped_;
  Words sign_shift_;
  Words below_half_;
  Words magnitude_mask_;
  Ints ring_mask_;
};

class IeeeCodec : public Packing {
 public:
  explicit IeeeCodec(Ieee type)
      : Packing(1 + type.exponent_bits + type.fraction_bits),
        fraction_bits_(all(type.fraction_bits)),
        sign_shift_(63 - type.exponent_bits - fraction_bits_),
        magnitude_mask_(~kSign >> sign_shift_),
        infinity_(ints(magnitude_mask_ >> fraction_bits_ << fraction_bits_)),
        least_(ints(2 - (all(1) << (type.exponent_bits - 1)))) {}

  Ints is_zero(Words bits) const { return (bits & magnitude_mask_) == 0; }
  Ints is_finite(Words bits) const { return ints(bits & magnitude_mask_) < infinity_; }
  Words nan() const { return words(infinity_) | all(1) << (fraction_bits_ - 1); }

  // Exact for finite values.
  Reals magnitude(Words bits) const {
    const Words aligned = (bits & magnitude_mask_) << (kHardware - fraction_bits_);
    const Words smallest_normal = words(least_ + kBias) << kHardware;
    const Reals subnormal = reals(aligned | smallest_normal) - reals(smallest_normal);
    const Reals normal = reals(aligned + smallest_normal - (kFractionMask + 1));
    return aligned >> kHardware == 0 ? subnormal : normal;
  }
  Words sign(Words bits) const { return bits << sign_shift_ & kSign; }

  // For finite, nonzero values.
  Numbers unpack(Words bits) const {
    return Numbers{bits << sign_shift_, Ints{}, magnitude(bits)}.normalised();
  }

  // Rounds normalised numbers, to a subnormal, zero or infinity if need be.
  Words pack(const Numbers& numbers) const {
    const Ints held = greater(numbers.exponent, least_);
    const Ints lost = lesser(held - numbers.exponent, ints(fraction_bits_) + 2);
    // Adding a power of two whose last place is the result's leaves its significand in the low
    // bits.
    const Words rounder = (words(lost) + (kBias + kHardware - fraction_bits_)) << kHardware;
    const Words significand = words(numbers.magnitude + reals(rounder)) - rounder;
    const Words magnitude = (words(held - least_) << fraction_bits_) + significand;
    return (numbers.sign & kSign) >> sign_shift_ | words(lesser(ints(magnitude), infinity_));
  }

 private:
  Words fraction_bits_;
  Words sign_shift_;
  Words magnitude_mask_;
  Ints infinity_;
  Ints least_;  // the exponent of the smallest normal value
};

}  // namespace hear::hfp::widened
