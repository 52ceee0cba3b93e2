#include "hear/hfp/batch.hpp"

#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>
#include <utility>
#include <vector>

#include "edge_cases.hpp"
#include "hear/hfp/packing.hpp"
#include "widened_vector.hpp"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace hear::hfp {
namespace {

using Bytes = std::vector<std::byte>;
using testing::EdgeCases;

// Packed lanes or values, one byte off any alignment and with nothing after them.
class Array {
 public:
  Array(int width, std::size_t count, auto lane_at)
      : width_(width), bytes_(1 + packed_bytes(width, count)) {
    store_lanes(width, from(0), count, lane_at);
  }
  std::byte* from(std::size_t first) { return bytes_.data() + 1 + packed_bytes(width_, first); }
  const std::byte* from(std::size_t first) const {
    return bytes_.data() + 1 + packed_bytes(width_, first);
  }
  Bits operator[](std::size_t index) const { return load_lane(width_, from(0), index); }
  bool operator==(const Array&) const = default;

 private:
  int width_;
  Bytes bytes_;
};

// Runs call(unit, out, first, count) over copies of `start`. The vector unit gets the first
// elements in short calls of every length, which have code of their own.
void expect_same_bits(const char* what, Format format, const Array& start, std::size_t count,
                      auto call) {
  ASSERT_TRUE(has_vector_path(format));
  Array scalar = start;
  call(Unit::scalar, scalar, 0, count);
  Array vector = start;
  const std::size_t step = granule_lanes(format.width());
  for (std::size_t first = 0, calls = 0; first < count; ++calls) {
    const std::size_t size =
        first < count / 2 ? std::min(step * (1 + calls % 41), count - first) : count - first;
    call(Unit::vector, vector, first, size);
    first += size;
  }
  if (scalar == vector) return;
  std::size_t index = 0;
  while (index < count && scalar[index] == vector[index]) ++index;
  FAIL() << what << " differs at " << index << " of " << count << ", with " << format.exponent_bits
         << " exponent and " << format.fraction_bits << " fraction bits";
}

constexpr std::size_t kAllHalves = 65536;

// With kAllHalves lanes of 16 bits, every pattern occurs.
Array some_lanes(Format format, std::size_t count, EdgeCases& cases) {
  return {format.width(), count,
          [&](std::size_t i) { return count == kAllHalves ? i : cases.lane(format); }};
}

Array partners(Format format, const Array& lanes, std::size_t count, EdgeCases& cases) {
  return {format.width(), count, [&](std::size_t i) { return cases.partner(format, lanes[i]); }};
}

Array some_pad(const NoiseCoding& noise, std::size_t count, EdgeCases& cases) {
  if (noise.is_uniform())
    return {noise.format().width(), count, [&](std::size_t) { return cases.lane(noise.format()); }};
  return {128, count, [&](std::size_t) { return cases.field(64) << 64 | cases.field(64); }};
}

void compare_operations(Format format, std::size_t count, EdgeCases& cases) {
  const Array left = some_lanes(format, count, cases);
  const Array right = partners(format, left, count, cases);
  expect_same_bits("add", format, left, count, [&](Unit unit, Array& out, auto first, auto size) {
    add_lanes(unit, format, out.from(first), right.from(first), size);
  });
  expect_same_bits("multiply", format, left, count,
                   [&](Unit unit, Array& out, auto first, auto size) {
                     multiply_lanes(unit, format, out.from(first), right.from(first), size);
                   });
}

void compare_sum(const SumCoding& coding, bool uniform, std::size_t count, EdgeCases& cases) {
  const Ieee type = coding.plain();
  const Format format = coding.format();
  const NoiseCoding noise(format, uniform);
  const Array pad = some_pad(noise, count, cases);
  // Mostly usual values, or every granule of the wider types would go to the scalar code.
  const Array values(type.width(), count, [&](std::size_t i) -> std::uint64_t {
    if (count == kAllHalves) return i;
    std::uint64_t bits = cases.ieee(type);
    while (!type.is_normal(bits) && cases.below(8) != 0) bits = cases.ieee(type);
    return cases.below(10) == 0 ? bits & type.sign_bit() : bits;
  });
  const auto scale = [&](Unit unit, Array& out, std::size_t first, std::size_t size) {
    scale_lanes(unit, coding, noise, values.from(first), pad.from(first), out.from(first), size);
  };
  const Array arbitrary = some_lanes(format, count, cases);
  expect_same_bits("scale", format, arbitrary, count, scale);
  Array scaled = arbitrary;
  scale(Unit::vector, scaled, 0, count);
  for (const Array& lanes : {scaled, arbitrary}) {
    expect_same_bits("unscale", format, values, count,
                     [&](Unit unit, Array& out, auto first, auto size) {
                       unscale_lanes(unit, coding, noise, lanes.from(first), pad.from(first),
                                     out.from(first), size);
                     });
  }
}

void compare_product(const ProductCoding& coding, std::size_t count, EdgeCases& cases) {
  const Ieee type = coding.plain();
  const Format format = coding.format();
  const Array upper = some_pad(coding.noise(), count, cases);
  const Array lower = some_pad(coding.noise(), count, cases);
  const Array values(type.width(), count, [&](std::size_t) {
    for (;;) {
      const std::uint64_t bits = cases.finite(type);
      const double size = std::abs(to_double(type, bits));
      if (coding.kind() == Factor::value ? size > 0 : size < 0x1p22) return bits;
    }
  });
  const Array arbitrary = some_lanes(format, count, cases);
  for (const auto& streams : {std::pair{&upper, &lower}, {&upper, nullptr}, {nullptr, &lower}}) {
    const auto from = [](const Array* pad, std::size_t first) {
      return pad == nullptr ? nullptr : pad->from(first);
    };
    const auto scale = [&](Unit unit, Array& out, std::size_t first, std::size_t size) {
      scale_lanes(unit, coding, values.from(first),
                  {from(streams.first, first), from(streams.second, first)}, out.from(first), size);
    };
    expect_same_bits("scale", format, arbitrary, count, scale);
    Array scaled = arbitrary;
    scale(Unit::vector, scaled, 0, count);
    for (const Array& lanes : {scaled, arbitrary}) {
      expect_same_bits("unscale", format, values, count,
                       [&](Unit unit, Array& out, auto first, auto size) {
                         unscale_lanes(unit, coding, lanes.from(first),
                                       {from(streams.second, first), from(streams.first, first)},
                                       out.from(first), size);
                       });
    }
  }
}

void compare_products(Ieee type, Format format, std::size_t count, EdgeCases& cases) {
  for (const Factor kind : {Factor::value, Factor::exponential}) {
    for (const bool uniform : {false, true})
      compare_product({type, format, kind, uniform}, count, cases);
  }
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

  EdgeCases cases_{7};

 private:
  std::fenv_t environment_{};
};

TEST_F(VectorPath, GivesTheScalarSumsOfFloat32AndFloat64) {
  constexpr std::size_t kCount = 50003;
  for (const Ieee type : {kFloat32, kFloat64}) {
    for (const int gamma : {0, 1, 2}) {
      compare_operations(make_format(type, gamma, 2), kCount, cases_);
      compare_sum({type, gamma, 2, 1000}, true, kCount, cases_);
    }
    compare_sum({type, 0, 2, 4, {1e-3, 1e3}}, true, kCount, cases_);
  }
}

TEST_F(VectorPath, GivesTheScalarSumsForEveryPatternOfSixteenBits) {
  for (const Ieee type : {kFloat16, kBfloat16}) {
    compare_operations(make_format(type, 0, 2), kAllHalves, cases_);
    compare_sum({type, 0, 2, 8}, true, kAllHalves, cases_);
  }
}

TEST_F(VectorPath, GivesTheScalarBitsAtAnyDeltaAndWithEitherNoise) {
  constexpr std::size_t kCount = 603;
  for (const Ieee type : {kFloat16, kBfloat16, kFloat32}) {
    for (const int gamma : {0, 1, 4, 7}) {
      for (const int delta : {0, 2, 3, std::min(type.fraction_bits + gamma - 1, kMaxDelta)}) {
        SCOPED_TRACE(::testing::Message() << type.fraction_bits << " " << gamma << " " << delta);
        const Format format = make_format(type, gamma, delta);
        compare_operations(format, 4 * kCount, cases_);
        compare_products(type, format, kCount, cases_);
        if (delta == 0) continue;
        for (const bool uniform : {false, true}) {
          compare_sum({type, gamma, delta, 4}, uniform, kCount, cases_);
          compare_sum({type, gamma, delta, 1000, {0.25, 4}}, uniform, kCount, cases_);
        }
      }
    }
  }
}

// Sums of zeros are among the elements that `hfp-log` leaves to the scalar code, which must still
// find their lanes.
TEST_F(VectorPath, WorksInPlaceWhenLanesAreAsWideAsValues) {
  constexpr std::size_t kCount = 603;
  for (const Ieee type : {kFloat16, kBfloat16, kFloat32}) {
    const ProductCoding coding(type, make_format(type, 0, 0), Factor::exponential, true);
    const Array pad = some_pad(coding.noise(), kCount, cases_);
    const Array values(type.width(), kCount, [&](std::size_t i) {
      return from_double(type, static_cast<double>(i % 7) - 3);
    });
    expect_same_bits("round trip", coding.format(), values, kCount,
                     [&](Unit unit, Array& out, auto first, auto size) {
                       std::byte* place = out.from(first);
                       scale_lanes(unit, coding, place, {pad.from(first), nullptr}, place, size);
                       unscale_lanes(unit, coding, place, {nullptr, pad.from(first)}, place, size);
                     });
  }
}

// Where the noise steps from one lane to the next, an error of 2^-64 in any step can show.
TEST_F(VectorPath, RoundsLogUniformNoiseAsTheScalarCodeDoesBesideEachStep) {
  constexpr std::size_t kCount = 64 * widened::kNoiseGroup;
  for (const int fraction_bits : {9, 13, 18, 29, 31, 38}) {
    const Exponential exponential({20, fraction_bits});
    const auto noise_of = [&](std::uint64_t argument) {
      return exponential.log_uniform(Bits{argument} << 64);
    };
    std::uint64_t last = 0;
    const Array pad(128, kCount, [&](std::size_t i) {
      if (i % 8 == 0) {
        last = cases_.below(~std::uint64_t{0} - (std::uint64_t{1} << 58)) + 4;
        const Bits before = noise_of(last);
        for (std::uint64_t step = std::uint64_t{1} << (65 - fraction_bits); step > 0; step /= 2) {
          if (noise_of(last + step) == before) last += step;
        }
      }
      return Bits{last - 3 + i % 8} << 64 | cases_.field(64);
    });
    std::vector<std::uint64_t> staged(kCount);
    widened::stage_log_uniform(exponential, pad.from(0), staged.data(),
                               kCount / widened::kNoiseGroup);
    const Format format = exponential.format();
    for (std::size_t i = 0; i < kCount; ++i) {
      const Bits lane = (staged[i] >> 63) * format.sign_bit() | format.magnitude(staged[i]);
      ASSERT_TRUE(lane == exponential.log_uniform(pad[i])) << fraction_bits << " " << i;
    }
  }
}

TEST_F(VectorPath, FindsOneExtremeMagnitudeAnywhere) {
  constexpr std::size_t kCount = 75;
  struct Case {
    std::uint64_t others;
    std::uint64_t probe;
    Extremes expected;
  };
  for (const Ieee type : testing::kRealTypes) {
    const std::uint64_t top = type.sign_bit() - 1;
    for (const Case& given : {Case{9, 0, {0, 9, 9}},
                              {9, 1, {1, 1, 9}},
                              {9, top, {9, 9, top}},
                              {0, top, {0, top, top}},
                              {0, 0, {0, 0, 0}}}) {
      for (std::size_t place = 0; place < kCount; ++place) {
        const Array values(type.width(), kCount, [&](std::size_t i) {
          return (i == place ? given.probe : given.others) | i % 2 * type.sign_bit();
        });
        for (const Unit unit : {Unit::scalar, Unit::vector}) {
          ASSERT_EQ(extreme_magnitudes(unit, type, values.from(0), kCount), given.expected);
        }
      }
    }
  }
}

TEST_F(VectorPath, IgnoresAndKeepsTheCallersMode) {
  std::fesetround(FE_DOWNWARD);
#if defined(__x86_64__)
  _mm_setcsr(_mm_getcsr() | 0x8040);  // flush to zero, denormals are zero
#endif
  constexpr std::size_t kCount = 2003;
  for (const Ieee type : testing::kRealTypes) {
    for (const int gamma : {0, 1, 2}) {
      compare_operations(make_format(type, gamma, 2), kCount, cases_);
      compare_sum({type, gamma, 2, 8}, true, kCount, cases_);
    }
  }
  compare_products(kFloat32, make_format(kFloat32, 0, 0), kCount, cases_);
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
