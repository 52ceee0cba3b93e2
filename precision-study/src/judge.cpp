#include "hear/precision/judge.hpp"

#include <mpfr.h>

#include <cmath>
#include <limits>

#include "hear/hfp/fpu.hpp"
#include "hear/hfp/packing.hpp"
#include "hear/pads.hpp"

namespace hear::precision {
namespace {

constexpr mpfr_prec_t kProductBits = 1024;
constexpr mpfr_prec_t kScaleBits = 100;  // for figures that end as doubles
constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinite = std::numeric_limits<double>::infinity();

class Real {
 public:
  explicit Real(mpfr_prec_t bits, double value = 0) {
    mpfr_init2(value_, bits);
    mpfr_set_d(value_, value, MPFR_RNDN);
  }
  ~Real() { mpfr_clear(value_); }
  Real(const Real&) = delete;
  Real& operator=(const Real&) = delete;

  mpfr_ptr get() { return value_; }
  mpfr_srcptr get() const { return value_; }
  bool is_zero() const { return mpfr_zero_p(value_) != 0; }
  // Rounded toward zero, so that it never overflows.
  double magnitude() const { return std::abs(mpfr_get_d(value_, MPFR_RNDZ)); }

 private:
  mpfr_t value_;
};

// From the smallest subnormal to the sum of the largest numbers.
mpfr_prec_t exact_sum_bits(hfp::Ieee type) {
  return type.max_exponent() + 1 + hfp::ceil_log2(kMaxRanks) - type.quantum_exponent();
}

double ratio(const Real& error, const Real& scale) {
  if (error.is_zero()) return 0;
  Real quotient(kScaleBits);
  mpfr_div(quotient.get(), error.get(), scale.get(), MPFR_RNDN);
  return std::abs(mpfr_get_d(quotient.get(), MPFR_RNDN));
}

}  // namespace

struct Judge::Truth {
  Truth(mpfr_prec_t bits, double identity) : value(bits, identity) {}
  Real value;
  Real magnitudes{kScaleBits};
};

Judge::Judge(const Inputs& inputs) : type_(info(inputs.dtype).ieee) {
  const bool is_sum = inputs.op == Op::sum;
  truths_.reserve(inputs.trials);
  for (std::size_t i = 0; i < inputs.trials; ++i) {
    truths_.push_back(is_sum ? std::make_unique<Truth>(exact_sum_bits(type_), 0)
                             : std::make_unique<Truth>(kProductBits, 1));
  }
  Real input(std::numeric_limits<double>::digits);
  inputs.for_each_rank([&](std::uint32_t, const std::byte* values) {
    for (std::size_t i = 0; i < inputs.trials; ++i) {
      Truth& truth = *truths_[i];
      mpfr_set_d(input.get(), hfp::to_double(type_, hfp::load_ieee(type_, values, i)), MPFR_RNDN);
      if (is_sum) {
        mpfr_add(truth.value.get(), truth.value.get(), input.get(), MPFR_RNDN);
        mpfr_abs(input.get(), input.get(), MPFR_RNDN);
        mpfr_add(truth.magnitudes.get(), truth.magnitudes.get(), input.get(), MPFR_RNDN);
      } else {
        mpfr_mul(truth.value.get(), truth.value.get(), input.get(), MPFR_RNDN);
      }
    }
  });
  if (is_sum) return;
  for (const auto& truth : truths_)
    mpfr_abs(truth->magnitudes.get(), truth->value.get(), MPFR_RNDN);
}

Judge::~Judge() = default;

std::vector<Deviation> Judge::deviations(const std::byte* results) const {
  std::vector<Deviation> all;
  all.reserve(truths_.size());
  Real error(kScaleBits);
  for (const auto& truth : truths_) {
    const double result = hfp::to_double(type_, hfp::load_ieee(type_, results, all.size()));
    const bool truth_is_finite = mpfr_number_p(truth->value.get()) != 0;
    if (!truth_is_finite || !std::isfinite(result)) {
      const double verdict = truth_is_finite || std::isfinite(result) ? kInfinite : kUndefined;
      all.push_back({verdict, verdict, verdict});
      continue;
    }
    mpfr_sub_d(error.get(), truth->value.get(), result, MPFR_RNDN);
    all.push_back({.of_result = truth->value.is_zero() ? kUndefined : ratio(error, truth->value),
                   .of_magnitudes = ratio(error, truth->magnitudes),
                   .absolute = error.magnitude()});
  }
  return all;
}

std::vector<double> Judge::true_magnitudes() const {
  std::vector<double> all;
  all.reserve(truths_.size());
  for (const auto& truth : truths_) all.push_back(truth->value.magnitude());
  return all;
}

}  // namespace hear::precision
