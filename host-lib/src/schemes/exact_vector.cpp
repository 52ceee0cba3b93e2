// `exact` with one element in each place of a vector, and the bits of the scalar code.
// Digits have 39 to 63 bits.
#include "schemes/exact_vector.hpp"

#include "hear/hfp/float_mode.hpp"
#include "hear/hfp/fpu.hpp"
#include "schemes/real_vectors.hpp"

namespace hear {
namespace {

using Word = std::uint64_t;
using Words = simd::Vector<Word>;
using Ints = simd::Vector<std::int64_t>;
constexpr std::size_t kWidth = simd::kBytes / sizeof(Word);

Words words(Ints value) {
  return reinterpret_cast<Words>(value);
}
Ints ints(Words value) {
  return reinterpret_cast<Ints>(value);
}

bool all(Ints condition) {
  return simd::sign_bits(condition) == (1U << kWidth) - 1;
}

// Uses the shift with a count for each element. GCC would choose the shift with one common count,
// which takes two micro-operations on Intel's cores.
Words shift_right(Words value, int bits) {
#if defined(__x86_64__)
  return reinterpret_cast<Words>(
      _mm256_srlv_epi64(reinterpret_cast<__m256i>(value), _mm256_set1_epi64x(bits)));
#else
  return value >> bits;
#endif
}

// The word at `source` and those at multiples of `stride` bytes after it.
template <typename T>
Words load_strided(const std::byte* source, std::size_t stride) {
  Words gathered;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < kWidth; ++i) gathered[i] = simd::load<T>(source + i * stride);
  return gathered;
}

// Two adjacent words at `source`, and the pairs at multiples of `stride` bytes after it.
simd::Pairs load_strided_pairs(const std::byte* source, std::size_t stride) {
#if defined(__x86_64__)
  const auto two_pairs = [&](const std::byte* pair) {
    return _mm256_set_m128i(simd::load<__m128i>(pair + 2 * stride), simd::load<__m128i>(pair));
  };
  const __m256i even = two_pairs(source);
  const __m256i odd = two_pairs(source + stride);
  return {reinterpret_cast<Ints>(_mm256_unpacklo_epi64(even, odd)),
          reinterpret_cast<Ints>(_mm256_unpackhi_epi64(even, odd))};
#else
  const auto even = simd::load<Ints>(source);
  const auto odd = simd::load<Ints>(source + stride);
  return {vzip1q_s64(even, odd), vzip2q_s64(even, odd)};
#endif
}

// digit + f, rounded to odd, for a fraction f below 1 in magnitude with the sign of `below`.
Words with_sticky(Words digit, Words below) {
  return (digit - (below >> 63)) | (words(below == 0) + 1);
}

// The leading digits of a sum, in two's complement. Balanced digits, which are at most half the
// radix in magnitude, need only one pass: the first that is not zero has the sum's sign.
// Only if `kThirdDigit` does `third` hold more than the sign of what is left.
template <bool kThirdDigit>
struct Leading {
  Leading(const Digits& digits, const std::byte* lanes) {
    const int bits = digits.digit_bits;
    const std::size_t stride = (digits.lanes + 1) * sizeof(Word);
    const Word half = Word{1} << (bits - 1);
    const Word mask = 2 * half - 1;
    constexpr Word kSign = Word{1} << 63;

    Words previous{};
    Words earlier{};
    Words skipped{};
    const auto take = [&](Words digit) {
      const Words skip = words(digit == 0);
      second = (second & skip) | (previous & ~skip);
      third = (third & skip) | (earlier & ~skip);
      earlier = kThirdDigit ? with_sticky(previous, earlier) : first;
      first = (first & skip) | digit;
      skipped = (skipped + static_cast<Word>(bits)) & skip;
      previous = digit;
    };
    Words carry = Words{} + half;  // the carry, plus half the radix
    const auto add = [&](Ints sum) {
      const Words low = (words(sum) & mask) + carry;
      // AVX2 has no arithmetic shift of 64-bit words.
      carry =
          shift_right(words(sum) ^ kSign, bits) + (half - (kSign >> bits)) + shift_right(low, bits);
      take((low & mask) - half);
    };
    add(load_strided_pairs(lanes, stride).first);
    std::size_t lane = 1;
    for (; lane + 1 < digits.lanes; lane += 2) {
      const auto [lower, upper] = load_strided_pairs(lanes + lane * sizeof(Word), stride);
      add(lower);
      add(upper);
    }
    const auto [top, counts] = load_strided_pairs(lanes + stride - 2 * sizeof(Word), stride);
    if (lane < digits.lanes) add(top);
    if (all(carry == half)) [[likely]] {
      exponent = (digits.lanes - 1) * bits - skipped;
    } else {
      take(carry - half);
      exponent = digits.lanes * bits - skipped;
    }
    infinities = words(counts);
  }

  Words first{};
  Words second{};
  Words third{};   // rounded to odd
  Words exponent;  // of the first digit's unit, over the type's quantum
  Words infinities;
};

template <hfp::Ieee kType>
struct Kernel {
  using Vectors = RealVectors<kType, std::int64_t>;
  using Reals = typename Vectors::Reals;
  using Bits = BitsOf<kType>;
  static constexpr int kQuantum = kType.quantum_exponent();

  [[gnu::flatten]] static void encode(const Digits& digits, const std::byte* values,
                                      std::size_t count, std::byte* lanes) {
    constexpr Word kSign = kType.sign_bit();
    constexpr Word kInfinity = kType.infinity();
    constexpr std::size_t kSpanned = kType == hfp::kFloat64 ? 3 : 2;
    const std::size_t last = digits.lanes;
    const std::size_t stride = (last + 1) * sizeof(Word);
    const auto digit_bits = static_cast<std::uint32_t>(digits.digit_bits);
    const Word mask = (Word{1} << digit_bits) - 1;
    // Multiplying by this divides any exponent field exactly.
    const std::uint32_t reciprocal = (1 << 20) / digit_bits + 1;
    const auto times = [](Words small, std::uint32_t factor) {
      return reinterpret_cast<Words>(reinterpret_cast<simd::Vector<std::uint32_t>>(small) * factor);
    };

    std::memset(lanes, 0, count * stride);
    for (std::size_t i = 0; i < count; i += kWidth, lanes += kWidth * stride) {
      const Words bits = load_strided<Bits>(values + i * sizeof(Bits), sizeof(Bits));
      const Words special = words((bits & kInfinity) == kInfinity);
      const Words magnitude = bits & (kSign - 1) & ~special;
      const Words field = magnitude >> kType.fraction_bits;
      const Words binade = field + words(ints(field) > 0);
      const Words whole = magnitude - (binade << kType.fraction_bits);
      const Words lowest = times(binade, reciprocal) >> 20;
      const Words place = binade - times(lowest, digit_bits);
      const Words rest = whole >> (digit_bits - place);
      const Words negative = words((bits & kSign) == kSign);
      Words spanned[] = {whole << place & mask, rest & mask,
                         shift_right(rest, static_cast<int>(digit_bits))};
      for (Words& digit : spanned) digit = (digit ^ negative) - negative;

#pragma GCC unroll 4
      for (std::size_t e = 0; e < kWidth; ++e) {
        // A digit beyond the last is zero, and lands on the count of infinities.
#pragma GCC unroll 3
        for (std::size_t d = 0; d < kSpanned; ++d) {
          const std::size_t lane = d < 2 || lowest[e] + d < last ? lowest[e] + d : last;
          simd::store<Word>(lanes + e * stride + lane * sizeof(Word), spanned[d][e]);
        }
      }
      if (simd::sign_bits(ints(special)) == 0) [[likely]]
        continue;
      const Words infinities = special & ((words(bits != (kInfinity | kSign)) & 1) |
                                          (words(bits != kInfinity) & Word{1} << 32));
      for (std::size_t e = 0; e < kWidth; ++e) {
        simd::store<Word>(lanes + e * stride + last * sizeof(Word), infinities[e]);
      }
    }
  }

  // For types of at most 24 bits of precision: a word with at least 30 leading bits of the sum.
  static Reals value_of(const Leading<false>& sum, int digit_bits) {
    const Words below = with_sticky(sum.second, sum.third);
    const int dropped = digit_bits - 32;
    const Words positive = below + (Word{1} << digit_bits);
    const Words kept = round_to_odd(positive, Words{} + ((Word{1} << dropped) - 1));
    const Words fraction = shift_right(kept, dropped) - (Word{1} << 32);
    const Ints small = (sum.first + (Word{1} << 30)) >> 31 == 0;
    const Words leading = small ? (sum.first << 32) + fraction : with_sticky(sum.first, below);
    return Vectors::scale(Vectors::to_reals(ints(leading)), kQuantum,
                          ints(sum.exponent) + (small & -32));
  }

  // float64 may need bits of all three digits, and so 128-bit integers.
  static Reals value_of(const Leading<true>& sum, int digit_bits) {
    Words rounded{};
    for (std::size_t e = 0; e < kWidth; ++e) {
      if (sum.first[e] == 0) continue;
      const std::int64_t third = ints(sum.third)[e];
      std::int64_t exponent = ints(sum.exponent)[e] + kQuantum - digit_bits;
      __int128 leading = (__int128{ints(sum.first)[e]} << digit_bits) + ints(sum.second)[e];
      if (leading == static_cast<std::int64_t>(leading)) {
        leading = (leading << digit_bits) + third;
        exponent -= digit_bits;
      } else {
        leading = (leading - (third < 0 ? 1 : 0)) | (third != 0 ? 1 : 0);
      }
      rounded[e] = hfp::to_ieee(
          kType, hfp::normalise(leading < 0, leading < 0 ? -leading : leading, exponent));
    }
    return reinterpret_cast<Reals>(rounded);
  }

  [[gnu::flatten]] static void decode(const Digits& digits, const std::byte* lanes,
                                      std::size_t count, std::byte* result) {
    const hfp::DefaultFloatMode mode;
    const Digits layout = digits;
    const std::size_t stride = (layout.lanes + 1) * sizeof(Word);
    Vectors::write(result, count, [=](std::size_t i) {
      const Leading<kType == hfp::kFloat64> sum(layout, lanes + i * stride);
      const Reals value = value_of(sum, layout.digit_bits);
      if (all(sum.infinities == 0)) [[likely]]
        return value;
      return Vectors::flagged(value, sum.infinities << 32 != 0, sum.infinities >> 32 != 0);
    });
  }

  static constexpr ExactKernels kTable{encode, decode};
};

}  // namespace

const ExactKernels& vector_exact_kernels(hfp::Ieee type) {
  return *with_ieee(type, []<hfp::Ieee kType> { return &Kernel<kType>::kTable; });
}

}  // namespace hear
