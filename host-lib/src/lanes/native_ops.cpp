#include "native_ops.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <type_traits>

#include "hear/cpu_path.hpp"
#include "hear/hfp/fpu.hpp"
#include "native_ops_vector.hpp"

namespace hear {
namespace {

template <typename T, typename Operation>
void apply(std::byte* __restrict total, const std::byte* __restrict operand, std::size_t count,
           Operation operation) {
  for (std::size_t i = 0; i < count; ++i) {
    hfp::store(total, i,
               static_cast<T>(operation(hfp::load<T>(total, i), hfp::load<T>(operand, i))));
  }
}

template <typename T>
void combine_integers(Op op, std::byte* total, const std::byte* operand, std::size_t count) {
  using Wide = std::common_type_t<unsigned, std::make_unsigned_t<T>>;
  const auto run = [&](auto operation) { apply<T>(total, operand, count, operation); };
  switch (op) {
    case Op::sum: return run([](Wide left, Wide right) { return left + right; });
    case Op::prod: return run([](Wide left, Wide right) { return left * right; });
    case Op::bxor: return run([](T left, T right) { return left ^ right; });
    case Op::band: return run([](T left, T right) { return left & right; });
    case Op::bor: return run([](T left, T right) { return left | right; });
    case Op::lxor: return run([](T left, T right) { return (left != 0) != (right != 0); });
    case Op::land: return run([](T left, T right) { return left != 0 && right != 0; });
    case Op::lor: return run([](T left, T right) { return left != 0 || right != 0; });
    case Op::min: return run([](T left, T right) { return std::min(left, right); });
    case Op::max: return run([](T left, T right) { return std::max(left, right); });
  }
}

// Calls `run` with the operation on floats or doubles.
void with_real_operation(Op op, auto run) {
  if (op == Op::sum) return run([](auto left, auto right) { return left + right; });
  if (op == Op::prod) return run([](auto left, auto right) { return left * right; });
  run([want_lower = op == Op::min](auto left, auto right) {
    if (std::isunordered(left, right)) return std::numeric_limits<decltype(left)>::quiet_NaN();
    const bool left_lower = left == right ? std::signbit(left) : left < right;
    return left_lower == want_lower ? left : right;
  });
}

template <typename Real>
void combine_reals(Op op, std::byte* total, const std::byte* operand, std::size_t count) {
  with_real_operation(op, [&](auto operation) { apply<Real>(total, operand, count, operation); });
}

// A double has over twice the precision of these types, so rounding through it is harmless.
void combine_halves(hfp::Ieee type, Op op, std::byte* total, const std::byte* operand,
                    std::size_t count) {
  const std::size_t done =
      float_unit() == hfp::Unit::vector ? combine_half_vectors(type, op, total, operand, count) : 0;
  with_real_operation(op, [&](auto operation) {
    apply<std::uint16_t>(total + 2 * done, operand + 2 * done, count - done,
                         [&](std::uint16_t left, std::uint16_t right) {
                           return hfp::from_double(type, operation(hfp::to_double(type, left),
                                                                   hfp::to_double(type, right)));
                         });
  });
}

template <typename Real>
void combine_complex(Op op, std::byte* total, const std::byte* operand, std::size_t count) {
  if (op == Op::sum) return combine_reals<Real>(op, total, operand, 2 * count);
  using Pair = std::array<Real, 2>;
  apply<Pair>(total, operand, count, [](Pair left, Pair right) {
    const auto product = std::complex(left[0], left[1]) * std::complex(right[0], right[1]);
    return Pair{product.real(), product.imag()};
  });
}

}  // namespace

void combine_unsigned(std::size_t bytes, Op op, std::byte* total, const std::byte* operand,
                      std::size_t count) {
  with_unsigned(bytes, [&]<typename T>(T) { combine_integers<T>(op, total, operand, count); });
}

void combine_native(Dtype dtype, Op op, std::byte* total, const std::byte* operand,
                    std::size_t count) {
  const DtypeInfo& type = info(dtype);
  switch (dtype) {
    case Dtype::float16:
    case Dtype::bfloat16: return combine_halves(type.ieee, op, total, operand, count);
    case Dtype::float32: return combine_reals<float>(op, total, operand, count);
    case Dtype::float64: return combine_reals<double>(op, total, operand, count);
    case Dtype::complex64: return combine_complex<float>(op, total, operand, count);
    case Dtype::complex128: return combine_complex<double>(op, total, operand, count);
    default: break;
  }
  if (type.kind != Kind::signed_integer) {
    return combine_unsigned(type.bytes, op, total, operand, count);
  }
  with_unsigned(type.bytes, [&]<typename T>(T) {
    combine_integers<std::make_signed_t<T>>(op, total, operand, count);
  });
}

}  // namespace hear
