// `exact`, `aligned`, `fixed` and `auto`, against MPFR.
#include <gtest/gtest.h>

#include <limits>

#include "floats.hpp"

namespace hear::testing {
namespace {

constexpr Dtype kFloatDtypes[] = {Dtype::float16, Dtype::bfloat16,  Dtype::float32,
                                  Dtype::float64, Dtype::complex64, Dtype::complex128};

Request random_request(const char* scheme, Random& random) {
  const bool many = random() % 25 == 0;  // enough ranks to widen the lanes of `aligned`
  return {.scheme = scheme,
          .dtype = kFloatDtypes[random() % std::size(kFloatDtypes)],
          .ranks = static_cast<std::uint32_t>(many ? 1025 : 1 + random() % 20),
          .count = random() % (many                 ? 10
                               : random() % 20 == 0 ? 1200
                                                    : 40)};
}

// Any finite values, values of one size, terms that cancel, and a few that are not finite.
std::vector<Bytes> hard_inputs(const Request& request, Random& random) {
  const hfp::Ieee type = info(request.dtype).ieee;
  EdgeCases cases(random());
  std::uint64_t style = 0;
  std::uint64_t previous = 0;
  return float_inputs(request, [&](std::size_t rank, std::size_t) {
    if (rank == 0) style = cases.below(8);
    const std::uint64_t any = cases.finite(type);
    const std::uint64_t low = type.sign_bit() | ((std::uint64_t{2} << type.fraction_bits) - 1);
    if (rank > 0 && style <= 2 && type.is_finite(previous ^ (any & low))) {
      previous ^= any & low;
    } else if (rank % 2 == 1 && style == 3) {
      previous ^= type.sign_bit();
    } else {
      const std::uint64_t specials[] = {type.infinity(), type.infinity() | type.sign_bit(),
                                        type.nan()};
      previous = style == 4 && cases.below(request.ranks) == 0 ? specials[cases.below(3)] : any;
    }
    return previous;
  });
}

// Runs a trial, checks that another order gives the same bits, and hands over each column.
void for_each_column(const char* scheme, int trials, auto adjust, auto check) {
  Random random(1);
  for (int trial = 0; trial < trials; ++trial) {
    Request request = random_request(scheme, random);
    adjust(request, random);
    SCOPED_TRACE(name(request.dtype) + ", trial " + std::to_string(trial));
    const DtypeInfo& type = info(request.dtype);
    std::vector<Bytes> inputs = hard_inputs(request, random);
    const Bytes result = Job(request, trial).allreduce(inputs);
    for (std::size_t i = 0; i < request.count * type.parts(); ++i) {
      Column column(type.ieee, inputs, i);
      check(request, column, hfp::load_ieee(type.ieee, result.data(), i));
      if (::testing::Test::HasFailure()) return;
    }
    std::ranges::shuffle(inputs, random);
    ASSERT_EQ(Job(request, trial + 1000).allreduce(inputs), result);
  }
}

std::vector<double> sums_of(const char* scheme, const std::vector<std::vector<double>>& rows) {
  std::vector<Bytes> inputs;
  inputs.reserve(rows.size());
  for (const auto& row : rows) inputs.push_back(bytes_of(row));
  const Bytes result = Job({scheme, Dtype::float64, Op::sum,
                            static_cast<std::uint32_t>(rows.size()), rows[0].size()})
                           .allreduce(inputs);
  std::vector<double> sums(rows[0].size());
  std::memcpy(sums.data(), result.data(), result.size());
  return sums;
}

TEST(Exact, IsCorrectlyRoundedInAnyOrder) {
  for_each_column(
      "exact", 250, [](Request&, Random&) {},
      [](const Request& request, Column& column, std::uint64_t bits) {
        const hfp::Ieee type = info(request.dtype).ieee;
        EXPECT_EQ(bits, type.magnitude(column.rounded()) == 0 ? 0 : column.rounded());
      });
}

TEST(Exact, KeepsWhatNativeAdditionLoses) {
  constexpr double kMax = std::numeric_limits<double>::max();
  constexpr double kTiny = std::numeric_limits<double>::denorm_min();
  constexpr double kInf = std::numeric_limits<double>::infinity();
  EXPECT_EQ(sums_of("exact", {{1e300, kMax, kMax, 1, 1, kInf, kTiny},
                              {1, kMax, kMax, 0x1p-53, 0x1p-53, -kMax, kTiny},
                              {-1e300, -kMax, 0, 0, kTiny, -kMax, kTiny}}),
            (std::vector<double>{1, kMax, kInf, 1, 1 + 0x1p-52, kInf, 3 * kTiny}));
  EXPECT_TRUE(std::isnan(sums_of("exact", {{kInf}, {-kInf}})[0]));
}

TEST(Aligned, IsWithinAChainsBoundInAnyOrder) {
  for_each_column(
      "aligned", 400, [](Request&, Random&) {},
      [](const Request& request, Column& column, std::uint64_t bits) {
        const hfp::Ieee type = info(request.dtype).ieee;
        if (!std::isfinite(column.largest) || std::isnan(column.value())) {
          EXPECT_EQ(bits, column.rounded());
          return;
        }
        const double unit = std::ldexp(
            1, std::max(std::ilogb(column.largest), type.min_exponent()) - type.fraction_bits);
        const double slack = (request.ranks - 1) * unit / 2;
        if (type.is_finite(bits)) {
          EXPECT_LE(column.error_of(bits), slack + column.last_rounding(slack));
        } else {
          EXPECT_GE(std::abs(column.value()) + slack, hfp::to_double(type, type.infinity() - 1));
        }
      });
}

TEST(Aligned, ASharedExponentKeepsInfinitiesApart) {
  for_each_column(
      "aligned", 100,
      [](Request& request, Random& random) { request.exponent_block = 2 << random() % 5; },
      [](const Request&, Column& column, std::uint64_t bits) {
        if (std::isfinite(column.largest) && !std::isnan(column.value())) return;
        EXPECT_EQ(bits, column.rounded());
      });
  Request request{"aligned", Dtype::float32, Op::sum, 4, 1000};
  const std::size_t separate = make_scheme(request)->plan().rounds[0].bytes(1000);
  request.exponent_block = 8;
  EXPECT_EQ(separate, 1250);
  EXPECT_EQ(make_scheme(request)->plan().rounds[0].bytes(1000), 375);
  Random random(2);
  const std::vector<Bytes> inputs = spread_inputs(request, random);
  const Bytes result = Job(request).allreduce(inputs);
  for (std::size_t i = 0; i < 1000; ++i) {
    Column column(hfp::kFloat32, inputs, i);
    EXPECT_LE(column.error_of(hfp::load<std::uint32_t>(result.data(), i)),
              0x1p-28 + column.last_rounding(0x1p-28));
  }
}

TEST(Aligned, LanesWidenOnlyWhenTheyMust) {
  const auto lane_bytes = [](Dtype dtype, std::uint32_t ranks) {
    return make_scheme({"aligned", dtype, Op::sum, ranks})->plan().rounds[1].bytes(1);
  };
  EXPECT_EQ(lane_bytes(Dtype::float32, 128), 4);
  EXPECT_EQ(lane_bytes(Dtype::float32, 129), 8);
  EXPECT_EQ(lane_bytes(Dtype::float64, 1024), 8);
  EXPECT_EQ(lane_bytes(Dtype::float64, 1025), 16);
}

TEST(Aligned, RefusesValuesThatGrewBetweenTheRounds) {
  const auto scheme = make_scheme({"aligned", Dtype::float32, Op::sum, 1, 16});
  Communicator communicator(Secret::random(), 0, 1);
  Call call(communicator, *scheme);
  Bytes values = bytes_of(std::vector(16, 1.0F));
  Bytes lanes(64);
  Bytes carry(32);
  EXPECT_EQ(failure_of([&] { call.encrypt({0, 0, 16}, values.data(), nullptr, lanes.data()); }),
            Failure::argument);
  call.contribute({0, 0, 16}, values.data(), nullptr, lanes.data());
  call.conclude({0, 0, 16}, call.everyone(), lanes.data(), nullptr, carry.data());
  hfp::store(values.data(), 3, 2.0F);
  EXPECT_EQ(
      failure_of([&] { call.encrypt({1, 0, 16}, values.data(), carry.data(), lanes.data()); }),
      Failure::value);
}

TEST(Fixed, ReducesTheRoundedInputsExactly) {
  Random random(4);
  for (int trial = 0; trial < 200; ++trial) {
    const Op op = trial % 2 == 0 ? Op::sum : Op::prod;
    const Request request{.scheme = "fixed",
                          .dtype = kRealDtypes[random() % 4],
                          .op = op,
                          .ranks = static_cast<std::uint32_t>(1 + random() % 6),
                          .count = random() % 700,
                          .scale_bits = random() % 10};
    const hfp::Ieee type = info(request.dtype).ieee;
    const std::vector<Bytes> inputs = spread_inputs(request, random);
    const std::vector<Bytes> rounded = float_inputs(request, [&](std::size_t rank, std::size_t i) {
      const double value = hfp::to_double(type, hfp::load_ieee(type, inputs[rank].data(), i));
      return hfp::from_double(
          type,
          std::ldexp(std::nearbyint(std::ldexp(value, *request.scale_bits)), -*request.scale_bits));
    });
    const Bytes result = Job(request, trial).allreduce(inputs);
    for (std::size_t i = 0; i < request.count; ++i) {
      ASSERT_EQ(hfp::to_double(type, hfp::load_ieee(type, result.data(), i)),
                hfp::to_double(type, Column(type, rounded, i, op).rounded()))
          << trial << " " << i;
    }
  }
}

TEST(Fixed, RefusesWhatCouldOverflow) {
  const auto reduce = [](Op op, float value) {
    Job job({.scheme = "fixed",
             .dtype = Dtype::float32,
             .op = op,
             .ranks = 4,
             .count = 1,
             .scale_bits = 8});
    return hfp::load<float>(job.allreduce(std::vector(4, bytes_of<float>({value}))).data());
  };
  EXPECT_EQ(reduce(Op::sum, -0x1.fffffep20F), -0x1.fffffep22F);
  EXPECT_EQ(reduce(Op::prod, -215), 215.0F * 215 * 215 * 215);
  EXPECT_EQ(failure_of([&] { reduce(Op::sum, 0x1p21F); }), Failure::value);
  EXPECT_EQ(failure_of([&] { reduce(Op::prod, 216); }), Failure::value);
  EXPECT_EQ(failure_of([&] { reduce(Op::sum, NAN); }), Failure::value);
}

TEST(Auto, ChoosesASchemeThatLeaksNothing) {
  const auto chosen = [](const Request& request) { return make_scheme(request)->plan().scheme; };
  EXPECT_EQ(chosen({.dtype = Dtype::int8, .op = Op::prod}), "masked");
  EXPECT_EQ(chosen({.dtype = Dtype::int8, .op = Op::prod, .verify = true}), "sealed");
  EXPECT_EQ(chosen({.dtype = Dtype::int8, .op = Op::band}), "sealed");
  EXPECT_EQ(chosen({.dtype = Dtype::float32, .count = kAutoExactCount}), "exact");
  EXPECT_EQ(chosen({.dtype = Dtype::complex64, .count = kAutoExactCount}), "aligned");
  EXPECT_EQ(chosen({.dtype = Dtype::float32, .count = 99, .prefix = true}), "sealed");
  EXPECT_EQ(chosen({.dtype = Dtype::float32, .op = Op::prod}), "sealed");
  EXPECT_EQ(make_scheme({.dtype = Dtype::float32, .count = 99, .exponent_block = 8})
                ->plan()
                .rounds[0]
                .bytes(96),
            36);
  EXPECT_EQ(
      failure_of([&] { chosen({.scheme = "aligned", .dtype = Dtype::float32, .prefix = true}); }),
      Failure::argument);
}

}  // namespace
}  // namespace hear::testing
