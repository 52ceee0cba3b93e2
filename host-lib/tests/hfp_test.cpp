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
          .gamma = kGammas[random() % std::size(kGammas)]};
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

TEST(HfpSum, CiphertextDoesNotDependOnTheSplit) {
  Random random(2);
  for (int trial = 0; trial < 100; ++trial) {
    const Request request = random_request("hfp", Op::sum, random);
    const std::vector<Bytes> inputs = spread_inputs(request, random);
    Job first(request);
    Job second(request);
    second.reseed(trial + 2);
    ASSERT_EQ(first.encrypt(inputs), second.encrypt(inputs));
  }
}

}  // namespace
}  // namespace hear::testing
