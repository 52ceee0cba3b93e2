// `scaled` on the hardware's floats, with the bits of the scalar code.
//
// Scaling by a power of two is exact, or underflows only on the way to a field of 0. No quantum is
// below the type's, so a subnormal result is exact. Where a sum passes through a wider float, its
// low bits are first folded into one sticky bit, so that it is rounded only once.
#include <type_traits>

#include "hear/hfp/simd_convert.hpp"
#include "schemes/scaled_packing.hpp"

namespace hear {
namespace {

using simd::Vector;
using Floats = Vector<float>;
using Doubles = Vector<double>;
using Ints = Vector<std::int32_t>;
using Longs = Vector<std::int64_t>;
using Unsigned = Vector<std::uint64_t>;

constexpr std::size_t kFloats = simd::kBytes / sizeof(float);
constexpr std::size_t kDoubles = simd::kBytes / sizeof(double);

// Multiplies by 2^exponent in two steps, as that power may lie outside the type.
template <typename Real>
class PowerOfTwo {
 public:
  explicit PowerOfTwo(int exponent)
      : first_(normal(exponent / 2)), second_(normal(exponent - exponent / 2)) {}

  Vector<Real> times(Vector<Real> value) const { return value * first_ * second_; }

  static Real normal(int exponent) {
    constexpr hfp::Ieee kType = simd::Types<Real>::kIeee;
    const auto field =
        static_cast<typename simd::Types<Real>::Word>(exponent) + kType.max_exponent();
    return __builtin_bit_cast(Real, field << kType.fraction_bits);
  }

 private:
  Real first_;
  Real second_;
};

// Clears the low `kBits` bits, and sets the next one if any of them was set.
template <int kBits, typename Words>
Words sticky(Words value) {
  constexpr int kLow = (1 << kBits) - 1;
  return (value | ((value & kLow) + kLow)) & ~kLow;
}

// The same, in the lanes whose signed value needs more than `kExactBits` bits.
template <int kExactBits, int kBits, typename Signed>
Signed sticky_if_long(Signed value) {
  using Int = std::remove_reference_t<decltype(value[0])>;
  using Words = Vector<std::make_unsigned_t<Int>>;
  const Words above = (reinterpret_cast<Words>(value) + (Int{1} << kExactBits)) >> (kExactBits + 1);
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

template <hfp::Ieee kType>
constexpr auto kLargest = kType.bytes() == 2   ? largest<std::int16_t>
                          : kType.bytes() == 4 ? largest<std::int32_t>
                                               : largest<std::int64_t>;

// Types up to float32, with fields of up to 32 bits.
template <hfp::Ieee kType>
struct ShortFields {
  static void quantise(const std::byte* values, std::size_t count, int quantum, std::byte* fields) {
    const PowerOfTwo<float> factor(-quantum);
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; i += kFloats) {
      const Floats value = simd::load_floats<kType>(values + i * kType.bytes());
      simd::store(fields + 4 * i, simd::nearest_int32(factor.times(value)));
    }
  }

  static void dequantise(const std::byte* fields, std::size_t count, int quantum,
                         std::byte* values) {
    const PowerOfTwo<float> factor(quantum);
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; i += kFloats) {
      auto sum = simd::load<Ints>(fields + 4 * i);
      if constexpr (kType.bytes() == 2) sum = sticky_if_long<24, 8>(sum);
      simd::store_floats<kType>(values + i * kType.bytes(),
                                factor.times(__builtin_convertvector(sum, Floats)));
    }
  }

  static constexpr ScaledKernels kTable{kLargest<kType>, quantise, dequantise};
};

// Types up to float32, with fields of up to 64 bits. A double holds each of their quanta.
template <hfp::Ieee kType>
struct LongFields {
  static void quantise(const std::byte* values, std::size_t count, int quantum, std::byte* fields) {
    const double factor = PowerOfTwo<double>::normal(-quantum);
    for (std::size_t i = 0; i < count; i += kFloats) {
      const Floats value = simd::load_floats<kType>(values + i * kType.bytes());
      simd::store(fields + 8 * i, simd::nearest_int64(simd::widen(simd::low_half(value)) * factor));
      simd::store(fields + 8 * (i + kDoubles),
                  simd::nearest_int64(simd::widen(simd::high_half(value)) * factor));
    }
  }

  static void dequantise(const std::byte* fields, std::size_t count, int quantum,
                         std::byte* values) {
    const double factor = PowerOfTwo<double>::normal(quantum);
    const auto half = [&](std::size_t index) {
      const auto sum = simd::load<Longs>(fields + 8 * index);
      if constexpr (kType.bytes() == 4) {
        return simd::narrow(simd::to_double(sticky_if_long<53, 11>(sum)) * factor);
      } else {
        // These fields have at most 48 bits, so the double is exact.
        const auto bits = reinterpret_cast<Longs>(simd::to_double(sum) * factor);
        return simd::narrow(reinterpret_cast<Doubles>(sticky<30>(bits)));
      }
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
    const PowerOfTwo<double> factor(-quantum);
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; i += kDoubles) {
      simd::store(fields + 8 * i,
                  simd::nearest_int64(factor.times(simd::load<Doubles>(values + 8 * i))));
    }
  }

  static void dequantise(const std::byte* fields, std::size_t count, int quantum,
                         std::byte* values) {
    const PowerOfTwo<double> factor(quantum);
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; i += kDoubles) {
      simd::store(values + 8 * i, factor.times(simd::to_double(simd::load<Longs>(fields + 8 * i))));
    }
  }

  static constexpr ScaledKernels kTable{kLargest<hfp::kFloat64>, quantise, dequantise};
};

// float64 with fields of two words.
struct WideFloat64 {
  static constexpr std::uint64_t kLowMask = (std::uint64_t{1} << kLowFieldBits) - 1;
  static constexpr double kHighUnit = kLowMask + 1;

  static void quantise(const std::byte* values, std::size_t count, int quantum, std::byte* fields) {
    const PowerOfTwo<double> factor(-quantum);
    for (std::size_t i = 0; i < count; i += kDoubles) {
      const Doubles scaled = factor.times(simd::load<Doubles>(values + 8 * i));
      const Doubles rough = simd::round(scaled * (1 / kHighUnit));
      const Longs rest = simd::nearest_int64(scaled - rough * kHighUnit);
      // A negative rest borrows one from the high word.
      simd::store_pairs(fields + 16 * i, rest & kLowMask, simd::nearest_int64(rough) + (rest < 0));
    }
  }

  static void dequantise(const std::byte* fields, std::size_t count, int quantum,
                         std::byte* values) {
    const PowerOfTwo<double> factor(quantum);
    for (std::size_t i = 0; i < count; i += kDoubles) {
      const auto [low, high] = simd::load_pairs(fields + 16 * i);
      // The sum in two parts that are each exact in a double, split at bit 50.
      const Unsigned carried =
          reinterpret_cast<Unsigned>(high) + (reinterpret_cast<Unsigned>(low) >> kLowFieldBits);
      constexpr std::uint64_t kMoved = (std::uint64_t{1} << (50 - kLowFieldBits)) - 1;
      const Unsigned below =
          (carried & kMoved) << kLowFieldBits | (reinterpret_cast<Unsigned>(low) & kLowMask);
      const Doubles sum = simd::to_double(reinterpret_cast<Longs>(carried & ~kMoved)) * kHighUnit +
                          simd::to_double(reinterpret_cast<Longs>(below));
      simd::store(values + 8 * i, factor.times(sum));
    }
  }

  static constexpr ScaledKernels kTable{kLargest<hfp::kFloat64>, quantise, dequantise};
};

template <hfp::Ieee kType>
ScaledKernels up_to_float32(std::size_t field_bytes) {
  return field_bytes == 4 ? ShortFields<kType>::kTable : LongFields<kType>::kTable;
}

}  // namespace

ScaledKernels vector_scaled_kernels(hfp::Ieee type, std::size_t field_bytes) {
  switch (type.fraction_bits) {
    case hfp::kFloat16.fraction_bits: return up_to_float32<hfp::kFloat16>(field_bytes);
    case hfp::kBfloat16.fraction_bits: return up_to_float32<hfp::kBfloat16>(field_bytes);
    case hfp::kFloat32.fraction_bits: return up_to_float32<hfp::kFloat32>(field_bytes);
    default: return field_bytes == 8 ? Float64::kTable : WideFloat64::kTable;
  }
}

PackingKernels vector_packing_kernels(std::size_t fields_per_lane) {
  return packing_kernels(fields_per_lane);
}

}  // namespace hear
