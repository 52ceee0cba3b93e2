#include <gtest/gtest.h>

#include "floats.hpp"

namespace hear::testing {
namespace {

Request random_request(const char* scheme, Op op, Random& random) {
  constexpr int kGammas[] = {0, 0, 1, 2, 2, 5, 8};
  return {.scheme = scheme,
          .dtype = kRealDtypes[random() % 4],
          .op = op,
          .ranks = static_cast<std::uint32_t>(1 + random() % 9),
          .count = random() % (random() % 20 == 0 ? 2500 : 60),
          .gamma = kGammas[random() % std::size(kGammas)],
          .noise = random() % 3 == 0 ? Noise::log_uniform : Noise::uniform};
}

TEST(HfpSum, StaysWithinOneRoundingPerOperation) {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const Request request = random_request("hfp", Op::sum, random);
    const hfp::Ieee type = info(request.dtype).ieee;
    const std::vector<Bytes> inputs = spread_inputs(request, random);
    Job job(request, trial);
    ASSERT_EQ(job.last_round().bytes(8), type.width() + request.gamma);
    const Bytes result = job.allreduce(inputs);
    const double unit = std::ldexp(1, -(type.fraction_bits - 2 + request.gamma) - 1);
    for (std::size_t i = 0; i < request.count; ++i) {
      Column column(type, inputs, i);
      const double slack = (request.ranks + 1) * unit * column.magnitudes;
      const std::uint64_t bits = hfp::load_ieee(type, result.data(), i);
      ASSERT_LE(column.error_of(bits), slack + column.last_rounding(slack)) << trial << " " << i;
      ASSERT_TRUE(column.magnitudes > 0 || bits == 0);
    }
  }
}

TEST(HfpProduct, StaysWithinTwoRoundingsPerRankForAnyRunOfRanks) {
  Random random(3);
  for (int trial = 0; trial < 300; ++trial) {
    const Request request = random_request("hfp", Op::prod, random);
    const hfp::Ieee type = info(request.dtype).ieee;
    const std::vector<Bytes> inputs = float_inputs(request, [&](auto, auto) {
      const double reach = type.max_exponent() / 10.0;
      const double magnitude = std::exp2(std::uniform_real_distribution(-reach, reach)(random));
      return hfp::from_double(type, random() % 2 == 0 ? magnitude : -magnitude);
    });
    Job job(request, trial);
    const std::vector<Bytes> wires = job.encrypt(inputs);
    const auto first = static_cast<std::uint32_t>(random() % request.ranks);
    const auto last = static_cast<std::uint32_t>(first + random() % (request.ranks - first));
    const Bytes result =
        job.decrypt(job.combine({&wires[first], wires.data() + last + 1}), {{first, last}});
    const double unit = std::ldexp(1, -(type.fraction_bits + request.gamma) - 1);
    for (std::size_t i = 0; i < request.count; ++i) {
      Column column(type, {&inputs[first], inputs.data() + last + 1}, i, Op::prod);
      const double slack = 2 * (last - first + 1) * unit * std::abs(column.value());
      ASSERT_LE(column.error_of(hfp::load_ieee(type, result.data(), i)),
                slack + column.last_rounding(slack))
          << trial << " " << i;
    }
  }
}

float reduce_pair(Request request, float value) {
  request.dtype = Dtype::float32;
  request.ranks = 2;
  request.count = 1;
  return hfp::load<float>(Job(request).allreduce(std::vector(2, bytes_of<float>({value}))).data());
}

TEST(HfpProduct, HoldsOnlyNormalNumbersAndWrapsBeyondThem) {
  const Request product{.scheme = "hfp", .op = Op::prod};
  for (const float value : {0.0F, 1e-40F, INFINITY, NAN}) {
    EXPECT_EQ(failure_of([&] { reduce_pair(product, value); }), Failure::value);
  }
  EXPECT_NEAR(reduce_pair(product, 1e-30F) / (1e-60 * 0x1p256), 1, 1e-6);
  EXPECT_EQ(reduce_pair({.scheme = "hfp", .op = Op::prod, .delta = 2}, 1e-30F), 0);
}

TEST(HfpLog, HasAnAbsoluteErrorOfTwoRoundingsPerRank) {
  Random random(4);
  for (int trial = 0; trial < 200; ++trial) {
    const Request request = random_request("hfp-log", Op::sum, random);
    const hfp::Ieee type = info(request.dtype).ieee;
    const std::vector<Bytes> inputs = spread_inputs(request, random);
    const Bytes result = Job(request, trial).allreduce(inputs);
    const double slack =
        2 * request.ranks * std::ldexp(1, -(type.fraction_bits + request.gamma) - 1);
    for (std::size_t i = 0; i < request.count; ++i) {
      Column column(type, inputs, i);
      ASSERT_LE(column.error_of(hfp::load_ieee(type, result.data(), i)),
                slack + column.last_rounding(slack))
          << trial << " " << i;
    }
  }
  EXPECT_NEAR(reduce_pair({"hfp-log"}, -43.5), -87, 1e-5);
  EXPECT_EQ(failure_of([&] { reduce_pair({"hfp-log"}, 44); }), Failure::value);
}

TEST(Schemes, CiphertextDoesNotDependOnTheSplit) {
  Random random(2);
  for (int trial = 0; trial < 150; ++trial) {
    constexpr const char* kSchemes[] = {"hfp", "hfp", "hfp-log", "aligned", "exact", "fixed"};
    const Request request = random_request(kSchemes[trial % std::size(kSchemes)], Op::sum, random);
    const std::vector<Bytes> inputs = spread_inputs(request, random);
    Job first(request);
    Job second(request);
    second.reseed(trial + 2);
    ASSERT_EQ(first.encrypt(inputs), second.encrypt(inputs));
  }
}

}  // namespace
}  // namespace hear::testing
