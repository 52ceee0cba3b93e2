// Conversions between vectors of floats and integers that AVX2 or GCC's vector extension lacks.
// Include it only from files that are built for the vector unit. All need the default float mode.
#pragma once

#include "hear/hfp/simd.hpp"

namespace hear::simd {

// As many lanes as a vector of doubles has, at half the width.
template <typename T>
using HalfVector [[gnu::vector_size(kBytes / 2)]] = T;

// The first and the second words of as many pairs as a vector has lanes.
struct Pairs {
  Vector<std::int64_t> first;
  Vector<std::int64_t> second;
};

// nearest_int32, nearest_int64: ties go to even, and the result must fit.
// to_double: rounds once. widen, narrow: between float and double; narrow rounds once.
// store_halfwords: writes each lane, which must be below 2^16, as a uint16.
#if defined(__x86_64__)
inline Vector<std::int32_t> nearest_int32(Vector<float> value) {
  return reinterpret_cast<Vector<std::int32_t>>(_mm256_cvtps_epi32(value));
}
// Adding 1.5 * 2^52 leaves a rounded integer in a double's low bits. That serves each 32-bit half.
inline Vector<std::int64_t> nearest_int64(Vector<double> value) {
  constexpr double kLow = 0x1.8p52;
  constexpr double kHigh = 0x1.8p84;
  const Vector<double> high = value + kHigh;
  const Vector<double> low = value - (high - kHigh) + kLow;
  return reinterpret_cast<Vector<std::int64_t>>(
      (reinterpret_cast<Vector<std::uint64_t>>(high) << 32) +
      reinterpret_cast<Vector<std::uint64_t>>(low) - __builtin_bit_cast(std::uint64_t, kLow));
}
// Each half becomes the fraction of a double, the upper one with 2^63 added to make it unsigned.
inline Vector<double> to_double(Vector<std::int64_t> value) {
  const auto high =
      reinterpret_cast<Vector<double>>(reinterpret_cast<Vector<std::uint64_t>>(value) >> 32 ^
                                       __builtin_bit_cast(std::uint64_t, 0x1p84 + 0x1p63));
  const auto low = reinterpret_cast<Vector<double>>(_mm256_blend_epi32(
      reinterpret_cast<__m256i>(value), _mm256_castpd_si256(_mm256_set1_pd(0x1p52)), 0xaa));
  return high - (0x1p84 + 0x1p63 + 0x1p52) + low;
}
inline Vector<double> widen(HalfVector<float> value) {
  return _mm256_cvtps_pd(value);
}
inline HalfVector<float> narrow(Vector<double> value) {
  return _mm256_cvtpd_ps(value);
}
inline Vector<float> join(HalfVector<float> low, HalfVector<float> high) {
  return _mm256_set_m128(high, low);
}
inline HalfVector<float> low_half(Vector<float> value) {
  return _mm256_castps256_ps128(value);
}
inline HalfVector<float> high_half(Vector<float> value) {
  return _mm256_extractf128_ps(value, 1);
}
inline void store_halfwords(std::byte* target, Vector<std::uint32_t> value) {
  const auto whole = reinterpret_cast<__m256i>(value);
  store(target,
        _mm_packus_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1)));
}
inline Pairs load_pairs(const std::byte* source) {
  const auto low = load<Vector<std::int64_t>>(source);
  const auto high = load<Vector<std::int64_t>>(source + kBytes);
  return {__builtin_shufflevector(low, high, 0, 2, 4, 6),
          __builtin_shufflevector(low, high, 1, 3, 5, 7)};
}
inline void store_pairs(std::byte* target, Vector<std::int64_t> first,
                        Vector<std::int64_t> second) {
  store(target, __builtin_shufflevector(first, second, 0, 4, 1, 5));
  store(target + kBytes, __builtin_shufflevector(first, second, 2, 6, 3, 7));
}
inline Vector<float> load_float16(const std::byte* source) {
  return _mm256_cvtph_ps(load<__m128i>(source));
}
inline void store_float16(std::byte* target, Vector<float> value) {
  store(target, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}
#else
inline Vector<std::int32_t> nearest_int32(Vector<float> value) {
  return vcvtnq_s32_f32(value);
}
inline Vector<std::int64_t> nearest_int64(Vector<double> value) {
  return vcvtnq_s64_f64(value);
}
inline Vector<double> to_double(Vector<std::int64_t> value) {
  return vcvtq_f64_s64(value);
}
inline Vector<double> widen(HalfVector<float> value) {
  return vcvt_f64_f32(value);
}
inline HalfVector<float> narrow(Vector<double> value) {
  return vcvt_f32_f64(value);
}
inline Vector<float> join(HalfVector<float> low, HalfVector<float> high) {
  return vcombine_f32(low, high);
}
inline HalfVector<float> low_half(Vector<float> value) {
  return vget_low_f32(value);
}
inline HalfVector<float> high_half(Vector<float> value) {
  return vget_high_f32(value);
}
inline void store_halfwords(std::byte* target, Vector<std::uint32_t> value) {
  store(target, vmovn_u32(value));
}
inline Pairs load_pairs(const std::byte* source) {
  const auto low = load<Vector<std::int64_t>>(source);
  const auto high = load<Vector<std::int64_t>>(source + kBytes);
  return {vzip1q_s64(low, high), vzip2q_s64(low, high)};
}
inline void store_pairs(std::byte* target, Vector<std::int64_t> first,
                        Vector<std::int64_t> second) {
  store(target, vzip1q_s64(first, second));
  store(target + kBytes, vzip2q_s64(first, second));
}
inline Vector<float> load_float16(const std::byte* source) {
  return vcvt_f32_f16(load<float16x4_t>(source));
}
inline void store_float16(std::byte* target, Vector<float> value) {
  store(target, vcvt_f16_f32(value));
}
#endif

// A vector of float32 from as many values of a type no wider.
template <hfp::Ieee kType>
[[gnu::always_inline]] inline Vector<float> load_floats(const std::byte* source) {
  if constexpr (kType == hfp::kFloat16) {
    return load_float16(source);
  } else if constexpr (kType == hfp::kBfloat16) {
    return reinterpret_cast<Vector<float>>(
        reinterpret_cast<Vector<std::uint32_t>>(widen_halfwords(source, std::int32_t{})) << 16);
  } else {
    return load<Vector<float>>(source);
  }
}

// Rounds to nearest even, and leaves the low halves meaningless. Those of a NaN must be zero.
inline Vector<std::uint32_t> bfloat16_in_top_half(Vector<float> value) {
  const auto bits = reinterpret_cast<Vector<std::uint32_t>>(value);
  return bits + 0x7fff + (bits >> 16 & 1);
}

// Rounds to nearest even. For bfloat16, a NaN's low 16 bits must be zero.
template <hfp::Ieee kType>
[[gnu::always_inline]] inline void store_floats(std::byte* target, Vector<float> value) {
  if constexpr (kType == hfp::kFloat16) {
    store_float16(target, value);
  } else if constexpr (kType == hfp::kBfloat16) {
    store_halfwords(target, bfloat16_in_top_half(value) >> 16);
  } else {
    store(target, value);
  }
}

}  // namespace hear::simd
