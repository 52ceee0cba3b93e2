// Sums, products and quotients are rounded once: the exact residual of each operation on doubles
// says on which side of a tie the true result lies. The exponential and the logarithm of `hfp-log`
// are approximated within a known bound, and the scalar code takes the rare element whose rounding
// that leaves open. That choice follows the value or the decrypted product, never the noise itself.
#include "widened_vector.hpp"

#include <numbers>

#include "hear/hfp/float_mode.hpp"
#include "non_finite.hpp"
#include "widened_lanes.hpp"

namespace hear::hfp::widened {
namespace {

// Adding this rounds a double below 2^51 to an integer, which the low bits then hold.
constexpr double kIntegerRounder = 0x1.8p52;
constexpr std::int64_t kIntegerRounderBits = 0x4338000000000000;

// value * factor / divisor, for magnitudes from 1 to 2 of at most 40 bits. The magnitude has the
// true one's exponent, and rounds as the true one does to any precision up to 39 bits.
Numbers ratio(const Numbers& value, const Numbers& factor, const Numbers& divisor) {
  constexpr double kRounder = kIntegerRounder * 0x1p-40;
  const Reals high = value.magnitude * factor.magnitude;
  const Reals low = simd::fused(value.magnitude, factor.magnitude, -high);
  const Reals near = (high / divisor.magnitude + kRounder) - kRounder;
  // The fused step gives a multiple of 2^-79 below 2^-38, which is exact, so the sum has the true
  // sign.
  const Reals residual = simd::fused(-near, divisor.magnitude, high) + low;
  return {value.sign ^ factor.sign ^ divisor.sign,
          value.exponent + factor.exponent - divisor.exponent,
          reals(ints(near) + (residual < 0) - (residual > 0))};
}

// Rounded to odd: an inexact sum has its last bit set, so a second rounding is as good as the only
// one.
Reals odd_sum(Reals first, Reals second) {
  const Reals total = first + second;
  const Reals second_part = total - first;
  const Reals residual = (first - (total - second_part)) + (second - second_part);
  const Words inexact = words(residual != 0) & 1;
  const Words overshot = (words(residual) ^ words(total)) >> 63 & inexact;
  return reals((words(total) - overshot) | inexact);
}

class NoiseReader {
 public:
  NoiseReader(const Noise& noise, std::size_t first)
      : fraction_bits_(all(noise.fraction_bits)),
        above_(noise.above == nullptr ? nullptr : noise.above + first),
        below_(noise.below == nullptr ? nullptr : noise.below + first) {}

  Numbers above(std::size_t index) const { return read(above_, index); }
  Numbers below(std::size_t index) const { return read(below_, index); }
  Numbers apply(const Numbers& value, std::size_t index) const {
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

// Writes operation(vector, index of its first element) for each vector of `in`.
void transform(Packing from, const std::byte* in, Packing to, std::byte* out, std::size_t granules,
               auto operation) {
  const DefaultFloatMode mode;
  for (std::size_t g = 0; g < granules; ++g) {
    Granule granule = from.read(in + g * from.granule_bytes());
#pragma GCC unroll 4
    for (std::size_t v = 0; v < kVectors; ++v) {
      granule.vectors[v] = operation(granule.vectors[v], g * kGranuleLanes + v * kLanes);
    }
    to.write(out + g * to.granule_bytes(), granule);
  }
}

void combine(Packing packing, const std::byte* left, const std::byte* right, std::byte* total,
             std::size_t granules, auto operation) {
  const DefaultFloatMode mode;
  const std::size_t step = packing.granule_bytes();
  for (std::size_t done = 0; done < granules * step; done += step) {
    Granule first = packing.read(left + done);
    const Granule second = packing.read(right + done);
#pragma GCC unroll 4
    for (std::size_t v = 0; v < kVectors; ++v) {
      first.vectors[v] = operation(first.vectors[v], second.vectors[v]);
    }
    packing.write(total + done, first);
  }
}

// ProductCoding::factor for exponentials, by the same polynomial.
class NaturalExponential {
 public:
  explicit NaturalExponential(const Exponential& exponential)
      : degree_(exponential.degree()),
        unit_(reals(all(kBias - exponential.format().fraction_bits) << kHardware)) {
    for (int k = 1; k <= degree_; ++k) {
      coefficients_[k] = static_cast<double>(Exponential::coefficient(k)) * 0x1p-64;
    }
  }

  // Marks in `doubtful` the lanes that may differ from the scalar code's.
  Numbers operator()(Reals value, Ints& doubtful) const {
    constexpr double kLog2ELow = 0x1.777d0ffda0d24p-56;  // what the double nearest log2(e) lacks
    // The fraction is off by under 2^-52, which moves the power by 1.4 times that. The roundings of
    // the coefficients and of Horner's rule add under 2^-51, and the scalar code's under 2^-59.
    constexpr double kError = 0x1p-48;
    const Reals log2e = Reals{} + std::numbers::log2e;
    const Reals shifted = simd::fused(value, log2e, Reals{} - 0.5) + kIntegerRounder;
    const Reals fraction = simd::fused(value, Reals{} + kLog2ELow,
                                       simd::fused(value, log2e, kIntegerRounder - shifted));
    Reals power = Reals{} + coefficients_[degree_];
    for (int k = degree_ - 1; k >= 0; --k) {
      power = simd::fused(power, fraction, Reals{} + coefficients_[k]);
    }
    const Reals rounder = unit_ * kIntegerRounder;
    const Reals rounded = (power + rounder) - rounder;
    // Within kError of a whole exponent, both sides round to the same power of two.
    doubtful = (absolute(power - rounded) > unit_ * 0.5 - kError) |
               (absolute(fraction - 0.5) > 0.5 + kError);
    return {Words{}, ints(shifted) - kIntegerRounderBits, rounded};
  }

 private:
  int degree_;
  Reals unit_;
  double coefficients_[16] = {1};  // 38 fraction bits take degree 13
};

// ln(value * factor / divisor), of which `total` is the unwrapped ratio, within 2^-48 of its size.
Reals logarithm(Reals value, Reals factor, Reals divisor, const Numbers& ratio,
                const Numbers& total) {
  // With 2^k the power of two nearest the ratio, ln(ratio / 2^k) = 2 atanh(z), and |z| < 0.172.
  const Ints halved = total.magnitude > std::numbers::sqrt2;
  const Reals centre =
      reals(words(divisor) + (words(exponent_of(ratio.magnitude) - halved) << kHardware));
  const Reals z = simd::fused(value, factor, -centre) / simd::fused(value, factor, centre);
  const Reals square = z * z;
  Reals series = Reals{} + 2.0 / 17;  // the terms left out are below 2^-49 of the sum
#pragma GCC unroll 8
  for (int odd = 15; odd > 0; odd -= 2) series = simd::fused(series, square, Reals{} + 2.0 / odd);
  const Reals twos = reals(total.exponent - halved + kIntegerRounderBits) - kIntegerRounder;
  return simd::fused(twos, Reals{} + std::numbers::ln2, z * series);
}

[[gnu::noinline]] Numbers scalar_factors(const ProductCoding& coding, Words bits) {
  Numbers factors{};
  for (std::size_t i = 0; i < kLanes; ++i) {
    const Value factor = coding.factor(bits[i]);
    factors.exponent[i] = factor.exponent;
    factors.magnitude[i] =
        static_cast<double>(static_cast<std::int64_t>(factor.significand >> 75)) * 0x1p-52;
  }
  return factors;
}

void scale_exponentials(const ProductCoding& coding, const NoiseReader& noise,
                        const std::byte* values, std::byte* lanes, std::size_t granules) {
  const IeeeCodec plain(coding.plain());
  const LaneCodec codec(coding.format());
  const NaturalExponential exponential(coding.exponential());
  transform(plain, values, codec, lanes, granules, [&](Words bits, std::size_t index) {
    Ints doubtful;
    Numbers factors = exponential(reals(words(plain.magnitude(bits)) | plain.sign(bits)), doubtful);
    if (simd::sign_bits(doubtful) != 0) [[unlikely]]
      factors = scalar_factors(coding, bits);
    return codec.pack(noise.apply(factors, index));
  });
}

void unscale_logarithms(const ProductCoding& coding, const Noise& noise, std::size_t first,
                        const std::byte* lanes, std::byte* values, std::size_t granules) {
  const IeeeCodec plain(coding.plain());
  const LaneCodec codec(coding.format());
  const NoiseReader reader(noise, first);
  const Ints lowest = -(codec.ring_mask() / 2);
  // The scalar code cuts its quotient off, and rounds it to a long double of at least 64 bits.
  const int digits = coding.unscale_digits(noise.pads);
  const Reals cut_off = reals(all(kBias + 3 - (digits < 64 ? digits : 64)) << kHardware);
  transform(codec, lanes, plain, values, granules, [&](Words lane, std::size_t index) {
    const Numbers value = codec.unpack(lane);
    const Numbers above = reader.above(index);
    const Numbers below = reader.below(index);
    const Numbers product = ratio(value, above, below);
    const Reals result = logarithm(value.magnitude, above.magnitude, below.magnitude, product,
                                   codec.unwrap(product, lowest));
    const Reals size = absolute(result);
    const Reals error = simd::fused(size, Reals{} + 0x1p-46, cut_off);
    const auto rounded = [&](Reals magnitude) {
      return plain.pack(Numbers{words(result), Ints{}, magnitude}.normalised());
    };
    Words bits = rounded(size + error);
    const Ints doubtful = (size <= error) | (bits != rounded(size - error));
    if (simd::sign_bits(doubtful) != 0) [[unlikely]] {
      for (std::size_t i = 0; i < kLanes && first + index + i < noise.count; ++i) {
        if (doubtful[i] != 0) bits[i] = coding.unscale(lane[i], noise.pads, first + index + i);
      }
    }
    return bits;
  });
}

}  // namespace

[[gnu::flatten]] void stage_uniform(Format format, const std::byte* pad, std::uint64_t* noise,
                                    std::size_t granules) {
  const LaneCodec codec(format);
  for (; granules > 0; --granules, pad += codec.granule_bytes()) {
    for (const Words lanes : codec.read(pad).vectors) {
      simd::store(reinterpret_cast<std::byte*>(noise), codec.staged(lanes));
      noise += kLanes;
    }
  }
}

[[gnu::flatten]] void add(Format format, const std::byte* left, const std::byte* right,
                          std::byte* total, std::size_t granules) {
  // Further away than this, the smaller operand cannot change the rounding.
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
    // The sum over the first operand's sign.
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
    const Numbers value = codec.unpack(first);
    const Numbers factor = codec.unpack(second);
    const Reals high = value.magnitude * factor.magnitude;
    const Reals low = simd::fused(value.magnitude, factor.magnitude, -high);
    // Rounded to odd, as in odd_sum.
    const Ints odd = (ints(high) + (low < 0)) | ((low != 0) & 1);
    return codec.pack({value.sign ^ factor.sign, value.exponent + factor.exponent, reals(odd)});
  });
}

[[gnu::flatten]] void scale(const SumCoding& coding, const Noise& noise, std::size_t first,
                            const std::byte* values, std::byte* lanes, std::size_t granules) {
  const IeeeCodec plain(coding.plain());
  const LaneCodec codec(coding.format());
  const NoiseReader reader(noise, first);
  const Ints zero_exponent = Ints{} + coding.zero_exponent();
  const Ints stand_in_exponent = Ints{} + non_finite_exponent(coding);
  transform(plain, values, codec, lanes, granules, [&](Words bits, std::size_t index) {
    const Ints zero = plain.is_zero(bits);
    const Numbers value = pick(plain.is_finite(bits) & ~zero, plain.unpack(bits),
                               powers_of_two(zero ? zero_exponent : stand_in_exponent));
    return codec.off_reserved(codec.pack(ratio(value, reader.above(index), powers_of_two(Ints{}))));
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
  transform(codec, lanes, plain, values, granules, [&](Words lane, std::size_t index) {
    const Numbers total =
        codec.unwrap(ratio(codec.unpack(lane), powers_of_two(Ints{}), reader.below(index)), lowest);
    const Ints zero = codec.is_reserved(lane) | (total.exponent < flush);
    return (total.exponent > last_finite ? plain.nan() : plain.pack(total)) & ~words(zero);
  });
}

[[gnu::flatten]] void scale(const ProductCoding& coding, const Noise& noise, std::size_t first,
                            const std::byte* values, std::byte* lanes, std::size_t granules) {
  const NoiseReader reader(noise, first);
  if (coding.kind() == Factor::exponential) {
    return scale_exponentials(coding, reader, values, lanes, granules);
  }
  const IeeeCodec plain(coding.plain());
  const LaneCodec codec(coding.format());
  transform(plain, values, codec, lanes, granules, [&](Words bits, std::size_t index) {
    return codec.pack(reader.apply(plain.unpack(bits), index));
  });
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
  transform(codec, lanes, plain, values, granules, [&](Words lane, std::size_t index) {
    return plain.pack(codec.unwrap(reader.apply(codec.unpack(lane), index), lowest));
  });
}

}  // namespace hear::hfp::widened
