#include "hear/hfp/logarithm.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "edge_cases.hpp"
#include "mpfr_oracle.hpp"

namespace hear::hfp {
namespace {

using testing::Real;

// For a true value whose exponent is far from the ring's wrap.
double units_off(Format format, Bits lane, mpfr_ptr truth) {
  Real error(200);
  const long exponent = mpfr_get_exp(truth) - 1;
  error.set_lane(format, lane,
                 unpack(format, lane).exponent > format.ring() / 2 ? -format.ring() : 0);
  mpfr_sub(error.get(), error.get(), truth, MPFR_RNDN);
  mpfr_mul_2si(error.get(), error.get(), format.fraction_bits - exponent, MPFR_RNDN);
  return std::abs(mpfr_get_d(error.get(), MPFR_RNDN));
}

TEST(Exponential, IsWithinSixTenthsOfAUnitOfMpfr) {
  testing::EdgeCases cases(1);
  Real truth(200);
  for (const int fraction_bits : {5, 18, 31, 52, 53, 60, 92}) {
    const Format format{13, fraction_bits};
    const Exponential exponential(format);
    for (int i = 0; i < 2000; ++i) {
      const Bits fraction = cases.field(127) << 1;
      mpfr_exp2(truth.get(), truth.set(false, fraction, -128), MPFR_RNDN);
      ASSERT_LE(units_off(format, exponential.power_of_two(false, 0, fraction), truth.get()), 0.6);

      const double value = std::ldexp(static_cast<double>(cases.below(1ULL << 53)) - 0x1p52 + 0.5,
                                      -43 - static_cast<int>(cases.below(40)));
      const auto bits = std::bit_cast<std::uint64_t>(value);
      mpfr_exp(truth.get(), truth.set_ieee(kFloat64, bits), MPFR_RNDN);
      ASSERT_LE(units_off(format, exponential.natural(from_ieee(kFloat64, bits)), truth.get()),
                0.6);
    }
  }
}

TEST(Exponential, LogUniformNoiseFillsEachShareOfTheLogarithmEqually) {
  const Format format{5, 18};
  const Exponential exponential(format);
  std::array<int, 16> shares{};
  for (int step = 0; step < 16000; ++step) {
    const Bits random = (~Bits{0} / 32000) * (2 * step + 1);
    const Value noise = unpack(format, exponential.log_uniform(random));
    ++shares.at(static_cast<std::size_t>(
        16 * std::log2(std::ldexp(static_cast<double>(noise.significand), -127))));
  }
  for (const int share : shares) EXPECT_EQ(share, 1000);
}

}  // namespace
}  // namespace hear::hfp
