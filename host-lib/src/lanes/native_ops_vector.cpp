// A float has over twice the precision of the 16-bit types, so rounding through it is harmless.
// A product of two bfloat16 that a float cannot hold exactly is infinite or rounds to zero anyway.
#include "native_ops_vector.hpp"

#include "hear/hfp/float_mode.hpp"
#include "hear/hfp/simd_convert.hpp"

namespace hear {
namespace {

using Floats = simd::Vector<float>;
using Ints = simd::Vector<std::int32_t>;

constexpr std::size_t kWidth = simd::kBytes / sizeof(float);

Ints bits_of(Floats value) {
  return reinterpret_cast<Ints>(value);
}

Ints is_nan(Floats value) {
  constexpr auto kInfinity = static_cast<std::int32_t>(hfp::kFloat32.infinity());
  return (bits_of(value) & 0x7fffffff) > kInfinity;
}

// Integers in the order of the floats, with -0 below +0.
Ints order_key(Floats value) {
  return bits_of(value) ^ (bits_of(value) >> 31 & 0x7fffffff);
}

template <hfp::Ieee kType>
void combine(Op op, std::byte* total, const std::byte* operand, std::size_t count) {
  const auto run = [&](auto operation) {
    constexpr auto kNan = static_cast<std::int32_t>(hfp::kFloat32.nan());
    for (std::size_t at = 0; at < 2 * count; at += 2 * kWidth) {
      const Floats value =
          operation(simd::load_floats<kType>(total + at), simd::load_floats<kType>(operand + at));
      simd::store_floats<kType>(total + at,
                                reinterpret_cast<Floats>(is_nan(value) ? kNan : bits_of(value)));
    }
  };
  if (op == Op::sum) return run([](Floats left, Floats right) { return left + right; });
  if (op == Op::prod) return run([](Floats left, Floats right) { return left * right; });
  run([flip = op == Op::min ? 0 : -1](Floats left, Floats right) {
    const Ints chosen =
        ((order_key(left) < order_key(right)) ^ flip) ? bits_of(left) : bits_of(right);
    return reinterpret_cast<Floats>(chosen | is_nan(left) | is_nan(right));
  });
}

}  // namespace

std::size_t combine_half_vectors(hfp::Ieee type, Op op, std::byte* total, const std::byte* operand,
                                 std::size_t count) {
  const hfp::DefaultFloatMode mode;
  count -= count % kWidth;
  (type == hfp::kFloat16 ? combine<hfp::kFloat16> : combine<hfp::kBfloat16>)(op, total, operand,
                                                                             count);
  return count;
}

}  // namespace hear
