// Vector types for AVX2 and NEON, and the few operations that GCC's vector extension lacks.
// Include it only from files that are built for the vector unit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "hear/hfp/format.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

namespace hear::simd {

#if defined(__x86_64__)
inline constexpr std::size_t kBytes = 32;
#else
inline constexpr std::size_t kBytes = 16;
#endif

template <typename T>
using Vector [[gnu::vector_size(kBytes)]] = T;

// The vectors that go with a float type. A comparison gives `Ints` of all ones or all zeros.
template <typename Real>
struct Types;

template <>
struct Types<float> {
  using Int = std::int32_t;
  using Word = std::uint32_t;
  using Reals = Vector<float>;
  using Ints = Vector<Int>;
  using Words = Vector<Word>;
  static constexpr hfp::Ieee kIeee = hfp::kFloat32;
};

template <>
struct Types<double> {
  using Int = std::int64_t;
  using Word = std::uint64_t;
  using Reals = Vector<double>;
  using Ints = Vector<Int>;
  using Words = Vector<Word>;
  static constexpr hfp::Ieee kIeee = hfp::kFloat64;
};

template <typename V>
[[gnu::always_inline]] inline V load(const std::byte* source) {
  V value;
  std::memcpy(&value, source, sizeof(V));
  return value;
}

template <typename V>
[[gnu::always_inline]] inline void store(std::byte* target, V value) {
  std::memcpy(target, &value, sizeof(V));
}

// fused: left * right + addend, rounded once. round: to the nearest integer, ties to even.
// sign_bits: bit i is the top bit of lane i. widen_halfwords: one uint16 from memory in each lane.
// widen_words: the same for uint32. store_low_halfwords, store_low_words: their inverses.
// multiply_high: the top half of each product. any: whether a comparison held in some lane.
// every_other: lanes kFirst, kFirst + 2 and so on of two vectors.
#if defined(__x86_64__)
inline Vector<float> fused(Vector<float> left, Vector<float> right, Vector<float> addend) {
  return _mm256_fmadd_ps(left, right, addend);
}
inline Vector<double> fused(Vector<double> left, Vector<double> right, Vector<double> addend) {
  return _mm256_fmadd_pd(left, right, addend);
}
inline Vector<float> round(Vector<float> value) {
  return _mm256_round_ps(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
inline Vector<double> round(Vector<double> value) {
  return _mm256_round_pd(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
inline unsigned sign_bits(Vector<std::int32_t> value) {
  return static_cast<unsigned>(_mm256_movemask_ps(reinterpret_cast<__m256>(value)));
}
inline unsigned sign_bits(Vector<std::int64_t> value) {
  return static_cast<unsigned>(_mm256_movemask_pd(reinterpret_cast<__m256d>(value)));
}
inline Vector<std::int32_t> widen_halfwords(const std::byte* source, std::int32_t) {
  return reinterpret_cast<Vector<std::int32_t>>(_mm256_cvtepu16_epi32(load<__m128i>(source)));
}
inline Vector<std::int64_t> widen_halfwords(const std::byte* source, std::int64_t) {
  return reinterpret_cast<Vector<std::int64_t>>(
      _mm256_cvtepu16_epi64(_mm_cvtsi64_si128(load<long long>(source))));
}
inline Vector<std::uint64_t> widen_words(const std::byte* source) {
  return reinterpret_cast<Vector<std::uint64_t>>(_mm256_cvtepu32_epi64(load<__m128i>(source)));
}
inline void store_low_words(std::byte* target, Vector<std::uint64_t> value) {
  const auto parts = reinterpret_cast<Vector<std::uint32_t>>(value);
  store(target, __builtin_shufflevector(parts, parts, 0, 2, 4, 6));
}
inline void store_low_halfwords(std::byte* target, Vector<std::uint64_t> value) {
  const auto parts = reinterpret_cast<Vector<std::uint32_t>>(value & 0xffff);
  const auto low = reinterpret_cast<__m128i>(__builtin_shufflevector(parts, parts, 0, 2, 4, 6));
  store(target, _mm_cvtsi128_si64(_mm_packus_epi32(low, low)));
}
inline Vector<std::uint16_t> multiply_high(Vector<std::uint16_t> left,
                                           Vector<std::uint16_t> right) {
  return reinterpret_cast<Vector<std::uint16_t>>(
      _mm256_mulhi_epu16(reinterpret_cast<__m256i>(left), reinterpret_cast<__m256i>(right)));
}
inline bool any(Vector<std::int16_t> mask) {
  return _mm256_movemask_epi8(reinterpret_cast<__m256i>(mask)) != 0;
}
template <int kFirst>
Vector<std::uint64_t> every_other(Vector<std::uint64_t> first, Vector<std::uint64_t> second) {
  return __builtin_shufflevector(first, second, kFirst, kFirst + 2, kFirst + 4, kFirst + 6);
}
#else
inline Vector<float> fused(Vector<float> left, Vector<float> right, Vector<float> addend) {
  return vfmaq_f32(addend, left, right);
}
inline Vector<double> fused(Vector<double> left, Vector<double> right, Vector<double> addend) {
  return vfmaq_f64(addend, left, right);
}
inline Vector<float> round(Vector<float> value) {
  return vrndnq_f32(value);
}
inline Vector<double> round(Vector<double> value) {
  return vrndnq_f64(value);
}
inline unsigned sign_bits(Vector<std::int32_t> value) {
  return static_cast<unsigned>(vaddvq_s32((value < 0) & Vector<std::int32_t>{1, 2, 4, 8}));
}
inline unsigned sign_bits(Vector<std::int64_t> value) {
  return static_cast<unsigned>(vaddvq_s64((value < 0) & Vector<std::int64_t>{1, 2}));
}
inline Vector<std::int32_t> widen_halfwords(const std::byte* source, std::int32_t) {
  return vreinterpretq_s32_u32(vmovl_u16(load<uint16x4_t>(source)));
}
inline Vector<std::int64_t> widen_halfwords(const std::byte* source, std::int64_t) {
  return Vector<std::int64_t>{load<std::uint16_t>(source), load<std::uint16_t>(source + 2)};
}
inline Vector<std::uint64_t> widen_words(const std::byte* source) {
  return vmovl_u32(load<uint32x2_t>(source));
}
inline void store_low_words(std::byte* target, Vector<std::uint64_t> value) {
  store(target, vmovn_u64(value));
}
inline void store_low_halfwords(std::byte* target, Vector<std::uint64_t> value) {
  store(target, static_cast<std::uint16_t>(value[0]));
  store(target + 2, static_cast<std::uint16_t>(value[1]));
}
inline Vector<std::uint16_t> multiply_high(Vector<std::uint16_t> left,
                                           Vector<std::uint16_t> right) {
  return vuzp2q_u16(vreinterpretq_u16_u32(vmull_u16(vget_low_u16(left), vget_low_u16(right))),
                    vreinterpretq_u16_u32(vmull_high_u16(left, right)));
}
inline bool any(Vector<std::int16_t> mask) {
  return vminvq_s16(mask) != 0;
}
template <int kFirst>
Vector<std::uint64_t> every_other(Vector<std::uint64_t> first, Vector<std::uint64_t> second) {
  return __builtin_shufflevector(first, second, kFirst, kFirst + 2);
}
#endif

}  // namespace hear::simd
