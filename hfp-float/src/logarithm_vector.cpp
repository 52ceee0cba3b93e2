// The exponential and the logarithm of `hfp-log` are approximated within a known bound, and the
// scalar code recomputes the rare element whose rounding the bound does not decide. That branch
// depends on the plaintext value or on the decrypted product, in which only a rounding error
// remains of the noise.
#include <numbers>

#include "widened_steps.hpp"

namespace hear::hfp::widened {
namespace {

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

  // e^value = 2^(whole + fraction), and `power` is 2^fraction.
  struct Split {
    Words bits;  // of the value
    Ints whole;
    Reals fraction;
    Reals power;
  };

  static Split split(Words bits, Reals value) {
    constexpr double kLog2ELow = 0x1.777d0ffda0d24p-56;  // what the double nearest log2(e) lacks
    const Reals log2e = Reals{} + std::numbers::log2e;
    const Reals shifted = simd::fused(value, log2e, Reals{} - 0.5) + kIntegerRounder;
    return {bits, ints(shifted) - kIntegerRounderBits,
            simd::fused(value, Reals{} + kLog2ELow,
                        simd::fused(value, log2e, kIntegerRounder - shifted)),
            Reals{}};
  }

  Split with_power(Split split) const {
    const Reals square = split.fraction * split.fraction;
    Reals even{};
    Reals odd{};
    for (int k = degree_ & ~1; k >= 0; k -= 2) {
      even = simd::fused(even, square, Reals{} + coefficients_[k]);
      odd = simd::fused(odd, square, Reals{} + coefficients_[k + 1]);
    }
    split.power = simd::fused(odd, split.fraction, even);
    return split;
  }

  // Marks in `doubtful` the lanes that may differ from the scalar code's.
  Numbers rounded(const Split& split, Ints& doubtful) const {
    // The fraction is off by under 2^-52, which moves the power by 1.4 times that. The roundings of
    // the coefficients and of the polynomial add under 2^-50, and the scalar code's under 2^-59.
    constexpr double kError = 0x1p-48;
    const Reals rounder = unit_ * kIntegerRounder;
    const Reals power = (split.power + rounder) - rounder;
    // Within kError of a whole exponent, both sides round to the same power of two.
    doubtful = (absolute(split.power - power) > unit_ * 0.5 - kError) |
               (absolute(split.fraction - 0.5) > 0.5 + kError);
    return {Words{}, split.whole, power};
  }

 private:
  int degree_;
  Reals unit_;
  double coefficients_[16] = {1};  // 38 fraction bits take degree 13
};

// The logarithm of a product is twos * ln(2) + 2 atanh(z), where |z| < 0.172.
struct Logarithm {
  Reals twos;
  Reals z;

  // Within 2^-48 of its size.
  Reals value() const {
    const Reals square = z * z;
    Reals series = Reals{} + 2.0 / 17;  // the terms left out are below 2^-49 of the sum
#pragma GCC unroll 8
    for (int odd = 15; odd > 0; odd -= 2) series = simd::fused(series, square, Reals{} + 2.0 / odd);
    return simd::fused(twos, Reals{} + std::numbers::ln2, z * series);
  }
};

// Decrypted exponents start at `lowest`.
Logarithm logarithm(const Ratio& ratio, const LaneCodec& codec, Ints lowest) {
  const Numbers product = ratio.settled();
  const Numbers total = codec.unwrap(product, lowest);
  // `centre` is the divisor times the power of two nearest the ratio.
  const Ints halved = total.magnitude > std::numbers::sqrt2;
  const Reals centre =
      reals(words(ratio.divisor) + (words(exponent_of(product.magnitude) - halved) << kHardware));
  // The two are within a factor of 2, so their difference is exact.
  return {reals(total.exponent - halved + kIntegerRounderBits) - kIntegerRounder,
          ((ratio.high - centre) + ratio.low) / (ratio.high + centre)};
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

}  // namespace

[[gnu::flatten]] void scale_exponentials(const ProductCoding& coding, const Noise& noise,
                                         std::size_t first, const std::byte* values,
                                         std::byte* lanes, std::size_t granules) {
  const IeeeCodec plain(coding.plain());
  const LaneCodec codec(coding.format());
  const NoiseReader reader(noise, first);
  const NaturalExponential exponential(coding.exponential());
  using Split = NaturalExponential::Split;
  transform(
      plain, values, codec, lanes, granules,
      [&](Words bits, std::size_t) {
        return NaturalExponential::split(bits,
                                         reals(words(plain.magnitude(bits)) | plain.sign(bits)));
      },
      [&](const Split& split, std::size_t) { return exponential.with_power(split); },
      [&](const Split& split, std::size_t index) {
        Ints doubtful;
        Numbers factors = exponential.rounded(split, doubtful);
        if (simd::sign_bits(doubtful) != 0) [[unlikely]]
          factors = scalar_factors(coding, split.bits);
        return reader.apply(factors, index);
      },
      [&](const Ratio& scaled, std::size_t) { return codec.pack(scaled.settled()); });
}

[[gnu::flatten]] void unscale_logarithms(const ProductCoding& coding, const Noise& noise,
                                         std::size_t first, const std::byte* lanes,
                                         std::byte* values, std::size_t granules) {
  const IeeeCodec plain(coding.plain());
  const LaneCodec codec(coding.format());
  const NoiseReader reader(noise, first);
  const Ints lowest = -(codec.ring_mask() / 2);
  // The scalar code cuts its quotient off, and rounds it to a long double of at least 64 bits.
  const int digits = coding.unscale_digits(noise.pads);
  const Reals cut_off = reals(all(kBias + 3 - (digits < 64 ? digits : 64)) << kHardware);
  transform(
      codec, lanes, plain, values, granules,
      [&](Words lane, std::size_t index) { return reader.apply(codec.unpack(lane), index); },
      [&](const Ratio& product, std::size_t) { return logarithm(product, codec, lowest); },
      [&](const Logarithm& parts, std::size_t) { return parts.value(); },
      [&](Reals result, std::size_t index) {
        const Reals size = absolute(result);
        const Reals error = simd::fused(size, Reals{} + 0x1p-46, cut_off);
        const auto rounded = [&](Reals magnitude) {
          return plain.pack(Numbers{words(result), Ints{}, magnitude}.normalised());
        };
        Words bits = rounded(size + error);
        const Ints doubtful = (size <= error) | (bits != rounded(size - error));
        if (simd::sign_bits(doubtful) != 0) [[unlikely]] {
          Words granule[kVectors];
          codec.read(lanes + index / kGranuleLanes * codec.granule_bytes(), granule, 1);
          const Words lane = granule[index / kLanes % kVectors];
          for (std::size_t i = 0; i < kLanes && first + index + i < noise.count; ++i) {
            if (doubtful[i] != 0) bits[i] = coding.unscale(lane[i], noise.pads, first + index + i);
          }
        }
        return bits;
      });
}

}  // namespace hear::hfp::widened
