// `scaled` on the hardware's floats, with the bits of the scalar code.
//
// Scaling by a power of two is exact, or underflows only on the way to a field of 0. No quantum is
// below the type's, so a subnormal result is exact. Where a sum passes through a wider float, its
// low bits are first folded into one sticky bit, so that it is rounded only once.
#include <type_traits>

#include "hear/hfp/simd_convert.hpp"
#include "schemes/scaled_kernels.hpp"

namespace hear {
namespace {

using simd::Vector;
using Floats = Vector<float>;
using Doubles = Vector<double>;
using Ints = Vector<std::int32_t>;
using Words = Vector<std::uint32_t>;
using Longs = Vector<std::int64_t>;
using Unsigned = Vector<std::uint64_t>;

constexpr std::size_t kFloats = simd::kBytes / sizeof(float);
constexpr std::size_t kDoubles = simd::kBytes / sizeof(double);

// The exponent must be that of a normal number.
template <typename Real>
Real power_of_two(int exponent) {
  constexpr hfp::Ieee kType = simd::Types<Real>::kIeee;
  const auto field = static_cast<typename simd::Types<Real>::Word>(exponent) + kType.max_exponent();
  return __builtin_bit_cast(Real, field << kType.fraction_bits);
}

// Calls step(index, scale) for the first of every kStride elements, where scale(vector) multiplies
// by 2^exponent. A power that lies outside the type takes two multiplications.
template <typename Real, std::size_t kStride>
[[gnu::always_inline]] inline void for_each_scaled(std::size_t count, int exponent, auto step) {
  constexpr hfp::Ieee kType = simd::Types<Real>::kIeee;
  if (exponent >= kType.min_exponent() && exponent <= kType.max_exponent()) {
    const Real factor = power_of_two<Real>(exponent);
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; i += kStride) {
      step(i, [=](Vector<Real> value) { return value * factor; });
    }
    return;
  }
  const Real first = power_of_two<Real>(exponent / 2);
  const Real second = power_of_two<Real>(exponent - exponent / 2);
  for (std::size_t i = 0; i < count; i += kStride) {
    step(i, [=](Vector<Real> value) { return value * first * second; });
  }
}

// Conversions between doubles and signed integers of up to kBits. Adding 1.5 * 2^52 leaves a short
// integer in a double's low bits, which is far quicker than AVX2's way for long ones.
constexpr int kShortIntegerBits = 51;
constexpr double kIntegerBias = 0x1.8p52;
constexpr auto kIntegerBiasBits = __builtin_bit_cast(std::uint64_t, kIntegerBias);

template <int kBits>
Longs nearest_integer(Doubles value) {
  if constexpr (kBits > kShortIntegerBits) return simd::nearest_int64(value);
  return reinterpret_cast<Longs>(reinterpret_cast<Unsigned>(value + kIntegerBias) -
                                 kIntegerBiasBits);
}

template <int kBits>
Doubles to_double(Longs value) {
  if constexpr (kBits > kShortIntegerBits) return simd::to_double(value);
  return reinterpret_cast<Doubles>(reinterpret_cast<Unsigned>(value) + kIntegerBiasBits) -
         kIntegerBias;
}

// Clears the low `kBits` bits, and sets the next one if any of them was set.
template <int kBits, typename V>
V sticky(V value) {
  constexpr int kLow = (1 << kBits) - 1;
  return (value | ((value & kLow) + kLow)) & ~kLow;
}

// Applies `sticky` in the lanes whose signed value needs more than `kExactBits` bits.
template <int kExactBits, int kBits, typename Signed>
Signed sticky_if_long(Signed value) {
  using Int = std::remove_reference_t<decltype(value[0])>;
  using Bits = Vector<std::make_unsigned_t<Int>>;
  const Bits above = (reinterpret_cast<Bits>(value) + (Int{1} << kExactBits)) >> (kExactBits + 1);
  return above == 0 ? value : sticky<kBits>(value);
}

template <typename V>
V larger(V left, V right) {
  return left > right ? left : right;
}

// The largest lane, by folding the vector onto its lower half.
template <typename Int, std::size_t kVectorBytes>
Int largest_lane(const void* lanes) {
  using Half [[gnu::vector_size(kVectorBytes / 2)]] = Int;
  Half halves[2];
  std::memcpy(&halves, lanes, kVectorBytes);
  const Half most = larger(halves[0], halves[1]);
  if constexpr (kVectorBytes == 2 * sizeof(Int)) {
    return most[0];
  } else {
    return largest_lane<Int, kVectorBytes / 2>(&most);
  }
}

// Magnitudes are ordered as their bits are.
template <typename Int>
std::uint64_t largest(const std::byte* values, std::size_t count) {
  constexpr auto kMagnitude = static_cast<Int>(~std::uint64_t{} >> (65 - 8 * sizeof(Int)));
  const auto magnitude = [&](std::size_t offset) {
    return simd::load<Vector<Int>>(values + offset) & kMagnitude;
  };
  const std::size_t bytes = count * sizeof(Int);
  Vector<Int> most[4] = {};
  std::size_t done = 0;
  for (; done + sizeof(most) <= bytes; done += sizeof(most)) {
    for (std::size_t i = 0; i < 4; ++i)
      most[i] = larger(most[i], magnitude(done + i * simd::kBytes));
  }
  Vector<Int> all = larger(larger(most[0], most[1]), larger(most[2], most[3]));
  for (; done < bytes; done += simd::kBytes) all = larger(all, magnitude(done));
  return largest_lane<Int, simd::kBytes>(&all);
}

// AVX2 has no maximum of int64. The maximum of doubles can drop a NaN, so the maximum of the
// values' top 32 bits is kept too, and reveals one.
std::uint64_t largest_float64(const std::byte* values, std::size_t count) {
  Doubles most[4] = {};
  Ints most_of_halves{};
  for (std::size_t done = 0; done < 8 * count; done += sizeof(most)) {
    for (std::size_t i = 0; i < 4; ++i) {
      const Longs magnitude = simd::load<Longs>(values + done + i * simd::kBytes) & INT64_MAX;
      most[i] = larger(most[i], reinterpret_cast<Doubles>(magnitude));
      most_of_halves = larger(most_of_halves, reinterpret_cast<Ints>(magnitude));
    }
  }
  const Doubles all = larger(larger(most[0], most[1]), larger(most[2], most[3]));
  const Longs bits =
      larger(reinterpret_cast<Longs>(all), reinterpret_cast<Longs>(most_of_halves) & ~0xffffffffL);
  return largest_lane<std::int64_t, simd::kBytes>(&bits);
}

template <hfp::Ieee kType>
constexpr auto kLargest = kType.bytes() == 2   ? largest<std::int16_t>
                          : kType.bytes() == 4 ? largest<std::int32_t>
                                               : largest_float64;

// In the next two structs, a field is converted from the top half of an int32, where it keeps its
// sign.
struct Bfloat16In16Bits {
  static constexpr std::uint32_t kTopHalf = 0xffff0000;

  static void quantise(const std::byte* values, std::size_t count, int quantum, std::byte* fields) {
    for_each_scaled<float, 2 * kFloats>(count, -quantum, [=](std::size_t i, auto scale) {
      const auto field = [=](Words value) {
        return reinterpret_cast<Words>(simd::nearest_int32(scale(reinterpret_cast<Floats>(value))));
      };
      const auto pairs = simd::load<Words>(values + 2 * i);
      simd::store(fields + 2 * i, (field(pairs << 16) & 0xffff) | field(pairs & kTopHalf) << 16);
    });
  }

  static void dequantise(const std::byte* fields, std::size_t count, int quantum,
                         std::byte* values) {
    for_each_scaled<float, 2 * kFloats>(count, quantum - 16, [=](std::size_t i, auto scale) {
      const auto value = [=](Words field) {
        return simd::bfloat16_in_top_half(
            scale(__builtin_convertvector(reinterpret_cast<Ints>(field), Floats)));
      };
      const auto pairs = simd::load<Words>(fields + 2 * i);
      simd::store(values + 2 * i, value(pairs << 16) >> 16 | (value(pairs & kTopHalf) & kTopHalf));
    });
  }

  static constexpr ScaledKernels kTable{kLargest<hfp::kBfloat16>, quantise, dequantise};
};

struct Float16In16Bits {
  static void quantise(const std::byte* values, std::size_t count, int quantum, std::byte* fields) {
    for_each_scaled<float, kFloats>(count, -quantum, [=](std::size_t i, auto scale) {
      const Ints field = simd::nearest_int32(scale(simd::load_float16(values + 2 * i)));
      simd::store_halfwords(fields + 2 * i, reinterpret_cast<Words>(field) & 0xffff);
    });
  }

  static void dequantise(const std::byte* fields, std::size_t count, int quantum,
                         std::byte* values) {
    for_each_scaled<float, kFloats>(count, quantum - 16, [=](std::size_t i, auto scale) {
      const auto field = reinterpret_cast<Ints>(
          reinterpret_cast<Words>(simd::widen_halfwords(fields + 2 * i, std::int32_t{})) << 16);
      simd::store_float16(values + 2 * i, scale(__builtin_convertvector(field, Floats)));
    });
  }

  static constexpr ScaledKernels kTable{kLargest<hfp::kFloat16>, quantise, dequantise};
};

// Types up to float32, with fields of up to kBits in an int32.
template <hfp::Ieee kType, int kBits>
struct ShortFields {
  static void quantise(const std::byte* values, std::size_t count, int quantum, std::byte* fields) {
    for_each_scaled<float, kFloats>(count, -quantum, [=](std::size_t i, auto scale) {
      const Floats value = simd::load_floats<kType>(values + i * kType.bytes());
      simd::store(fields + 4 * i, simd::nearest_int32(scale(value)));
    });
  }

  static void dequantise(const std::byte* fields, std::size_t count, int quantum,
                         std::byte* values) {
    for_each_scaled<float, kFloats>(count, quantum, [=](std::size_t i, auto scale) {
      auto sum = simd::load<Ints>(fields + 4 * i);
      if constexpr (kType.bytes() == 2 && kBits > 24) sum = sticky_if_long<24, 8>(sum);
      simd::store_floats<kType>(values + i * kType.bytes(),
                                scale(__builtin_convertvector(sum, Floats)));
    });
  }

  static constexpr ScaledKernels kTable{kLargest<kType>, quantise, dequantise};
};

// Types up to float32, with fields of up to kBits in an int64. A double holds each of their quanta.
template <hfp::Ieee kType, int kBits>
struct LongFields {
  static void quantise(const std::byte* values, std::size_t count, int quantum, std::byte* fields) {
    const auto factor = power_of_two<double>(-quantum);
    for (std::size_t i = 0; i < count; i += kFloats) {
      const Floats value = simd::load_floats<kType>(values + i * kType.bytes());
      simd::store(fields + 8 * i,
                  nearest_integer<kBits>(simd::widen(simd::low_half(value)) * factor));
      simd::store(fields + 8 * (i + kDoubles),
                  nearest_integer<kBits>(simd::widen(simd::high_half(value)) * factor));
    }
  }

  static void dequantise(const std::byte* fields, std::size_t count, int quantum,
                         std::byte* values) {
    const auto factor = power_of_two<double>(quantum);
    const auto half = [&](std::size_t index) {
      auto sum = simd::load<Longs>(fields + 8 * index);
      if constexpr (kBits > 53) sum = sticky_if_long<53, 11>(sum);
      Doubles value = to_double<kBits>(sum) * factor;
      if constexpr (kType.bytes() == 2) {
        value = reinterpret_cast<Doubles>(sticky<30>(reinterpret_cast<Longs>(value)));
      }
      return simd::narrow(value);
    };
    for (std::size_t i = 0; i < count; i += kFloats) {
      simd::store_floats<kType>(values + i * kType.bytes(),
                                simd::join(half(i), half(i + kDoubles)));
    }
  }

  static constexpr ScaledKernels kTable{kLargest<kType>, quantise, dequantise};
};

struct Float64 {
  static void quantise(const std::byte* values, std::size_t count, int quantum, std::byte* fields) {
    for_each_scaled<double, kDoubles>(count, -quantum, [=](std::size_t i, auto scale) {
      simd::store(fields + 8 * i, simd::nearest_int64(scale(simd::load<Doubles>(values + 8 * i))));
    });
  }

  static void dequantise(const std::byte* fields, std::size_t count, int quantum,
                         std::byte* values) {
    for_each_scaled<double, kDoubles>(count, quantum, [=](std::size_t i, auto scale) {
      simd::store(values + 8 * i, scale(simd::to_double(simd::load<Longs>(fields + 8 * i))));
    });
  }

  static constexpr ScaledKernels kTable{kLargest<hfp::kFloat64>, quantise, dequantise};
};

// float64 with fields of two words, the second of up to kHighBits.
template <int kHighBits>
struct WideFloat64 {
  static constexpr std::uint64_t kLowMask = (std::uint64_t{1} << kLowFieldBits) - 1;
  static constexpr double kHighUnit = kLowMask + 1;

  static void quantise(const std::byte* values, std::size_t count, int quantum, std::byte* fields) {
    for_each_scaled<double, kDoubles>(count, -quantum, [=](std::size_t i, auto scale) {
      const Doubles scaled = scale(simd::load<Doubles>(values + 8 * i));
      const Doubles rough = simd::round(scaled * (1 / kHighUnit));
      const Longs rest =
          nearest_integer<kLowFieldBits + 1>(simd::fused(rough, Doubles{} - kHighUnit, scaled));
      // A negative rest borrows one from the high word.
      simd::store_pairs(fields + 16 * i, rest & kLowMask,
                        nearest_integer<kHighBits>(rough) + (rest < 0));
    });
  }

  static void dequantise(const std::byte* fields, std::size_t count, int quantum,
                         std::byte* values) {
    for_each_scaled<double, kDoubles>(count, quantum, [=](std::size_t i, auto scale) {
      const auto [low, high] = simd::load_pairs(fields + 16 * i);
      // The sum in two parts that are each exact in a double, split at bit 50.
      const Unsigned carried =
          reinterpret_cast<Unsigned>(high) + (reinterpret_cast<Unsigned>(low) >> kLowFieldBits);
      constexpr std::uint64_t kMoved = (std::uint64_t{1} << (50 - kLowFieldBits)) - 1;
      const Unsigned below =
          (carried & kMoved) << kLowFieldBits | (reinterpret_cast<Unsigned>(low) & kLowMask);
      const Doubles sum = simd::fused(
          to_double<kHighBits>(reinterpret_cast<Longs>(carried & ~kMoved)), Doubles{} + kHighUnit,
          to_double<kShortIntegerBits>(reinterpret_cast<Longs>(below)));
      simd::store(values + 8 * i, scale(sum));
    });
  }

  static constexpr ScaledKernels kTable{kLargest<hfp::kFloat64>, quantise, dequantise};
};

template <hfp::Ieee kType, typename In16Bits>
ScaledKernels kernels_of_16_bit_type(int field_bits) {
  if (field_bits <= 16) return In16Bits::kTable;
  if (field_bits <= 24) return ShortFields<kType, 24>::kTable;
  if (field_bits <= 32) return ShortFields<kType, 32>::kTable;
  return LongFields<kType, kType.width() + hfp::kMaxGamma>::kTable;
}

ScaledKernels float32_kernels(int field_bits) {
  if (field_bits <= 32) return ShortFields<hfp::kFloat32, 32>::kTable;
  if (field_bits <= kShortIntegerBits) return LongFields<hfp::kFloat32, kShortIntegerBits>::kTable;
  return LongFields<hfp::kFloat32, 64>::kTable;
}

ScaledKernels float64_kernels(int field_bits) {
  if (field_bits <= 64) return Float64::kTable;
  if (field_bits <= kLowFieldBits + kShortIntegerBits)
    return WideFloat64<kShortIntegerBits>::kTable;
  return WideFloat64<64>::kTable;
}

}  // namespace

ScaledKernels vector_scaled_kernels(hfp::Ieee type, int field_bits) {
  switch (type.fraction_bits) {
    case hfp::kFloat16.fraction_bits:
      return kernels_of_16_bit_type<hfp::kFloat16, Float16In16Bits>(field_bits);
    case hfp::kBfloat16.fraction_bits:
      return kernels_of_16_bit_type<hfp::kBfloat16, Bfloat16In16Bits>(field_bits);
    case hfp::kFloat32.fraction_bits: return float32_kernels(field_bits);
    default: return float64_kernels(field_bits);
  }
}

}  // namespace hear
