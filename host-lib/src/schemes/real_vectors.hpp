// Vectors of values on their way to and from integer lanes, with the bits of `quantise` and
// `dequantise`. Include it only from files that are built for the vector unit.
#pragma once

#include <type_traits>

#include "hear/hfp/simd_convert.hpp"

namespace hear {

// Clears the low bits that `dropped` has, and sets the next bit if any of them was set. Rounding
// the result to at least two bits fewer is the same as rounding `value`.
template <typename Words>
[[gnu::always_inline]] inline Words round_to_odd(Words value, Words dropped) {
  return (value | ((value & dropped) + dropped)) & ~dropped;
}

// Values of `kType` as `Real`, which is float for lanes of 16 or 32 bits and double for 64.
// A step takes as many values as a vector of floats holds. All functions need the default float
// mode.
template <hfp::Ieee kType, typename Lane>
struct RealVectors {
  using Real = std::conditional_t<sizeof(Lane) == 8, double, float>;
  using Int = typename simd::Types<Real>::Int;
  using Word = typename simd::Types<Real>::Word;
  using Reals = typename simd::Types<Real>::Reals;
  using Ints = typename simd::Types<Real>::Ints;
  using Words = typename simd::Types<Real>::Words;

  static constexpr hfp::Ieee kReal = simd::Types<Real>::kIeee;
  static constexpr Int kRealBias = kReal.max_exponent();
  static constexpr std::size_t kValueBytes = kType.bytes();
  static constexpr std::size_t kWidth = simd::kBytes / sizeof(Real);
  static constexpr std::size_t kStep = simd::kBytes / sizeof(float);
  // Whether every scale factor fits in `Real`. If not, `scale` multiplies in two steps.
  static constexpr bool kOneStep = kType.exponent_bits < kReal.exponent_bits;

  // Calls use(index, vector) on the values in turn. `count` is a multiple of the step.
  // Under `kFiniteOnly`, infinities and NaNs are read as zero.
  template <bool kFiniteOnly = false>
  [[gnu::always_inline]] static void read(const std::byte* values, std::size_t count, auto use) {
    const auto checked = [](auto vector) { return kFiniteOnly ? finite_or_zero(vector) : vector; };
    for (std::size_t i = 0; i < count; i += kStep, values += kStep * kValueBytes) {
      if constexpr (kType == hfp::kFloat64) {
        use(i, checked(simd::load<Reals>(values)));
        use(i + kWidth, checked(simd::load<Reals>(values + simd::kBytes)));
      } else if constexpr (kWidth == kStep) {
        use(i, checked(simd::load_floats<kType>(values)));
      } else {
        const simd::Vector<float> floats = checked(simd::load_floats<kType>(values));
        use(i, simd::widen(simd::low_half(floats)));
        use(i + kWidth, simd::widen(simd::high_half(floats)));
      }
    }
  }

  // Writes the vectors make(index), each rounded once.
  [[gnu::always_inline]] static void write(std::byte* values, std::size_t count, auto make) {
    for (std::size_t i = 0; i < count; i += kStep, values += kStep * kValueBytes) {
      if constexpr (kType == hfp::kFloat64) {
        simd::store(values, make(i));
        simd::store(values + simd::kBytes, make(i + kWidth));
      } else if constexpr (kWidth == kStep) {
        simd::store_floats<kType>(values, make(i));
      } else {
        simd::store_floats<kType>(values, simd::join(narrow(make(i)), narrow(make(i + kWidth))));
      }
    }
  }

  // Rounds to the nearest integers, which must fit.
  [[gnu::always_inline]] static void store_lanes(std::byte* lanes, std::size_t index, Reals value) {
    std::byte* target = lanes + index * sizeof(Lane);
    if constexpr (sizeof(Lane) == 8) {
      simd::store(target, simd::nearest_int64(value));
    } else if constexpr (sizeof(Lane) == 4) {
      simd::store(target, simd::nearest_int32(value));
    } else {
      simd::store_halfwords(target, reinterpret_cast<Words>(simd::nearest_int32(value)) & 0xffff);
    }
  }

  [[gnu::always_inline]] static Reals load_lanes(const std::byte* lanes, std::size_t index) {
    const std::byte* source = lanes + index * sizeof(Lane);
    if constexpr (sizeof(Lane) == 2) {
      const Ints halves = simd::widen_halfwords(source, Int{});
      return __builtin_convertvector((halves ^ 0x8000) - 0x8000, Reals);
    } else {
      return to_reals(simd::load<Ints>(source));
    }
  }

  // Rounds to nearest if `Real` is the values' type. Otherwise `write` rounds to nearest later, so
  // this rounds to odd.
  [[gnu::always_inline]] static Reals to_reals(Ints integers) {
    if constexpr (kType != kReal) {
      constexpr int kPrecision = kReal.fraction_bits + 1;
      constexpr Word kExcess = (Word{1} << (8 * sizeof(Word) - kPrecision)) - 1;
      const auto words = reinterpret_cast<Words>(integers);
      const Ints fits = (words + (Word{1} << kPrecision)) >> (kPrecision + 1) == 0;
      integers =
          reinterpret_cast<Ints>(round_to_odd(words, ~reinterpret_cast<Words>(fits) & kExcess));
    }
    if constexpr (sizeof(Lane) == 8) {
      return simd::to_double(integers);
    } else {
      return __builtin_convertvector(integers, Reals);
    }
  }

  // The exponent must be that of a normal number.
  [[gnu::always_inline]] static Reals power_of_two(Int exponent) {
    return with_field(Ints{} + (exponent + kRealBias));
  }

  // value * 2^(common + own).
  [[gnu::always_inline]] static Reals scale(Reals value, Int common, Ints own) {
    if constexpr (kOneStep) return value * with_field(own + (common + kRealBias));
    const auto fields = reinterpret_cast<Words>(own + (common + 2 * kRealBias));
    const Words first = fields >> 1;
    return value * with_field(first) * with_field(fields - first);
  }

  // An infinity where one mask is set, NaN where both are, and `value` elsewhere.
  [[gnu::always_inline]] static Reals flagged(Reals value, Ints plus, Ints minus) {
    constexpr auto kInfinity = static_cast<Int>(kReal.infinity());
    constexpr auto kSign = static_cast<Int>(kReal.sign_bit());
    constexpr auto kNan = static_cast<Int>(kReal.nan());
    const Ints special = kInfinity | (minus & ~plus & kSign) | (minus & plus & kNan);
    return reinterpret_cast<Reals>((plus | minus) != 0 ? special : reinterpret_cast<Ints>(value));
  }

 private:
  [[gnu::always_inline]] static Reals with_field(auto field) {
    return reinterpret_cast<Reals>(reinterpret_cast<Words>(field) << kReal.fraction_bits);
  }

  template <typename Floats>
  [[gnu::always_inline]] static Floats finite_or_zero(Floats value) {
    using Types = simd::Types<std::remove_cvref_t<decltype(value[0])>>;
    constexpr auto kInfinity = static_cast<typename Types::Int>(Types::kIeee.infinity());
    const auto bits = reinterpret_cast<typename Types::Ints>(value);
    return reinterpret_cast<Floats>(bits & ~((bits & kInfinity) == kInfinity));
  }

  // A 16-bit value is rounded again, so it keeps just two more bits here, which a float holds.
  [[gnu::always_inline]] static simd::HalfVector<float> narrow(simd::Vector<double> value) {
    if constexpr (kValueBytes == 2) {
      constexpr Word kDropped = (Word{1} << (kReal.fraction_bits - kType.fraction_bits - 2)) - 1;
      value =
          reinterpret_cast<Reals>(round_to_odd(reinterpret_cast<Words>(value), Words{} + kDropped));
    }
    return simd::narrow(value);
  }
};

}  // namespace hear
