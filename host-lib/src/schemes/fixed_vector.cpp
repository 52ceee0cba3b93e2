// `fixed` on the hardware's floats, with the bits of the scalar code.
//
// The quantum and its inverse are normal numbers. So scaling an integer never underflows, and
// scaling a value does only on the way to a lane of 0.
#include "schemes/fixed_vector.hpp"

#include "hear/hfp/float_mode.hpp"
#include "schemes/digits.hpp"
#include "schemes/real_vectors.hpp"

namespace hear {
namespace {

template <hfp::Ieee kType, typename Lane>
struct Kernel {
  using Vectors = RealVectors<kType, Lane>;
  using Reals = typename Vectors::Reals;

  static bool within(const std::byte* values, std::size_t count, std::uint64_t max_bits) {
    using Bits = BitsOf<kType>;
    constexpr auto kSign = static_cast<Bits>(kType.sign_bit());
    Bits slack = 0;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i) {
      slack |=
          static_cast<Bits>(max_bits) - (simd::load<Bits>(values + i * sizeof(Bits)) & (kSign - 1));
    }
    return slack < kSign;
  }

  [[gnu::flatten]] static void encode(const std::byte* values, std::size_t count, int quantum,
                                      std::byte* lanes) {
    const hfp::DefaultFloatMode mode;
    const Reals factor = Vectors::power_of_two(-quantum);
    Vectors::read(values, count, [=](std::size_t i, Reals value) {
      Vectors::store_lanes(lanes, i, value * factor);
    });
  }

  [[gnu::flatten]] static void decode(const std::byte* lanes, std::size_t count, int quantum,
                                      std::byte* result) {
    const hfp::DefaultFloatMode mode;
    const Reals factor = Vectors::power_of_two(quantum);
    Vectors::write(result, count,
                   [=](std::size_t i) { return Vectors::load_lanes(lanes, i) * factor; });
  }

  static constexpr FixedKernels kTable{within, encode, decode, -Vectors::kReal.min_exponent()};
};

}  // namespace

const FixedKernels& vector_fixed_kernels(hfp::Ieee type, std::size_t lane_bytes) {
  return *with_ieee(type, [&]<hfp::Ieee kType> {
    if constexpr (kType.bytes() <= 4) {
      if (lane_bytes == 4) return &Kernel<kType, std::int32_t>::kTable;
    }
    return &Kernel<kType, std::int64_t>::kTable;
  });
}

}  // namespace hear
