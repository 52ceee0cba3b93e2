// `scaled` against its definition, computed in GMP's integers.
#include <gmpxx.h>
#include <gtest/gtest.h>

#include <cfenv>
#include <numeric>

#include "floats.hpp"
#include "schemes/scale_coding.hpp"

namespace hear::testing {
namespace {

constexpr Dtype kFloatDtypes[] = {Dtype::float16, Dtype::bfloat16,  Dtype::float32,
                                  Dtype::float64, Dtype::complex64, Dtype::complex128};

// A finite value in units of the type's smallest subnormal.
mpz_class integer_of(hfp::Ieee type, std::uint64_t bits) {
  const std::uint64_t hidden = std::uint64_t{1} << type.fraction_bits;
  const std::uint64_t field = type.magnitude(bits) / hidden;
  const mpz_class magnitude =
      field == 0 ? mpz_class(bits % hidden) : mpz_class(hidden + bits % hidden) << (field - 1);
  return (bits & type.sign_bit()) != 0 ? mpz_class(-magnitude) : magnitude;
}

// value / 2^places, to the nearest integer, ties to even.
mpz_class nearest(const mpz_class& value, unsigned places) {
  const mpz_class below = value >> places;
  const int side = cmp(2 * (value - (below << places)), mpz_class(1) << places);
  return below + (side > 0 || (side == 0 && below % 2 != 0) ? 1 : 0);
}

std::uint64_t rounded(hfp::Ieee type, const mpz_class& integer) {
  Real real;
  mpfr_set_z_2exp(real.get(), integer.get_mpz_t(), type.quantum_exponent(), MPFR_RNDN);
  return ieee_of(type, real.get());
}

// Rank r has inputs[r % inputs.size()].
Bytes reference(const Scheme& scheme, const std::vector<Bytes>& inputs) {
  const Request& request = scheme.request();
  const DtypeInfo& dtype = info(request.dtype);
  const hfp::Ieee type = dtype.ieee;
  const int field_bits = type.width() + request.gamma;
  const int lane_bits = scheme.plan().rounds[0].planes[0].lane_bits;
  const int unit =
      std::max(ScaleCoding(type, lane_bits, field_bits, request.ranks).unit_exponent() -
                   type.quantum_exponent(),
               0);
  const auto holders = [&](std::size_t row) {
    return ceil_div(request.ranks - row, inputs.size());
  };
  const auto at = [&](std::size_t row, std::size_t i) {
    return hfp::load_ieee(type, inputs[row].data(), i);
  };

  Bytes result(request.count * dtype.bytes);
  const std::size_t reals = request.count * dtype.parts();
  const std::size_t block = scheme.plan().scale_block * dtype.parts();
  for (std::size_t first = 0; first < reals; first += block) {
    const std::size_t end = std::min(first + block, reals);
    bool finite = true;
    mpz_class bound = 0;
    for (std::size_t row = 0; row < inputs.size(); ++row) {
      std::uint64_t largest = 0;
      for (std::size_t i = first; i < end; ++i)
        largest = std::max(largest, type.magnitude(at(row, i)));
      finite &= type.is_finite(largest);
      bound += holders(row) * (-(-integer_of(type, largest) >> unit) << unit);
    }
    const mpz_class most = (mpz_class(1) << (field_bits - 1)) - 1;
    auto places = static_cast<unsigned>(
        std::max(static_cast<int>(mpz_sizeinbase(bound.get_mpz_t(), 2)) - field_bits - 1, 0));
    while (2 * bound + (mpz_class(request.ranks) << places) > (2 * most << places)) ++places;
    for (std::size_t i = first; i < end; ++i) {
      mpz_class sum = 0;
      for (std::size_t row = 0; finite && row < inputs.size(); ++row) {
        sum += holders(row) * nearest(integer_of(type, at(row, i)), places);
      }
      hfp::store_bytes(result.data(), i, type.bytes(),
                       finite ? rounded(type, sum << places) : type.nan());
    }
  }
  return result;
}

// The same ranks, without a communicator for each.
Bytes allreduce(const Scheme& scheme, const std::vector<Bytes>& inputs) {
  const auto key = make_pad_key(Secret::from_seed(1));
  const std::uint32_t ranks = scheme.request().ranks;
  const std::size_t count = scheme.request().count;
  Bytes result;
  for (std::size_t index = 0; index < 2; ++index) {
    const Round& round = scheme.plan().rounds[index];
    const Bytes carry = std::exchange(result, Bytes(round.result_size(count)));
    Bytes total(round.bytes(count));
    Bytes wire(total.size());
    for (std::uint32_t rank = 0; rank < ranks; ++rank) {
      scheme.encrypt({*key, 0, rank, ranks}, {index, 0, count}, inputs[rank % inputs.size()].data(),
                     carry.data(), wire.data());
      round.combine(total.data(), wire.data(), count);
    }
    scheme.decrypt({*key, 0, 0, ranks}, {index, 0, count}, {0, ranks - 1}, total.data(),
                   carry.data(), result.data());
  }
  return result;
}

// Each block of `block` reals is of one kind, since one extreme value would hide all the others.
std::vector<Bytes> hard_inputs(Request request, std::size_t block, EdgeCases& cases) {
  const hfp::Ieee type = info(request.dtype).ieee;
  const std::uint64_t hidden = std::uint64_t{1} << type.fraction_bits;
  std::uint64_t kind = 0;
  std::uint64_t centre = 0;
  return float_inputs(request, [&](std::size_t rank, std::size_t index) -> std::uint64_t {
    if (rank == 0 && index % block == 0) {
      kind = cases.below(10);
      centre = type.magnitude(cases.finite(type));
    }
    const std::uint64_t sign = cases.below(2) * type.sign_bit();
    switch (kind) {
      case 0: return cases.finite(type);
      case 1: return sign | cases.below(2 * hidden);
      case 2: return sign | (type.infinity() - 1 - cases.below(2));
      case 3: return (index % 2) * type.sign_bit() | centre;  // sums reach the bound
      case 4: return sign;
      case 5:
        return cases.below(block * request.ranks) == 0 ? type.nan() - cases.below(2) * hidden / 2
                                                       : centre;
      default: {
        const std::uint64_t drop = cases.below(kind == 6 ? 3 : 50) * hidden;
        const std::uint64_t binade = centre / hidden * hidden;
        return sign | (binade - std::min(drop, binade)) |
               static_cast<std::uint64_t>(cases.field(type.fraction_bits));
      }
    }
  });
}

std::string describe(const Request& request) {
  return name(request.dtype) + ", gamma " + std::to_string(request.gamma) + ", " +
         std::to_string(request.ranks) + " ranks, block " +
         std::to_string(request.scale_block.value_or(0));
}

TEST(Scaled, EqualsTheReferenceForAnyRangesAndOrder) {
  EdgeCases cases(1);
  for (const Dtype dtype : kFloatDtypes) {
    for (int gamma = 0; gamma <= hfp::kMaxGamma; ++gamma) {
      constexpr std::size_t kBlocks[] = {1, 7, 16, 32, 50, 128};
      Request request{.scheme = "scaled", .dtype = dtype, .gamma = gamma};
      request.ranks = 1 + cases.below(6);
      request.count = 1 + cases.below(gamma % 5 == 0 ? 1500 : 300);
      request.verify = gamma % 7 == 5;
      if (gamma % 11 != 10) request.scale_block = kBlocks[cases.below(std::size(kBlocks))];
      Job job(request, gamma);
      const auto inputs =
          hard_inputs(request, job.scheme().plan().scale_block * info(dtype).parts(), cases);
      ASSERT_EQ(job.allreduce(inputs), reference(job.scheme(), inputs)) << describe(request);
    }
  }
}

// The vector code changes with the width of a field, and short blocks never reach it.
TEST(Scaled, EqualsTheReferenceInWholeVectorsAtEveryGamma) {
  EdgeCases cases(3);
  for (const Dtype dtype : kRealDtypes) {
    for (int gamma = 0; gamma <= hfp::kMaxGamma; ++gamma) {
      Request request{.scheme = "scaled", .dtype = dtype, .ranks = 2, .gamma = gamma};
      request.count = 640;
      request.scale_block = 16;
      const auto inputs = hard_inputs(request, 16, cases);
      const auto scheme = make_scheme(request);
      ASSERT_EQ(allreduce(*scheme, inputs), reference(*scheme, inputs)) << describe(request);
    }
  }
}

TEST(Scaled, EqualsTheReferenceAtManyRanks) {
  EdgeCases cases(2);
  for (const Dtype dtype : kRealDtypes) {
    for (const std::uint32_t ranks : {31U, 256U, 513U, 1024U, 2048U, 65536U}) {
      const int fewest = std::max(hfp::ceil_log2(ranks) + 5 - info(dtype).ieee.width(), 0);
      for (const int gamma : {fewest, 16, 32}) {
        if (ranks == 65536 && gamma != fewest) continue;
        Request request{.scheme = "scaled", .dtype = dtype, .ranks = 3, .gamma = gamma};
        request.count = ranks == 65536 ? 32 : 160;
        request.scale_block = 16;
        const auto inputs = hard_inputs(request, 16, cases);
        request.ranks = ranks;
        const auto scheme = make_scheme(request);
        ASSERT_EQ(allreduce(*scheme, inputs), reference(*scheme, inputs)) << describe(request);
      }
    }
  }
}

// The top lane of the scale must tell these apart, even if every rank fills it.
TEST(Scaled, TellsTheLargestFiniteValuesFromInfinities) {
  for (const Dtype dtype : kRealDtypes) {
    const hfp::Ieee type = info(dtype).ieee;
    for (const std::uint32_t ranks : {2U, 1024U}) {
      Request request{.scheme = "scaled", .dtype = dtype, .ranks = 2, .count = 3, .scale_block = 1};
      const std::uint64_t most = type.infinity() - 1;
      const std::uint64_t values[2][3] = {{most, most, type.infinity()},
                                          {most | type.sign_bit(), most, type.infinity()}};
      const auto inputs = float_inputs(request, [&](auto rank, auto i) { return values[rank][i]; });
      request.ranks = ranks;
      const Bytes sums = allreduce(*make_scheme(request), inputs);
      EXPECT_EQ(hfp::load_ieee(type, sums.data(), 0), 0U) << describe(request);
      EXPECT_EQ(hfp::load_ieee(type, sums.data(), 1), type.infinity()) << describe(request);
      EXPECT_EQ(hfp::load_ieee(type, sums.data(), 2), type.nan()) << describe(request);
    }
  }
}

// S lies exactly on the boundary between two quanta, but for one subnormal far below.
TEST(Scaled, TheSmallestInputCanDecideTheQuantum) {
  const hfp::Ieee type = hfp::kFloat64;
  const ScaleCoding coding(type, 64, 64, 3);
  const auto quantum = [&](double tiny) {
    // Their sum is (2^63 - 1 - 3/2) * 2^900.
    const double parts[] = {0x1p963 - 0x1p920, 0x1p920 - 0x1.4p901, tiny};
    Bytes sums(coding.lanes() * 8);
    Bytes lanes(sums.size());
    for (const double part : parts) {
      const std::uint64_t bits = hfp::from_double(type, part);
      coding.encode(&bits, 1, lanes.data());
      Plane{LaneOp::add, 64}.combine(sums.data(), lanes.data(), coding.lanes());
    }
    Bytes result(sizeof(Quantum));
    coding.decode(sums.data(), 1, result.data());
    return hfp::load<Quantum>(result.data());
  };
  EXPECT_EQ(quantum(0), 900);
  EXPECT_EQ(quantum(0x1p-1074), 901);
}

TEST(Scaled, StaysWithinItsErrorBound) {
  Random random(3);
  for (const Dtype dtype : kRealDtypes) {
    const hfp::Ieee type = info(dtype).ieee;
    const Request request{.scheme = "scaled", .dtype = dtype, .ranks = 40, .count = 64};
    const auto inputs = spread_inputs(request, random);
    Job job(request);
    const Bytes sums = job.allreduce(inputs);
    double maxima = 0;
    for (const Bytes& input : inputs) {
      maxima += hfp::to_double(type, job.scheme().bounds({0, 0, 64}, input.data()).at(0));
    }
    const ErrorBound bound = job.scheme().error_bound(1);
    const double slack = bound.relative * maxima + bound.absolute;
    for (std::size_t i = 0; i < request.count; ++i) {
      Column column(type, inputs, i);
      EXPECT_LE(column.error_of(hfp::load_ieee(type, sums.data(), i)),
                slack + column.last_rounding(slack));
    }
  }
}

TEST(Scaled, IgnoresTheCallersRoundingMode) {
  EdgeCases cases(4);
  const Request request{.scheme = "scaled", .dtype = Dtype::float32, .ranks = 3, .count = 1024};
  const auto scheme = make_scheme(request);
  const auto inputs = hard_inputs(request, 256, cases);
  std::fesetround(FE_UPWARD);
  const Bytes sums = allreduce(*scheme, inputs);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(sums, reference(*scheme, inputs));
}

TEST(Scaled, AddsUnderFivePercentUpToAThousandRanks) {
  for (const Dtype dtype : kFloatDtypes) {
    for (std::uint32_t ranks = 1; ranks <= 1024; ranks *= 2) {
      const std::size_t count = (1 << 20) / info(dtype).bytes;
      const auto scheme = make_scheme({"scaled", dtype, Op::sum, ranks, count});
      const auto& rounds = scheme->plan().rounds;
      EXPECT_EQ(rounds[1].bytes(count), 1U << 20);
      EXPECT_LT(rounds[0].bytes(count), (1U << 20) / 20);
      for (const Round& round : rounds) {
        EXPECT_FALSE(round.sealed);
        EXPECT_EQ(round.planes[0].lane_op, LaneOp::add);
        EXPECT_EQ(round.planes[0].lane_bits, std::max(info(dtype).ieee.width(), 32));
      }
    }
  }
}

TEST(Scaled, NamesTheGammaThatIsEnough) {
  const auto plan = [](std::uint32_t ranks, int gamma) {
    return make_scheme({"scaled", Dtype::bfloat16, Op::sum, ranks, 8, gamma})->plan();
  };
  EXPECT_TRUE(plan(128, 0).notes.empty());
  EXPECT_NE(plan(129, 0).notes.at(0).find("gamma 1 "), std::string::npos);
  EXPECT_EQ(plan(2048, 0).notes.size(), 1U);
  EXPECT_EQ(plan(65536, 5).notes.size(), 1U);
  try {
    plan(65536, 4);
    FAIL();
  } catch (const Error& error) {
    EXPECT_TRUE(std::string(error.what()).ends_with("at least gamma 5")) << error.what();
  }
}

TEST(Scaled, RefusesPrefixesAndBadParameters) {
  const Request good{.scheme = "scaled", .dtype = Dtype::float32, .ranks = 2, .count = 8};
  const auto failure = [&](auto change) {
    Request request = good;
    change(request);
    return failure_of([&] { make_scheme(request); });
  };
  EXPECT_EQ(failure([](Request&) {}), std::nullopt);
  EXPECT_EQ(failure([](Request& request) { request.prefix = true; }), Failure::argument);
  EXPECT_EQ(failure([](Request& request) { request.op = Op::prod; }), Failure::argument);
  EXPECT_EQ(failure([](Request& request) { request.gamma = -1; }), Failure::argument);
  EXPECT_EQ(failure([](Request& request) { request.gamma = 33; }), Failure::argument);
  EXPECT_EQ(failure([](Request& request) { request.scale_block = 0; }), Failure::argument);
  EXPECT_EQ(failure([](Request& request) { request.scale_block = SIZE_MAX; }), Failure::argument);
}

TEST(Scaled, VerificationCoversTheScaleRound) {
  const Request request{
      .scheme = "scaled", .dtype = Dtype::float32, .ranks = 1, .count = 600, .verify = true};
  const auto scheme = make_scheme(request);
  const auto key = make_pad_key(Secret::from_seed(1));
  const Pads pads(*key, 0, 0, 1);
  const Round& round = scheme->plan().rounds[0];
  Bytes wire(round.bytes(600));
  Bytes carry(round.result_size(600));
  scheme->encrypt(pads, {0, 0, 600}, Bytes(2400, std::byte{0x3c}).data(), nullptr, wire.data());
  const auto decrypt = [&] {
    scheme->decrypt(pads, {0, 0, 600}, {0, 0}, wire.data(), nullptr, carry.data());
  };
  EXPECT_EQ(failure_of(decrypt), std::nullopt);
  for (std::byte& byte : wire) {
    byte ^= std::byte{0x80};
    EXPECT_EQ(failure_of(decrypt), Failure::authentication);
    byte ^= std::byte{0x80};
  }
}

// Without verification the network can send anything. That must not crash a host.
TEST(Scaled, SurvivesRandomSums) {
  Random random(5);
  const auto key = make_pad_key(Secret::from_seed(1));
  const Pads pads(*key, 0, 0, 1);
  for (const Dtype dtype : kRealDtypes) {
    for (const int gamma : {0, 5, 32}) {
      const auto scheme = make_scheme(
          {.scheme = "scaled", .dtype = dtype, .count = 680, .gamma = gamma, .scale_block = 17});
      const auto& rounds = scheme->plan().rounds;
      Bytes carry(rounds[0].result_size(680));
      Bytes wire(rounds[1].bytes(680));
      Bytes values = random_data(680 * info(dtype).bytes, random);
      scheme->decrypt(pads, {0, 0, 680}, {0, 0}, random_data(rounds[0].bytes(680), random).data(),
                      nullptr, carry.data());
      // Values too large for this quantum stand for a scale that was lowered in transit.
      hfp::store<Quantum>(carry.data(), 0,
                          static_cast<Quantum>(info(dtype).ieee.quantum_exponent()));
      scheme->encrypt(pads, {1, 0, 680}, values.data(), carry.data(), wire.data());
      EXPECT_NO_THROW(scheme->decrypt(pads, {1, 0, 680}, {0, 0},
                                      random_data(wire.size(), random).data(), carry.data(),
                                      values.data()));
    }
  }
}

}  // namespace
}  // namespace hear::testing
