#include <gtest/gtest.h>

#include "hear/sealed.hpp"
#include "runs.hpp"
#include "two_round_scheme.hpp"

namespace hear::sim::testing {
namespace {

constexpr const char* kHostAlgorithms[] = {"ring", "recursive-doubling", "rabenseifner", "tree"};

TEST(HostAlgorithms, MeetTheirClosedForms) {
  constexpr Time kBytes = Time{16} * 5 * 1024;
  for (const char* scheme : {"plain", "masked", "sealed"}) {
    const auto cost = [&](Time bytes, Time switches = 1) {
      const bool sealed = scheme == std::string("sealed");
      return message_time(sealed ? static_cast<Time>(sealed_size(bytes)) : bytes, switches);
    };
    const auto time = [&](const char* algorithm, int hosts, const char* topology = "star") {
      return run_with({{"network.topology", topology},
                       {"network.hosts", std::to_string(hosts)},
                       {"allreduce.algorithm", algorithm},
                       {"allreduce.scheme", scheme},
                       {"allreduce.dtype", "int32"},
                       {"allreduce.count", std::to_string(kBytes / 4)}})
          .time;
    };
    EXPECT_EQ(time("ring", 5), 8 * cost(kBytes / 5));
    EXPECT_EQ(time("recursive-doubling", 16), 4 * cost(kBytes));
    // Fold, exchange and unfold. The third rank's message shares a link with the fold.
    EXPECT_GE(time("recursive-doubling", 3), 3 * cost(kBytes));
    EXPECT_LE(time("recursive-doubling", 3), 4 * cost(kBytes));
    EXPECT_EQ(time("rabenseifner", 8),
              2 * (cost(kBytes / 2) + cost(kBytes / 4) + cost(kBytes / 8)));
    // Radix 4: partners are under one leaf, in one pod, and then twice in other pods.
    EXPECT_EQ(time("recursive-doubling", 16, "fat-tree"),
              cost(kBytes) + cost(kBytes, 3) + 2 * cost(kBytes, 5));
  }
}

TEST(HostAlgorithms, ChargeForSealingAndCombining) {
  const Values pair{{"network.hosts", "2"},
                    {"allreduce.algorithm", "ring"},
                    {"allreduce.scheme", "sealed"},
                    {"allreduce.count", "2500000"},
                    {"allreduce.payload", "none"}};
  const auto seconds = [&](const Values& slow) { return run_with(pair, slow).seconds(); };
  EXPECT_NEAR(seconds({{"host.rates.sealed.encrypt", "1e9"}}), 10e-3, 2e-5);
  EXPECT_NEAR(seconds({{"host.rates.sealed.decrypt", "2e9"}}), 5e-3, 2e-5);
  EXPECT_NEAR(seconds({{"host.reduce", "1e9"}}), 5e-3 + 0.425e-3, 2e-5);
  // Homomorphic lanes are encrypted once, and passed on as they are.
  EXPECT_NEAR(seconds({{"allreduce.scheme", "hfp"}, {"host.rates.hfp.encrypt", "1e9"}}), 10.425e-3,
              2e-5);
}

TEST(HostAlgorithms, AreRightAtAnyRankCount) {
  for (const char* algorithm : kHostAlgorithms) {
    for (int hosts = 1; hosts <= 16; ++hosts) {
      for (const char* count : {"0", "1", "13", "5003"}) {
        const Values call{{"network.hosts", std::to_string(hosts)},
                          {"allreduce.count", count},
                          {"allreduce.scheme", hosts % 2 == 0 ? "masked" : "aligned"},
                          {"allreduce.dtype", hosts % 2 == 0 ? "int16" : "float32"}};
        const Outcome outcome = run_with(call, Values{{"allreduce.algorithm", algorithm}});
        ASSERT_TRUE(outcome.right()) << algorithm << " " << hosts << " " << count;
        ASSERT_EQ(outcome.elements, std::stoul(count));
        ASSERT_EQ(outcome.digest, run_with(call).digest);
      }
    }
  }
}

std::vector<Values> every_scheme() {
  const auto call = [](const char* scheme, const char* dtype, const char* op, Values more = {}) {
    more.insert({{"allreduce.scheme", scheme}, {"allreduce.dtype", dtype}, {"allreduce.op", op}});
    return more;
  };
  const Values verify{{"allreduce.verify", "true"}, {"allreduce.count", "20001"}};
  return {call("plain", "float16", "sum"),
          call("masked", "int64", "prod"),
          call("masked", "bool", "land"),
          call("masked", "uint32", "bxor", verify),
          call("fixed", "float32", "sum"),
          call("fixed", "float64", "prod"),
          call("exact", "float64", "sum", {{"network.packet", "128"}, {"allreduce.count", "99"}}),
          call("aligned", "complex128", "sum", verify),
          call("aligned", "bfloat16", "sum", {{"allreduce.exponent_block", "32"}}),
          call("hfp", "complex64", "sum", {{"allreduce.gamma", "2"}}),
          call("hfp", "float32", "prod", {{"allreduce.gamma", "3"}}),
          call("hfp-log", "float64", "sum", {{"allreduce.count", "301"}}),
          call("sealed", "float32", "max"),
          call("auto", "complex64", "prod")};
}

TEST(EveryScheme, RunsUnderEveryAlgorithmAndPayload) {
  for (const Values& call : every_scheme()) {
    for (const std::string_view algorithm : kAlgorithmNames) {
      SCOPED_TRACE(call.at("allreduce.scheme") + " " + call.at("allreduce.dtype") + " " +
                   std::string(algorithm));
      const Values way{{"allreduce.algorithm", std::string(algorithm)}};
      const Outcome full = run_with(call, way);
      EXPECT_TRUE(full.right());
      for (const char* payload : {"sampled", "none"}) {
        const Outcome outcome = run_with(call, way, Values{{"allreduce.payload", payload}});
        EXPECT_TRUE(outcome.right());
        EXPECT_EQ(outcome.elements > 0, payload == std::string("sampled"));
        EXPECT_EQ(outcome.time, full.time);
        EXPECT_EQ(outcome.wire_bytes, full.wire_bytes);
      }
      const Outcome shuffled = run(Model(spec_with(call, way)), 7);
      EXPECT_EQ(shuffled.time, full.time);
      EXPECT_EQ(shuffled.digest, full.digest);
    }
  }
}

TEST(EveryScheme, ACorruptedPacketIsCaught) {
  for (const Values& call : every_scheme()) {
    if (first_phase(Model(spec_with(call))).rounds.back().round->sealed) continue;
    const Values fault{{"fault.corrupt_packet", "1"}};
    if (call.contains("allreduce.verify")) {
      EXPECT_THROW(run_with(call, fault), Error);
    } else {
      EXPECT_GT(run_with(call, fault).wrong, 0) << call.at("allreduce.scheme");
    }
  }
}

TEST(HostAlgorithms, GroupingKeepsTheTime) {
  for (const char* algorithm : kHostAlgorithms) {
    for (const char* scheme : {"hfp", "sealed", "aligned"}) {
      for (const char* hosts : {"7", "11", "16"}) {
        const Values call{{"network.hosts", hosts},
                          {"allreduce.algorithm", algorithm},
                          {"allreduce.scheme", scheme},
                          {"allreduce.count", "100000"},
                          {"allreduce.payload", "none"},
                          {"host.rates.hfp.encrypt", "9e9"},
                          {"host.rates.hfp.decrypt", "11e9"},
                          {"host.rates.sealed.encrypt", "14e9"},
                          {"host.rates.sealed.decrypt", "5e9"},
                          {"host.rates.aligned.encrypt", "9e9"},
                          {"host.rates.aligned.decrypt", "11e9"},
                          {"host.reduce", "20e9"}};
        const auto single = static_cast<double>(run_with(call).time);
        for (const char* segment : {"8192", "65536", "1048576"}) {
          const Outcome grouped = run_with(call, Values{{"network.segment", segment}});
          EXPECT_NEAR(static_cast<double>(grouped.time) / single, 1, 0.02)
              << algorithm << " " << scheme << " " << hosts << " " << segment;
        }
      }
    }
  }
}

TEST(HostAlgorithms, CarryAnyPlanOfRoundsAndPlanes) {
  for (const char* algorithm : kHostAlgorithms) {
    const Spec spec =
        spec_with({{"allreduce.dtype", "uint32"}, {"allreduce.algorithm", algorithm}});
    EXPECT_TRUE(run(Model(spec, std::make_shared<TwoRoundScheme>(
                                    Request{.dtype = Dtype::uint32, .ranks = 11, .count = 5003})))
                    .right());
  }
}

}  // namespace
}  // namespace hear::sim::testing
