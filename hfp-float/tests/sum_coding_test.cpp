#include "hear/hfp/sum_coding.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>

#include "edge_cases.hpp"
#include "mpfr_oracle.hpp"

namespace hear::hfp {
namespace {

using testing::EdgeCases;
using testing::Real;

// Scales, adds in a binary tree and unscales.
double tree_sum(const SumCoding& coding, const std::vector<double>& values, EdgeCases& cases) {
  const Format format = coding.format();
  const Value noise = unpack(format, cases.lane(format));
  std::vector<Bits> lanes;
  lanes.reserve(2 * values.size());
  for (const double value : values) {
    lanes.push_back(coding.scale(from_double(coding.plain(), value), noise));
  }
  for (std::size_t i = 0; i + 1 < lanes.size(); i += 2) {
    lanes.push_back(add(format, lanes[i], lanes[i + 1]));
  }
  return to_double(coding.plain(), coding.unscale(lanes.back(), noise, format.fraction_bits + 1));
}

TEST(SumCoding, ScalesAndUnscalesWithOneRoundingEach) {
  EdgeCases cases(3);
  Real value(128);
  Real factor(128);
  Real ratio(300);
  for (const Ieee type : testing::kRealTypes) {
    for (const int gamma : {0, 2, 8}) {
      const SumCoding coding(type, gamma, 2, 8);
      const Format format = coding.format();
      Real scaled(format.fraction_bits + 1);
      for (int i = 0; i < 10000; ++i) {
        const std::uint64_t bits = cases.finite(type);
        if (type.magnitude(bits) == 0) continue;
        const Bits noise = cases.lane(format);
        mpfr_mul(scaled.get(), value.set_ieee(type, bits), factor.set_lane(format, noise),
                 MPFR_RNDN);
        const Bits expected = testing::lane_of(format, scaled.get());
        const Bits lane = coding.scale(bits, unpack(format, noise));
        const bool reserved = format.magnitude(expected) == 0;
        ASSERT_TRUE(lane == expected + reserved);
        if (reserved) continue;
        mpfr_div(ratio.get(), scaled.get(), factor.get(), MPFR_RNDN);
        ASSERT_EQ(coding.unscale(lane, unpack(format, noise), format.fraction_bits + 1),
                  testing::ieee_of(type, ratio.get()));
      }
    }
  }
}

TEST(SumCoding, ZerosCancellationOverflowAndNonFinite) {
  EdgeCases cases(4);
  for (const Ieee type : testing::kRealTypes) {
    const SumCoding coding(type, 2, 2, 32);
    const double largest = to_double(type, type.infinity() - 1);
    const double smallest = to_double(type, 1);
    for (int i = 0; i < 300; ++i) {
      const double any = to_double(type, cases.finite(type));
      EXPECT_EQ(tree_sum(coding, {any, -any}, cases), 0);
      EXPECT_EQ(tree_sum(coding, std::vector(32, 0.0), cases), 0);
      EXPECT_EQ(tree_sum(coding, {0.0, -0.0}, cases), 0);
      EXPECT_EQ(tree_sum(coding, {largest, -largest, smallest, 0.0}, cases), smallest);
      EXPECT_EQ(tree_sum(coding, std::vector(32, -largest), cases), -INFINITY);
      EXPECT_TRUE(std::isnan(tree_sum(coding, {INFINITY, -INFINITY}, cases)));
      EXPECT_TRUE(std::isnan(tree_sum(coding, std::vector<double>(32, NAN), cases)));
      std::vector outweighed(32, -largest);
      outweighed[cases.below(32)] = INFINITY;
      EXPECT_TRUE(std::isnan(tree_sum(coding, outweighed, cases)));
    }
  }
}

TEST(SumCoding, Float16HoldsItsWholeRangeAt1024Ranks) {
  EdgeCases cases(5);
  const SumCoding coding(kFloat16, 0, 2, 1024);
  std::vector values(1024, 65504.0);
  values.back() = 0;
  for (int i = 0; i < 200; ++i) {
    EXPECT_EQ(tree_sum(coding, values, cases), INFINITY);
    EXPECT_EQ(tree_sum(coding, std::vector(1024, 0.0), cases), 0);
  }
}

TEST(SumCoding, RefusesARingThatIsTooSmallAndNamesTheDelta) {
  EXPECT_TRUE(SumCoding(kFloat16, 0, 2, 64).admits(kFloat16.nan()));
  EXPECT_FALSE(SumCoding(kFloat16, 0, 2, 65).admits(kFloat16.nan()));
  try {
    const SumCoding coding(kFloat16, 0, 2, 1025);
    FAIL() << "accepted";
  } catch (const std::invalid_argument& error) {
    EXPECT_NE(std::string(error.what()).find("use delta = 3"), std::string::npos);
  }
  EXPECT_NO_THROW(SumCoding(kFloat16, 0, 3, 1025));
}

TEST(SumCoding, ADeclaredRangeMakesRoomAndIsEnforced) {
  EdgeCases cases(6);
  const SumCoding coding(kFloat16, 0, 2, 100000, {0.01, 4});
  EXPECT_TRUE(coding.admits(0));
  EXPECT_TRUE(coding.admits(from_double(kFloat16, -4)));
  EXPECT_FALSE(coding.admits(from_double(kFloat16, 4.01)));
  EXPECT_FALSE(coding.admits(from_double(kFloat16, 0.009)));
  EXPECT_FALSE(coding.admits(kFloat16.infinity()));
  EXPECT_EQ(tree_sum(coding, std::vector(100000, 0.0), cases), 0);
  EXPECT_THROW(SumCoding(kFloat16, 0, 2, 2, {2, 1}), std::invalid_argument);
}

}  // namespace
}  // namespace hear::hfp
