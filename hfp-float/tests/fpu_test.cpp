#include "hear/hfp/fpu.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <stdexcept>

#include "edge_cases.hpp"
#include "mpfr_oracle.hpp"

namespace hear::hfp {
namespace {

using testing::EdgeCases;
using testing::Real;

class Oracle {
 public:
  explicit Oracle(Format format) : format_(format), result_(format.fraction_bits + 1) {}

  // Null if the FPU agrees with MPFR on this pair, or else the operation that differs.
  const char* disagreement(Bits left, Bits right) {
    left_.set_lane(format_, left);
    right_.set_lane(format_, right);
    mpfr_mul(result_.get(), left_.get(), right_.get(), MPFR_RNDN);
    if (multiply(format_, left, right) != result()) return "multiply";
    mpfr_div(result_.get(), left_.get(), right_.get(), MPFR_RNDN);
    if (divide(format_, left, right) != result()) return "divide";
    if (add(format_, left, right) != add(format_, right, left)) return "commutativity";
    if (add(format_, left, right) != sum(left, right)) return "add";
    return nullptr;
  }

 private:
  Bits result() { return testing::lane_of(format_, result_.get()); }

  Bits sum(Bits left, Bits right) {
    const Bits sign = format_.sign_bit();
    if (left % sign == 0) return right % sign == 0 ? left & right : right;
    if (right % sign == 0) return left;
    const long gap = mpfr_get_exp(left_.get()) - mpfr_get_exp(right_.get());
    if (2 * gap > format_.ring()) right_.set_lane(format_, right, format_.ring());
    if (-2 * gap > format_.ring()) left_.set_lane(format_, left, format_.ring());
    mpfr_add(result_.get(), left_.get(), right_.get(), MPFR_RNDN);
    if (mpfr_zero_p(result_.get())) return 0;
    return result() % sign == 0 ? result() + 1 : result();
  }

  Format format_;
  Real left_{128};
  Real right_{128};
  Real result_;
};

TEST(Fpu, EqualsMpfrOnEveryPairOfTenBits) {
  for (const Format format : {Format{4, 5}, Format{6, 3}}) {
    Oracle oracle(format);
    for (unsigned left = 0; left < 1024; ++left) {
      for (unsigned right = 0; right < 1024; ++right) {
        ASSERT_STREQ(oracle.disagreement(left, right), nullptr) << left << ", " << right;
      }
    }
  }
}

TEST(Fpu, EqualsMpfrOnTheRealFormats) {
  EdgeCases cases(1);
  for (const Ieee type : testing::kRealTypes) {
    for (const int delta : {0, 2, 3}) {
      for (const int gamma : {0, 1, 2, 5, 8, kMaxGamma}) {
        const Format format = make_format(type, gamma, delta);
        Oracle oracle(format);
        for (int i = 0; i < 6000; ++i) {
          const Bits left = cases.lane(format);
          ASSERT_STREQ(oracle.disagreement(left, cases.partner(format, left)), nullptr)
              << type.width() << " bits, delta " << delta << ", gamma " << gamma << ", case " << i;
        }
      }
    }
  }
}

TEST(Fpu, ConversionsEqualMpfr) {
  EdgeCases cases(2);
  Real real(128);
  for (const Ieee type : testing::kRealTypes) {
    const Format narrow = make_format(type, 0, 2);
    const Format wide = make_format(type, 8, 2);
    Real rounded(narrow.fraction_bits + 1);
    for (int i = 0; i < 30000; ++i) {
      const std::uint64_t bits = cases.ieee(type);
      real.set_ieee(type, bits);
      ASSERT_EQ(std::bit_cast<std::uint64_t>(to_double(type, bits)),
                testing::ieee_of(kFloat64, real.get()));
      if (mpfr_regular_p(real.get())) {
        mpfr_set(rounded.get(), real.get(), MPFR_RNDN);
        ASSERT_TRUE(pack(narrow, from_ieee(type, bits)) == testing::lane_of(narrow, rounded.get()));
      }
      const Bits lane = cases.lane(wide);
      const long turn = unpack(wide, lane).exponent >= wide.ring() / 2 ? -wide.ring() : 0;
      ASSERT_EQ(to_ieee(type, unwrap(wide, unpack(wide, lane), -wide.ring() / 2)),
                testing::ieee_of(type, real.set_lane(wide, lane, turn)));
    }
  }
}

// The float columns of Table 3 in the HEAR paper, which prints exponents without the wrap.
TEST(Fpu, GivesTheFloatExamplesOfThePaper) {
  const auto lane = [](Format format, double mantissa, int exponent) {
    return pack(format, product(from_ieee(kFloat64, std::bit_cast<std::uint64_t>(mantissa)),
                                power_of_two(exponent)));
  };
  const Format sum = make_format(kFloat16, 2, 2);
  const Bits noise = lane(sum, 1.5, 13);
  const Bits total =
      add(sum, multiply(sum, lane(sum, 1.75, 7), noise), multiply(sum, lane(sum, 1.25, 9), noise));
  EXPECT_TRUE(total == lane(sum, 1.266, 23));
  EXPECT_TRUE(divide(sum, total, noise) == lane(sum, 1.6875, 9));

  const Format times = make_format(kFloat16, 0, 0);
  const Bits own = lane(times, 1.75, 22);
  const Bits next = lane(times, 1.25, -13);
  const Bits first = divide(times, multiply(times, lane(times, 1.125, 9), own), next);
  const Bits second = multiply(times, lane(times, 1.375, 1), next);
  EXPECT_TRUE(second == lane(times, 1.719, -12));
  EXPECT_TRUE(multiply(times, first, second) == lane(times, 1.354, 33));
  EXPECT_TRUE(divide(times, multiply(times, first, second), own) == lane(times, 1.547, 10));
}

TEST(Format, IsGammaBitsWiderOrRefused) {
  EXPECT_EQ(make_format(kFloat32, 2, 2).width(), 34);
  EXPECT_EQ(make_format(kFloat64, 8, 0).width(), 72);
  EXPECT_THROW(make_format(kFloat32, -1, 2), std::invalid_argument);
  EXPECT_THROW(make_format(kBfloat16, 0, 7), std::invalid_argument);
}

}  // namespace
}  // namespace hear::hfp
