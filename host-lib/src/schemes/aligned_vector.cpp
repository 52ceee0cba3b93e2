// `aligned` on the hardware's floats, with the bits of the scalar code.
//
// Scaling by a power of two is exact, or underflows only on the way to a lane of 0. A subnormal
// result has fewer bits than the type, so converting a sum never rounds twice.
#include "schemes/aligned_vector.hpp"

#include "hear/hfp/float_mode.hpp"
#include "hear/hfp/simd.hpp"
#include "schemes/digits.hpp"

namespace hear {
namespace {

template <typename Real>
struct Kernel {
  using Int = typename simd::Types<Real>::Int;
  using Reals = typename simd::Types<Real>::Reals;
  using Ints = typename simd::Types<Real>::Ints;
  using Words = typename simd::Types<Real>::Words;

  static constexpr hfp::Ieee kType = simd::Types<Real>::kIeee;
  static constexpr Int kBias = kType.max_exponent();
  static constexpr std::size_t kLanes = simd::kBytes / sizeof(Real);

  static Ints agreement(const std::byte* agreed, std::size_t index) {
    return simd::widen_halfwords(agreed + index * sizeof(Agreement), Int{});
  }

  static Ints field_of(const std::byte* values, std::size_t index) {
    const auto bits = simd::load<Words>(values + index * sizeof(Real));
    return reinterpret_cast<Ints>(bits << 1 >> (kType.fraction_bits + 1));
  }

  // In two steps, as 2^exponent itself may lie outside the type.
  static Reals scale(Reals value, Ints exponent) {
    const auto fields = reinterpret_cast<Words>(exponent + 2 * kBias);
    const Words first = fields >> 1;
    return value * reinterpret_cast<Reals>(first << kType.fraction_bits) *
           reinterpret_cast<Reals>((fields - first) << kType.fraction_bits);
  }

  static Ints quantum(Ints agreed, int precision_bits) {
    return (agreed & kAgreementField) + static_cast<Int>(1 - kBias - precision_bits);
  }

  static bool within(const std::byte* values, const std::byte* agreed, std::size_t count) {
    Ints above{};
    for (std::size_t i = 0; i < count; i += kLanes) {
      // Adding 1 wraps the field of a non-finite value to 0.
      above |= (agreement(agreed, i) & kAgreementField) + 1 -
               ((field_of(values, i) + 1) & (2 * kBias + 1));
    }
    return simd::sign_bits(above) == 0;
  }

  static void encode(const std::byte* values, const std::byte* agreed, std::size_t count,
                     int precision_bits, std::byte* lanes) {
    const hfp::DefaultFloatMode mode;
    for (std::size_t i = 0; i < count; i += kLanes) {
      const Ints finite =
          simd::load<Ints>(values + i * sizeof(Real)) & ~(field_of(values, i) == 2 * kBias + 1);
      const Reals scaled =
          scale(reinterpret_cast<Reals>(finite), -quantum(agreement(agreed, i), precision_bits));
      simd::store(lanes + i * sizeof(Real), __builtin_convertvector(simd::round(scaled), Ints));
    }
  }

  static void decode(const std::byte* lanes, const std::byte* agreed, std::size_t count,
                     int precision_bits, std::byte* result) {
    const hfp::DefaultFloatMode mode;
    for (std::size_t i = 0; i < count; i += kLanes) {
      const Ints word = agreement(agreed, i);
      const Reals sum = __builtin_convertvector(simd::load<Ints>(lanes + i * sizeof(Real)), Reals);
      auto bits = reinterpret_cast<Ints>(scale(sum, quantum(word, precision_bits)));
      if (simd::sign_bits(kAgreementField - word) != 0) [[unlikely]] {
        for (Int flags = 1; flags <= 3; ++flags) {
          const auto special = static_cast<Int>(flagged_result(kType, flags));
          bits = word >> kAgreementFlagShift == flags ? special : bits;
        }
      }
      simd::store(result + i * sizeof(Real), bits);
    }
  }

  static constexpr AlignedKernels kTable{within, encode, decode};
};

}  // namespace

constinit const AlignedKernels kAlignedFloat32 = Kernel<float>::kTable;
constinit const AlignedKernels kAlignedFloat64 = Kernel<double>::kTable;

}  // namespace hear
