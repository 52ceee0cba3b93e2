// Each row of the table against what its scheme does, and the rules for parameters.
#include "hear/scheme_table.hpp"

#include <gtest/gtest.h>

#include "floats.hpp"

namespace hear::testing {
namespace {

Request sum_under(const SchemeTraits& traits) {
  const bool floats = traits.fits(info(Dtype::float32), Op::sum);
  return {std::string(traits.name), floats ? Dtype::float32 : Dtype::int32, Op::sum, 2, 100};
}

Request with(Request request, Parameter parameter) {
  switch (parameter) {
    case Parameter::gamma: request.gamma = 8; break;
    case Parameter::delta: request.delta = 3; break;
    case Parameter::range: request.range.max_magnitude = 4; break;
    case Parameter::noise:
      request.noise = request.scheme == "hfp" ? Noise::log_uniform : Noise::uniform;
      break;
    case Parameter::scale_bits: request.scale_bits = 7; break;
    case Parameter::exponent_block: request.exponent_block = 4; break;
    case Parameter::scale_block: request.scale_block = 4;
  }
  return request;
}

bool is_refused(const Request& request) {
  return failure_of([&] { make_scheme(request); }) == Failure::argument;
}

TEST(SchemeTable, DescribesEachScheme) {
  for (const SchemeTraits& traits : all_schemes().subspan(1)) {
    SCOPED_TRACE(traits.name);
    Request request = sum_under(traits);
    Job job(request);
    const Plan& plan = job.scheme().plan();
    const LaneOp op = job.last_round().planes[0].lane_op;
    EXPECT_EQ(plan.scheme, traits.name);
    EXPECT_EQ(plan.leak, traits.leak);
    EXPECT_EQ(plan.encrypted, traits.encrypts);
    EXPECT_EQ(!job.last_round().sealed, traits.homomorphic);
    EXPECT_EQ(op == LaneOp::hfp_add || op == LaneOp::hfp_multiply, traits.needs_fpu);
    EXPECT_EQ(job.scheme().error_bound(1).shared_scale > 1, traits.block_relative);
    if (request.dtype == Dtype::float32) {
      const auto inputs =
          float_inputs(request, [](auto, auto) { return hfp::kFloat32.infinity(); });
      Bytes sums;
      failure_of([&] { sums = job.allreduce(inputs); });
      EXPECT_EQ(sums == inputs[0], traits.keeps_infinities);
    }
    request.prefix = true;
    EXPECT_EQ(!is_refused(request), traits.serves_prefixes);
    request.prefix = false;
    request.verify = true;
    EXPECT_EQ(!is_refused(request), traits.verifies);
  }
}

TEST(SchemeTable, AParameterIsAppliedRefusedOrNoted) {
  Random random(1);
  for (const SchemeTraits& traits : all_schemes()) {
    const Request bare = sum_under(traits);
    for (std::size_t index = 0; index < kParameterNames.size(); ++index) {
      SCOPED_TRACE(bare.scheme + " " + std::string(kParameterNames[index]));
      const auto parameter = static_cast<Parameter>(index);
      const Request request = with(bare, parameter);
      EXPECT_EQ(unused_parameters(request).empty(), traits.takes(parameter));
      EXPECT_TRUE(make_scheme(without_unused_parameters(request))->plan().notes.empty());
      if (traits.takes(parameter)) {
        const auto inputs = spread_inputs(bare, random);
        Job job(request);
        EXPECT_TRUE(job.encrypt(inputs) != Job(bare).encrypt(inputs) ||
                    job.scheme().plan().input_range.max_magnitude == 4);
      } else if (traits.name == "auto" || parameter == Parameter::scale_block) {
        EXPECT_TRUE(is_refused(request));
      } else {
        EXPECT_TRUE(make_scheme(request)->plan().notes.at(0).starts_with(kParameterNames[index]));
      }
    }
  }
}

TEST(SchemeTable, AutoRefusesABlockWhereItTakesAnotherScheme) {
  EXPECT_TRUE(is_refused({.dtype = Dtype::float32, .count = 16, .exponent_block = 8}));
  EXPECT_TRUE(is_refused({.dtype = Dtype::int32, .count = 99, .exponent_block = 8}));
}

// float32 under `aligned` takes 1.25 bytes among the hosts, and then 4 up to 128 ranks, or else 8.
TEST(SchemeTable, AutoByLinkBytesTakesTheFewer) {
  const auto chosen = [](std::uint32_t ranks, bool switches_reduce) {
    return automatic_scheme_by_link_bytes({.dtype = Dtype::float32, .ranks = ranks, .count = 4096},
                                          switches_reduce);
  };
  EXPECT_EQ(chosen(3, true), "sealed");
  EXPECT_EQ(chosen(4, true), "aligned");
  EXPECT_EQ(chosen(128, true), "aligned");
  EXPECT_EQ(chosen(129, true), "sealed");
  EXPECT_EQ(chosen(64, false), "sealed");
  EXPECT_EQ(automatic_scheme_by_link_bytes({.ranks = 2, .count = 4096}, false), "masked");
}

}  // namespace
}  // namespace hear::testing
