#include "hear/hfp/batch.hpp"

#include <gtest/gtest.h>

#include <cfenv>
#include <vector>

#include "edge_cases.hpp"
#include "hear/hfp/packing.hpp"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace hear::hfp {
namespace {

using Bytes = std::vector<std::byte>;
constexpr std::size_t kCount = 100003;

Bytes packed(int width, auto lane_at) {
  Bytes bytes(packed_bytes(width, kCount));
  store_lanes(width, bytes.data(), kCount, lane_at);
  return bytes;
}

void expect_same_bits(const SumCoding& coding, testing::EdgeCases& cases) {
  const Ieee type = coding.plain();
  const Format format = coding.format();
  const int width = format.width();
  ASSERT_TRUE(has_vector_path(format));
  const Bytes left = packed(width, [&](std::size_t) { return cases.lane(format); });
  const Bytes right = packed(width, [&](std::size_t i) {
    return cases.partner(format, load_lane(width, left.data(), i));
  });
  // Mostly usual values, or every granule would go to the scalar code.
  const Bytes values = packed(type.width(), [&](std::size_t) {
    std::uint64_t bits = cases.ieee(type);
    while (!type.is_normal(bits) && cases.below(8) != 0) bits = cases.ieee(type);
    return cases.below(10) == 0 ? bits & type.sign_bit() : bits;
  });

  struct Results {
    Bytes sum, scaled, unscaled, arbitrary;
  };
  // The first half goes in short calls, which have code of their own.
  const auto piece = [&](std::size_t first) {
    return first < kCount / 2 ? granule_lanes(width) * (1 + first % 11) : kCount - first;
  };
  const auto run = [&](Unit unit) {
    Results out{left, left, values, values};
    for (std::size_t first = 0; first < kCount; first += piece(first)) {
      const std::size_t count = piece(first);
      const std::size_t lane = packed_bytes(width, first);
      const std::size_t value = first * type.bytes();
      add_lanes(unit, format, &out.sum[lane], &right[lane], count);
      scale_lanes(unit, coding, &values[value], &left[lane], &out.scaled[lane], count);
      unscale_lanes(unit, coding, &out.scaled[lane], &left[lane], &out.unscaled[value], count);
      unscale_lanes(unit, coding, &right[lane], &left[lane], &out.arbitrary[value], count);
    }
    return out;
  };
  const Results scalar = run(Unit::scalar);
  const Results vector = run(Unit::vector);
  EXPECT_TRUE(scalar.sum == vector.sum) << width;
  EXPECT_TRUE(scalar.scaled == vector.scaled) << width;
  EXPECT_TRUE(scalar.unscaled == vector.unscaled) << width;
  EXPECT_TRUE(scalar.arbitrary == vector.arbitrary) << width;
}

class VectorPath : public ::testing::Test {
 protected:
  void SetUp() override {
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
      GTEST_SKIP() << "this CPU lacks AVX2 or FMA";
    }
#endif
    std::fegetenv(&environment_);
  }
  void TearDown() override {
    if (!IsSkipped()) std::fesetenv(&environment_);
  }

  static void compare_all() {
    testing::EdgeCases cases(7);
    for (const Ieee type : {kFloat32, kFloat64}) {
      for (const int gamma : {0, 1, 2}) expect_same_bits({type, gamma, 2, 1000}, cases);
      expect_same_bits({type, 0, 2, 4, {1e-3, 1e3}}, cases);
    }
  }

 private:
  std::fenv_t environment_{};
};

TEST_F(VectorPath, GivesTheScalarBits) {
  compare_all();
}

TEST_F(VectorPath, IgnoresAndKeepsTheCallersMode) {
  std::fesetround(FE_DOWNWARD);
#if defined(__x86_64__)
  _mm_setcsr(_mm_getcsr() | 0x8040);  // flush to zero, denormals are zero
#endif
  compare_all();
  volatile float third = 1;
  third = third / 3;
  EXPECT_EQ(third, 0x1.555554p-2F);
}

TEST(Packing, HoldsEveryWidthWithoutWaste) {
  testing::EdgeCases cases(8);
  for (int width = 1; width <= 96; ++width) {
    std::vector<Bits> lanes(19);
    for (Bits& lane : lanes) lane = cases.field(width);
    Bytes bytes(packed_bytes(width, lanes.size()));
    store_lanes(width, bytes.data(), lanes.size(), [&](std::size_t i) { return lanes[i]; });
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      ASSERT_TRUE(load_lane(width, bytes.data(), i) == lanes[i]) << width;
    }
    EXPECT_EQ(packed_bytes(width, 16), 2U * width);
  }
}

}  // namespace
}  // namespace hear::hfp
