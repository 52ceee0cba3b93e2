// Sums, products and quotients are rounded once: the exact residual of each operation on doubles
// says on which side of a tie the true result lies.
#include "widened_vector.hpp"

#include "hear/hfp/float_mode.hpp"
#include "non_finite.hpp"
#include "widened_steps.hpp"

namespace hear::hfp::widened {
namespace {

// Rounded to odd: an inexact sum has its last bit set, so rounding it again to fewer bits gives the
// same as rounding the exact sum once.
Reals odd_sum(Reals first, Reals second) {
  const Reals total = first + second;
  const Reals second_part = total - first;
  const Reals residual = (first - (total - second_part)) + (second - second_part);
  const Words inexact = words(residual != 0) & 1;
  const Words overshot = (words(residual) ^ words(total)) >> 63 & inexact;
  return reals((words(total) - overshot) | inexact);
}

// Rounded to odd, as odd_sum is.
Numbers odd_product(const Numbers& value, const Numbers& factor) {
  const Reals high = value.magnitude * factor.magnitude;
  const Reals low = simd::fused(value.magnitude, factor.magnitude, -high);
  const Ints odd = (ints(high) + (low < 0)) | ((low != 0) & 1);
  return {value.sign ^ factor.sign, value.exponent + factor.exponent, reals(odd)};
}

void combine(Packing packing, const std::byte* left, const std::byte* right, std::byte* total,
             std::size_t granules, auto operation) {
  const DefaultFloatMode mode;
  const std::size_t step = packing.granule_bytes();
  for (std::size_t done = 0; done < granules * step; done += step) {
    Words first[kVectors];
    Words second[kVectors];
    packing.read(left + done, first, 1);
    packing.read(right + done, second, 1);
#pragma GCC unroll 4
    for (std::size_t v = 0; v < kVectors; ++v) first[v] = operation(first[v], second[v]);
    packing.write(total + done, first, 1);
  }
}

}  // namespace

[[gnu::flatten]] void stage_uniform(Format format, const std::byte* pad, std::uint64_t* noise,
                                    std::size_t granules) {
  const LaneCodec codec(format);
  for (; granules > 0; --granules, pad += codec.granule_bytes()) {
    Words granule[kVectors];
    codec.read(pad, granule, 1);
    for (const Words lanes : granule) {
      simd::store(reinterpret_cast<std::byte*>(noise), codec.staged(lanes));
      noise += kLanes;
    }
  }
}

[[gnu::flatten]] void add(Format format, const std::byte* left, const std::byte* right,
                          std::byte* total, std::size_t granules) {
  // If the exponents differ by more than this, the smaller operand cannot change the rounding.
  constexpr std::int64_t kFar = kMaxFractionBits + 3;
  const LaneCodec codec(format);
  const Ints ring = codec.ring_mask() + 1;
  const Ints half_ring = ring / 2;
  combine(codec, left, right, total, granules, [&](Words first, Words second) {
    const Numbers base = codec.unpack(first);
    const Numbers addend = codec.unpack(second);
    const Ints difference =
        (base.exponent & codec.ring_mask()) - (addend.exponent & codec.ring_mask());
    const Ints ahead =
        difference + ((difference < -half_ring) & ring) - ((difference > half_ring) & ring);
    const Ints lifted = greater(ahead, Ints{} - kFar);
    const Words aligned =
        words(addend.magnitude) - (words(lesser(lifted, Ints{} + kFar)) << kHardware);
    // The sum is computed as if the first operand were positive, and gets its sign afterwards.
    const Reals sum = odd_sum(base.magnitude, reals(aligned | ((base.sign ^ addend.sign) & kSign)));
    const Words packed =
        codec.pack({words(sum) ^ base.sign, base.exponent + lifted - ahead, absolute(sum)});
    const Ints no_second = codec.is_reserved(second);
    return codec.is_reserved(first)
               ? second & (first | ~words(no_second))
               : (no_second ? first : codec.off_reserved(packed) & words(sum != 0));
  });
}

[[gnu::flatten]] void multiply(Format format, const std::byte* left, const std::byte* right,
                               std::byte* total, std::size_t granules) {
  const LaneCodec codec(format);
  combine(codec, left, right, total, granules, [&](Words first, Words second) {
    return codec.pack(odd_product(codec.unpack(first), codec.unpack(second)));
  });
}

[[gnu::flatten]] void scale(const SumCoding& coding, const Noise& noise, std::size_t first,
                            const std::byte* values, std::byte* lanes, std::size_t granules) {
  const IeeeCodec plain(coding.plain());
  const LaneCodec codec(coding.format());
  const NoiseReader reader(noise, first);
  const Ints zero_exponent = Ints{} + coding.zero_exponent();
  const Ints stand_in_exponent = Ints{} + non_finite_exponent(coding);
  transform(
      plain, values, codec, lanes, granules,
      [&](Words bits, std::size_t) {
        const Ints zero = plain.is_zero(bits);
        return pick(plain.is_finite(bits) & ~zero, plain.unpack(bits),
                    powers_of_two(zero ? zero_exponent : stand_in_exponent));
      },
      [&](const Numbers& value, std::size_t index) {
        return codec.off_reserved(codec.pack(odd_product(value, reader.above(index))));
      });
}

[[gnu::flatten]] void unscale(const SumCoding& coding, const Noise& noise, std::size_t first,
                              const std::byte* lanes, std::byte* values, std::size_t granules) {
  const IeeeCodec plain(coding.plain());
  const LaneCodec codec(coding.format());
  const NoiseReader reader(noise, first);
  const Ints lowest = Ints{} + coding.lowest_exponent();
  const Ints flush = Ints{} + coding.flush_exponent();
  const Ints last_finite = Ints{} + last_finite_exponent(coding);
  struct Sum {
    Ints reserved;
    Ratio unscaled;
  };
  transform(
      codec, lanes, plain, values, granules,
      [&](Words lane, std::size_t index) {
        return Sum{codec.is_reserved(lane),
                   ratio(codec.unpack(lane), powers_of_two(Ints{}), reader.below(index))};
      },
      [&](const Sum& sum, std::size_t) {
        const Numbers total = codec.unwrap(sum.unscaled.settled(), lowest);
        // The reserved magnitude gets an exponent that flushes it to zero.
        return Numbers{total.sign, sum.reserved ? flush - 1 : total.exponent, total.magnitude};
      },
      [&](const Numbers& total, std::size_t) {
        const Ints zero = total.exponent < flush;
        return (total.exponent > last_finite ? plain.nan() : plain.pack(total)) & ~words(zero);
      });
}

[[gnu::flatten]] void scale(const ProductCoding& coding, const Noise& noise, std::size_t first,
                            const std::byte* values, std::byte* lanes, std::size_t granules) {
  if (coding.kind() == Factor::exponential) {
    return scale_exponentials(coding, noise, first, values, lanes, granules);
  }
  const NoiseReader reader(noise, first);
  const IeeeCodec plain(coding.plain());
  const LaneCodec codec(coding.format());
  transform(
      plain, values, codec, lanes, granules,
      [&](Words bits, std::size_t) { return plain.unpack(bits); },
      [&](const Numbers& value, std::size_t index) { return reader.apply(value, index); },
      [&](const Ratio& scaled, std::size_t) { return codec.pack(scaled.settled()); });
}

[[gnu::flatten]] void unscale(const ProductCoding& coding, const Noise& noise, std::size_t first,
                              const std::byte* lanes, std::byte* values, std::size_t granules) {
  if (coding.kind() == Factor::exponential) {
    return unscale_logarithms(coding, noise, first, lanes, values, granules);
  }
  const IeeeCodec plain(coding.plain());
  const LaneCodec codec(coding.format());
  const NoiseReader reader(noise, first);
  const Ints lowest = -(codec.ring_mask() / 2);
  transform(
      codec, lanes, plain, values, granules,
      [&](Words lane, std::size_t index) { return reader.apply(codec.unpack(lane), index); },
      [&](const Ratio& product, std::size_t) { return codec.unwrap(product.settled(), lowest); },
      [&](const Numbers& total, std::size_t) { return plain.pack(total); });
}

}  // namespace hear::hfp::widened
