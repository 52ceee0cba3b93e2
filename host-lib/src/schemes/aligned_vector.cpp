// `aligned` on the hardware's floats, with the bits of the scalar code.
//
// Scaling by a power of two is exact, or underflows only on the way to a lane of 0. A subnormal
// result has fewer bits than the type, so converting a sum never rounds twice.
#include "schemes/aligned_vector.hpp"

#include "hear/hfp/float_mode.hpp"
#include "schemes/real_vectors.hpp"

namespace hear {
namespace {

using Doubles = simd::Vector<double>;
using Longs = simd::Vector<std::int64_t>;
using UnsignedLongs = simd::Vector<std::uint64_t>;

// float64 in two digits of at most 52 bits.
class TwoDigits {
 public:
  explicit TwoDigits(int precision_bits)
      : bits_(precision_bits / 2), radix_(static_cast<double>(std::int64_t{1} << bits_)) {}

  // Both digits have the value's sign.
  void store(std::byte* lanes, std::size_t index, Doubles value) const {
    const auto sign = reinterpret_cast<Longs>(value) < 0;
    const Doubles whole = simd::round(sign ? -value : value);
    const Doubles ratio = whole * (1 / radix_);
    const Doubles nearest = simd::round(ratio);
    const Doubles high = nearest > ratio ? nearest - 1 : nearest;
    const auto signed_digit = [&](Doubles digit) {
      const auto bits = reinterpret_cast<Longs>(digit + 0x1p52) & ((std::int64_t{1} << 52) - 1);
      return (bits ^ sign) - sign;
    };
    simd::store_pairs(lanes + 16 * index, signed_digit(whole - high * radix_), signed_digit(high));
  }

  // Splits the sum into two exact doubles, so that adding them is the only rounding.
  Doubles load(const std::byte* lanes, std::size_t index) const {
    const auto [low, high] = simd::load_pairs(lanes + 16 * index);
    const auto upper =
        reinterpret_cast<UnsignedLongs>(high) + reinterpret_cast<UnsignedLongs>(low >> bits_);
    const auto lower = reinterpret_cast<UnsignedLongs>(low) & ((std::uint64_t{1} << bits_) - 1);
    // If the upper part is too long for a double, its low 11 bits move into the lower part, whose
    // own low 11 bits are then folded into a sticky bit.
    const Longs fits = (upper + (std::uint64_t{1} << 53)) >> 54 == 0;
    const UnsignedLongs moved = ~reinterpret_cast<UnsignedLongs>(fits) & 0x7ff;
    const UnsignedLongs rest = round_to_odd((upper & moved) << bits_ | lower, moved);
    return simd::to_double(reinterpret_cast<Longs>(upper & ~moved)) * radix_ +
           simd::to_double(reinterpret_cast<Longs>(rest));
  }

 private:
  int bits_;
  double radix_;
};

template <typename Vectors>
struct OneDigit {
  explicit OneDigit(int) {}
  static void store(std::byte* lanes, std::size_t index, typename Vectors::Reals value) {
    Vectors::store_lanes(lanes, index, value);
  }
  static auto load(const std::byte* lanes, std::size_t index) {
    return Vectors::load_lanes(lanes, index);
  }
};

template <hfp::Ieee kType, typename Lane, typename Layout = OneDigit<RealVectors<kType, Lane>>>
struct Kernel {
  using Vectors = RealVectors<kType, Lane>;
  using Int = typename Vectors::Int;
  using Reals = typename Vectors::Reals;
  using Ints = typename Vectors::Ints;

  static Ints agreement(const std::byte* agreed, std::size_t index) {
    return simd::widen_halfwords(agreed + index * sizeof(Agreement), Int{});
  }

  // The exponent field of an agreement. Under `kOneStep`, the shift in `Vectors::scale` discards
  // the flags, so they need no mask.
  static Ints field(Ints agreed) { return Vectors::kOneStep ? agreed : agreed & kAgreementField; }

  // The quantum's exponent is the agreed field less this.
  static Int quantum_bias(int precision_bits) { return kType.max_exponent() - 1 + precision_bits; }

  [[gnu::flatten]] static void encode(const std::byte* values, const std::byte* agreed,
                                      std::size_t count, int precision_bits, std::byte* lanes) {
    const hfp::DefaultFloatMode mode;
    const Layout layout(precision_bits);
    const Int bias = quantum_bias(precision_bits);
    Vectors::template read<true>(values, count, [=](std::size_t i, Reals finite) {
      layout.store(lanes, i, Vectors::scale(finite, bias, -field(agreement(agreed, i))));
    });
  }

  [[gnu::flatten]] static void decode(const std::byte* lanes, const std::byte* agreed,
                                      std::size_t count, int precision_bits, std::byte* result) {
    const hfp::DefaultFloatMode mode;
    const Layout layout(precision_bits);
    const Int bias = quantum_bias(precision_bits);
    Vectors::write(result, count, [=](std::size_t i) {
      const Ints word = agreement(agreed, i);
      const Reals sum = Vectors::scale(layout.load(lanes, i), -bias, field(word));
      if (simd::sign_bits(kAgreementField - word) == 0) [[likely]]
        return sum;
      const Ints flags = word >> kAgreementFlagShift;
      return Vectors::flagged(sum, (flags & Int{kPlusInfinity}) != 0,
                              (flags & Int{kMinusInfinity}) != 0);
    });
  }

  static constexpr AlignedKernels kTable{encode, decode};
};

}  // namespace

const ExponentKernels& vector_exponent_kernels(hfp::Ieee type) {
  return *with_ieee(type, []<hfp::Ieee kType> { return &ExponentLoops<kType>::kTable; });
}

const AlignedKernels& vector_aligned_kernels(hfp::Ieee type, const Digits& digits) {
  if (digits.lanes == 2) return Kernel<hfp::kFloat64, std::int64_t, TwoDigits>::kTable;
  return *with_ieee(type, [&]<hfp::Ieee kType> {
    if constexpr (kType.bytes() <= 2) {
      if (digits.lane_bytes == 2) return &Kernel<kType, std::int16_t>::kTable;
    }
    if constexpr (kType.bytes() <= 4) {
      if (digits.lane_bytes == 4) return &Kernel<kType, std::int32_t>::kTable;
    }
    return &Kernel<kType, std::int64_t>::kTable;
  });
}

}  // namespace hear
