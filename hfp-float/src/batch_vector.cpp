// HFP on the hardware's floats. Mantissas are worked on in [1, 2) and exponents as integers. Where
// the format is narrower than the hardware, the exact residual of the operation settles the ties
// that the first rounding created, so the result is rounded once.
#include "batch_vector.hpp"

#include <limits>

#include "hear/hfp/float_mode.hpp"
#include "hear/hfp/packing.hpp"
#include "hear/hfp/simd.hpp"

namespace hear::hfp {
namespace {

template <typename Real, int kGamma>
struct Kernel {
  using Int = typename simd::Types<Real>::Int;
  using Word = typename simd::Types<Real>::Word;
  using Reals = typename simd::Types<Real>::Reals;
  using Ints = typename simd::Types<Real>::Ints;
  using Words = typename simd::Types<Real>::Words;

  static constexpr Ieee kPlain = simd::Types<Real>::kIeee;
  static constexpr Format kFormat{kPlain.exponent_bits + 2, kPlain.fraction_bits - 2 + kGamma};
  static constexpr int kWordBits = kPlain.width();
  static constexpr int kHardware = kPlain.fraction_bits;
  static constexpr int kFraction = kFormat.fraction_bits;
  static constexpr int kDropped = kHardware - kFraction;
  static constexpr Int kBias = kPlain.max_exponent();
  static constexpr Int kRing = kFormat.ring();
  static constexpr Word kSign = kPlain.sign_bit();
  static constexpr Word kFractionMask = (Word{1} << kHardware) - 1;
  static constexpr Word kOne = Word{kBias} << kHardware;
  static constexpr std::size_t kLanes = simd::kBytes / sizeof(Real);
  static constexpr std::size_t kVectors = kGranuleLanes / kLanes;
  static constexpr std::size_t kValueBytes = kGranuleLanes * sizeof(Real);
  static constexpr std::size_t kGranuleBytes = kValueBytes + kGamma;

  static Ints ints(auto vector) { return reinterpret_cast<Ints>(vector); }
  static Words words(auto vector) { return reinterpret_cast<Words>(vector); }
  static Reals reals(auto vector) { return reinterpret_cast<Reals>(vector); }

  // Lanes as they lie in a granule. Only the top bit of `sign` counts, and of `carry`, which is the
  // exponent's top bit when that does not fit in the word.
  struct Lanes {
    Words word;
    Words carry;
    Words sign;

    // The exponent, plus an arbitrary multiple of the ring's size.
    Ints turns() const {
      Words field = word >> kFraction;
      if constexpr (kGamma == 2) field |= carry >> (kWordBits - 1) << (kFormat.exponent_bits - 1);
      return ints(field);
    }
    Words mantissa() const { return (word << kDropped & kFractionMask) | kOne; }
    Ints reserved() const {
      if constexpr (kGamma == 2) return (word | (carry & kSign)) == 0;
      return (kGamma == 0 ? word << 1 : word) == 0;
    }
    Words signed_word() const { return (word & ~kSign) | (sign & kSign); }
    Lanes off_reserved() const { return {word - words(reserved()), carry, sign}; }
  };

  static Lanes pick(Ints mask, const Lanes& set, const Lanes& clear) {
    return {mask != 0 ? set.word : clear.word, mask != 0 ? set.carry : clear.carry,
            mask != 0 ? set.sign : clear.sign};
  }

  static Words read_bit_plane(const std::byte* plane, std::size_t vector) {
    Words shifts;
    for (std::size_t i = 0; i < kLanes; ++i) shifts[i] = kWordBits - 1 - vector * kLanes - i;
    return (Words{} + static_cast<Word>(*plane)) << shifts;
  }

  static Lanes read(const std::byte* granule, std::size_t vector) {
    const auto word = simd::load<Words>(granule + vector * simd::kBytes);
    if constexpr (kGamma == 0) return {word, Words{}, word};
    return {word, kGamma == 2 ? read_bit_plane(granule + kValueBytes, vector) : Words{},
            read_bit_plane(granule + kGranuleBytes - 1, vector)};
  }

  static void write(std::byte* granule, const Lanes (&lanes)[kVectors]) {
    unsigned carries = 0;
    unsigned signs = 0;
    for (std::size_t v = 0; v < kVectors; ++v) {
      const Lanes& part = lanes[v];
      simd::store(granule + v * simd::kBytes, kGamma == 0 ? part.signed_word() : part.word);
      carries |= simd::sign_bits(ints(part.carry)) << (v * kLanes);
      signs |= simd::sign_bits(ints(part.sign)) << (v * kLanes);
    }
    if constexpr (kGamma == 2) granule[kValueBytes] = static_cast<std::byte>(carries);
    if constexpr (kGamma >= 1) granule[kGranuleBytes - 1] = static_cast<std::byte>(signs);
  }

  // magnitude * 2^exponent, where the magnitude is a float without its `kDropped` lowest bits.
  static Lanes pack(Words sign, Ints exponent, Words magnitude) {
    const Words offset = words(exponent - kBias);
    Lanes lanes{magnitude + (offset << kFraction), Words{}, sign};
    if constexpr (kGamma == 2) {
      lanes.carry = ((magnitude >> kFraction) + offset) << (kWordBits - kFormat.exponent_bits);
    }
    return lanes;
  }

  static Words rounded_sum(Words magnitude, Reals residual) {
    if constexpr (kDropped > 0) {
      // A float has the sign of its bits as an integer, once adding 0 has turned -0 into +0.
      const Ints odd = ints(magnitude >> kDropped & 1);
      const Ints tie_goes_up = ints(residual + Real{0}) + odd > 0;
      magnitude = (magnitude + ((1 << (kDropped - 1)) - 1) - words(tie_goes_up)) >> kDropped;
    }
    return magnitude;
  }

  // Adding a power of two that is `kDropped` binades larger than the product makes the hardware
  // round at the format's last place. Both factors are positive.
  static Words rounded_product(Reals left, Reals right) {
    const Words product = words(left * right);
    if constexpr (kDropped == 0) return product;
    const Reals larger = reals((product & ~kFractionMask) + (Word{kDropped} << kHardware));
    return words(simd::fused(left, right, larger) - larger) >> kDropped;
  }

  // If the exponents differ by more than this, the smaller operand cannot change the rounding.
  static constexpr Int kFar = kHardware + 4;

  static Ints lesser(Ints left, Ints right) { return left < right ? left : right; }
  static Ints greater(Ints left, Ints right) { return left > right ? left : right; }

  // `place` is half a ring plus how far the left exponent is ahead of the right one.
  // Lanes that cancel are marked in `cancelled`, and hold nothing of use.
  static Lanes aligned_sum(const Lanes& left, const Lanes& right, Ints place, Ints& cancelled) {
    const Ints lifted = greater(place, Ints{} + (kRing / 2 - kFar));
    const Ints shift = kRing / 2 - lesser(lifted, Ints{} + (kRing / 2 + kFar));
    const Reals first = reals(left.mantissa() | (left.sign & kSign));
    const Reals second =
        reals((right.mantissa() + (words(shift) << kHardware)) | (right.sign & kSign));
    const Reals total = first + second;
    const Reals second_part = total - first;
    const Reals residual = (first - (total - second_part)) + (second - second_part);

    const Words sign = words(total) & kSign;
    const Words magnitude = words(total) ^ sign;
    cancelled = magnitude == 0;
    return pack(sign, left.turns() + lifted - place,
                rounded_sum(magnitude, reals(words(residual) ^ sign)));
  }

  // The fast path of the sum. The result is wrong in the lanes that it marks in `unusual`: those
  // with a reserved magnitude, and those whose operands are half a ring apart.
  static Lanes usual_sum(const Lanes& left, const Lanes& right, Ints& unusual) {
    const Ints place = (left.turns() - right.turns() + kRing / 2) & (kRing - 1);
    Ints cancelled;
    const Lanes result = aligned_sum(left, right, place, cancelled);
    unusual |= cancelled | (place == 0) | left.reserved() | right.reserved() | result.reserved();
    return result;
  }

  static Lanes any_sum(const Lanes& left, const Lanes& right) {
    const Ints difference = (left.turns() & (kRing - 1)) - (right.turns() & (kRing - 1));
    const Ints place = difference + kRing / 2 + ((difference < -kRing / 2) & kRing) -
                       ((difference > kRing / 2) & kRing);
    Ints cancelled;
    const Lanes sum = aligned_sum(left, right, place, cancelled);
    const Lanes zero{Words{}, Words{}, left.sign & right.sign & words(right.reserved())};
    return pick(left.reserved(), pick(right.reserved(), zero, right),
                pick(right.reserved(), left, pick(cancelled, zero, sum.off_reserved())));
  }

  [[gnu::noinline, gnu::flatten]] static void add_any(const std::byte* left, const std::byte* right,
                                                      std::byte* total) {
    Lanes sums[kVectors];
    for (std::size_t v = 0; v < kVectors; ++v) sums[v] = any_sum(read(left, v), read(right, v));
    write(total, sums);
  }

  [[gnu::flatten]] static void add(const std::byte* left, const std::byte* right, std::byte* total,
                                   std::size_t granules) {
    const DefaultFloatMode mode;
    for (; granules > 0;
         --granules, left += kGranuleBytes, right += kGranuleBytes, total += kGranuleBytes) {
      Lanes sums[kVectors];
      Ints unusual{};
      for (std::size_t v = 0; v < kVectors; ++v) {
        sums[v] = usual_sum(read(left, v), read(right, v), unusual);
      }
      if (simd::sign_bits(unusual) == 0) [[likely]] {
        write(total, sums);
      } else {
        add_any(left, right, total);
      }
    }
  }

  // Marks in `unusual` a subnormal or non-finite value, and one whose product could overflow.
  static Lanes scaled(const SumCoding& coding, Words value, const Lanes& factor, Ints& unusual) {
    constexpr Word kLeast = Word{1} << kHardware;
    constexpr Word kBeyond = Word{2 * kBias - kDropped} << kHardware;
    const Ints zero = (value & ~kSign) == 0;
    const Words magnitude = (value & ~kSign) | (words(zero) & kOne);
    const Lanes lanes =
        pack((value & ~words(zero)) ^ factor.sign, factor.turns() + (zero & coding.zero_exponent()),
             rounded_product(reals(magnitude), reals(factor.mantissa())));
    // Adding the sign bit makes it a signed comparison, which is the only kind that AVX2 has.
    unusual |= ints(magnitude + (kSign - kLeast)) >= static_cast<Int>(kSign + kBeyond - kLeast);
    unusual |= lanes.reserved();
    return lanes;
  }

  // Marks in `unusual` a result that is subnormal or too large.
  static Words unscaled(const SumCoding& coding, const Lanes& lane, const Lanes& factor,
                        Ints& unusual) {
    const Int lowest_field = coding.lowest_exponent() + kBias;
    const Int flush_field = coding.flush_exponent() + kBias;
    // Rounding may lift a value to the flush threshold, so that binade is left to the scalar code.
    const Int lowest_usual = flush_field > 0 ? flush_field + 1 : 1;
    const Words ratio = words(reals(lane.mantissa()) / reals(factor.mantissa()));
    // The ratio is below 1 exactly if subtracting the fractions borrows.
    const Lanes difference{lane.word - factor.word, Words{}, Words{}};
    const Ints turned = kGamma == 2
                            ? ints(ratio >> kHardware) + lane.turns() - factor.turns() - kBias
                            : difference.turns();
    const Ints field = ((turned + (kBias - lowest_field)) & (kRing - 1)) + lowest_field;
    const Ints zero = lane.reserved() | (field < flush_field);
    unusual |= ((field - lowest_usual) | (2 * kBias - field)) & ~zero;
    const Words sign = (lane.sign ^ factor.sign) & kSign;
    return (sign | words(field) << kHardware | (ratio & kFractionMask)) & ~words(zero);
  }

  // Granules with an unusual lane go to the scalar code, here and in `unscale`.
  [[gnu::flatten]] static void scale(const SumCoding& shared, const std::byte* values,
                                     const std::byte* noise, std::byte* lanes,
                                     std::size_t granules) {
    const DefaultFloatMode mode;
    const SumCoding coding = shared;  // a local copy, which no store can alias
    for (; granules > 0;
         --granules, values += kValueBytes, noise += kGranuleBytes, lanes += kGranuleBytes) {
      Lanes results[kVectors];
      Ints unusual{};
      for (std::size_t v = 0; v < kVectors; ++v) {
        results[v] =
            scaled(coding, simd::load<Words>(values + v * simd::kBytes), read(noise, v), unusual);
      }
      if (simd::sign_bits(unusual) == 0) [[likely]] {
        write(lanes, results);
      } else {
        scale_granule(shared, values, noise, lanes);
      }
    }
  }

  [[gnu::flatten]] static void unscale(const SumCoding& shared, const std::byte* lanes,
                                       const std::byte* noise, std::byte* values,
                                       std::size_t granules) {
    const DefaultFloatMode mode;
    const SumCoding coding = shared;
    for (; granules > 0;
         --granules, lanes += kGranuleBytes, noise += kGranuleBytes, values += kValueBytes) {
      Words results[kVectors];
      Ints unusual{};
      for (std::size_t v = 0; v < kVectors; ++v) {
        results[v] = unscaled(coding, read(lanes, v), read(noise, v), unusual);
      }
      if (simd::sign_bits(unusual) == 0) [[likely]] {
        for (std::size_t v = 0; v < kVectors; ++v)
          simd::store(values + v * simd::kBytes, results[v]);
      } else {
        unscale_granule(shared, lanes, noise, values);
      }
    }
  }

  // Lanes move one by one, since a vector load would stall behind the shorter store before it.
  // `convert` maps a vector of inputs and its noise to a vector of outputs.
  static bool convert_few(const std::byte* in, const std::byte* noise, std::byte* out,
                          std::size_t count, auto convert) {
    if (kGamma != 0 || count > kLanes) return false;
    const DefaultFloatMode mode;
    Words given{};
    Words factor{};
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kLanes && i < count; ++i) {
      given[i] = load<Word>(in, i);
      factor[i] = load<Word>(noise, i);
    }
    Ints unusual{};
    const Words result = convert(given, Lanes{factor, Words{}, factor}, unusual);
    if (simd::sign_bits(unusual) != 0) return false;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kLanes && i < count; ++i) store<Word>(out, i, result[i]);
    return true;
  }

  [[gnu::flatten]] static bool scale_few(const SumCoding& coding, const std::byte* values,
                                         const std::byte* noise, std::byte* lanes,
                                         std::size_t count) {
    return convert_few(values, noise, lanes, count,
                       [&](Words value, const Lanes& factor, Ints& unusual) {
                         return scaled(coding, value, factor, unusual).signed_word();
                       });
  }

  [[gnu::flatten]] static bool unscale_few(const SumCoding& coding, const std::byte* lanes,
                                           const std::byte* noise, std::byte* values,
                                           std::size_t count) {
    return convert_few(lanes, noise, values, count,
                       [&](Words word, const Lanes& factor, Ints& unusual) {
                         return unscaled(coding, {word, Words{}, word}, factor, unusual);
                       });
  }

  static constexpr VectorKernels kTable{kPlain,  kFormat,   add,        scale,
                                        unscale, scale_few, unscale_few};
};

// The compiler vectorises this loop. The words are signed, as AVX2's comparisons are.
template <typename Int>
Extremes extremes_as(const std::byte* values, std::size_t count) {
  constexpr Int kMagnitude = std::numeric_limits<Int>::max();
  Int least = kMagnitude;
  Int below_least_nonzero = kMagnitude;
  Int most = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Int magnitude = simd::load<Int>(values + i * sizeof(Int)) & kMagnitude;
    const Int below = (magnitude - 1) & kMagnitude;
    least = magnitude < least ? magnitude : least;
    below_least_nonzero = below < below_least_nonzero ? below : below_least_nonzero;
    most = magnitude > most ? magnitude : most;
  }
  return {static_cast<std::uint64_t>(least),
          (static_cast<std::uint64_t>(below_least_nonzero) + 1) & kMagnitude,
          static_cast<std::uint64_t>(most)};
}

}  // namespace

Extremes extreme_magnitudes_vector(int value_bytes, const std::byte* values, std::size_t count) {
  if (value_bytes == 2) return extremes_as<std::int16_t>(values, count);
  if (value_bytes == 4) return extremes_as<std::int32_t>(values, count);
  return extremes_as<std::int64_t>(values, count);
}

constinit const VectorKernels kVectorKernels[6] = {
    Kernel<float, 0>::kTable,  Kernel<float, 1>::kTable,  Kernel<float, 2>::kTable,
    Kernel<double, 0>::kTable, Kernel<double, 1>::kTable, Kernel<double, 2>::kTable};

}  // namespace hear::hfp
