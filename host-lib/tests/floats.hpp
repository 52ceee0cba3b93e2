// Float inputs for tests, and their exact sums and products from MPFR.
#pragma once

#include <cmath>

#include "edge_cases.hpp"
#include "job.hpp"
#include "mpfr_oracle.hpp"

namespace hear::testing {

inline constexpr Dtype kRealDtypes[] = {Dtype::float16, Dtype::bfloat16, Dtype::float32,
                                        Dtype::float64};

// value_at(rank, part) gives the bits of each real, or of each part of a complex number.
std::vector<Bytes> float_inputs(const Request& request, auto value_at) {
  const DtypeInfo& type = info(request.dtype);
  std::vector inputs(request.ranks, Bytes(request.count * type.bytes));
  for (std::size_t i = 0; i < request.count * type.parts(); ++i) {
    for (std::size_t rank = 0; rank < request.ranks; ++rank) {
      hfp::store_bytes(inputs[rank].data(), i, type.ieee.bytes(), value_at(rank, i));
    }
  }
  return inputs;
}

// Signed values over several binades, a tenth of them zero.
inline std::vector<Bytes> spread_inputs(const Request& request, Random& random) {
  return float_inputs(request, [&](auto, auto) {
    const double unit = std::uniform_real_distribution(-1.0, 1.0)(random);
    const double value = random() % 10 == 0 ? 0 : std::ldexp(unit, -static_cast<int>(random() % 9));
    return hfp::from_double(info(request.dtype).ieee, value);
  });
}

// One column of inputs, reduced without rounding.
class Column {
 public:
  Column(hfp::Ieee type, const std::vector<Bytes>& inputs, std::size_t index, Op op = Op::sum)
      : type_(type) {
    Real value(64);
    if (op == Op::prod) mpfr_set_ui(total_.get(), 1, MPFR_RNDN);
    for (const Bytes& input : inputs) {
      value.set_ieee(type, hfp::load_ieee(type, input.data(), index));
      (op == Op::sum ? mpfr_add : mpfr_mul)(total_.get(), total_.get(), value.get(), MPFR_RNDN);
      const double magnitude = std::abs(mpfr_get_d(value.get(), MPFR_RNDN));
      magnitudes += magnitude;
      largest = std::max(largest, magnitude);
    }
  }

  std::uint64_t rounded() { return ieee_of(type_, total_.get()); }
  double value() { return mpfr_get_d(total_.get(), MPFR_RNDN); }

  double error_of(std::uint64_t bits) {
    Real difference;
    mpfr_sub(difference.get(), difference.set_ieee(type_, bits), total_.get(), MPFR_RNDN);
    return std::abs(mpfr_get_d(difference.get(), MPFR_RNDN));
  }

  // What rounding a result of about this size to the type may add.
  double last_rounding(double slack) {
    return std::max(std::ldexp(std::abs(value()) + slack, -type_.fraction_bits - 1),
                    std::ldexp(1, type_.quantum_exponent()));
  }

  double magnitudes = 0;
  double largest = 0;

 private:
  hfp::Ieee type_;
  Real total_;
};

}  // namespace hear::testing
