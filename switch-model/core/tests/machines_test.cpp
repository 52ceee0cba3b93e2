// Topologies, hosts with several ranks, and the switch's design space.
#include <gtest/gtest.h>

#include "runs.hpp"

namespace hear::sim::testing {
namespace {

Values integers() {
  return {{"allreduce.scheme", "masked"}, {"allreduce.dtype", "int32"}};
}

Values large() {
  return {{"allreduce.count", "2560000"}, {"allreduce.payload", "none"}};
}

// Hosts 0 and 1 are on switch 4, and 2 and 3 on switch 6; switch 5 is between them.
Values chain(const std::string& middle_rate) {
  return {{"network.topology", "custom"},
          {"network.hosts", "4"},
          {"network.edges",
           "[[0, 4, 12.5e9, 300000], [4, 1, 12.5e9, 300000], [2, 6, 12.5e9, 300000], "
           "[3, 6, 12.5e9, 300000], [4, 5, 12.5e9, 300000], [5, 6, " +
               middle_rate + ", 300000]]"}};
}

TEST(Topologies, GiveTheSameIntegersUnderEveryAlgorithm) {
  const Values four{{"network.hosts", "4"}};
  const Values dragonfly{
      {"network.topology", "dragonfly"}, {"network.radix", "8"}, {"network.hosts", "37"}};
  const Values thin{
      {"network.radix", "8"}, {"network.oversubscription", "2"}, {"network.hosts", "37"}};
  for (const std::string_view algorithm : kAlgorithmNames) {
    const Values way{{"allreduce.algorithm", std::string(algorithm)}};
    EXPECT_EQ(run_with(integers(), way, chain("1e9")).digest, run_with(integers(), four).digest);
    const Outcome outcome = run_with(integers(), way, dragonfly);
    EXPECT_TRUE(outcome.right());
    EXPECT_EQ(outcome.digest, run_with(integers(), way, thin).digest);
  }
}

TEST(Topologies, AListedTreeMeetsTheClosedFormAndItsSlowestLink) {
  const Values plain{{"allreduce.scheme", "plain"}, {"allreduce.count", "2560"}};
  EXPECT_EQ(run_with(plain, chain("12.5e9")).time, 4 * kLinkPs + 13 * kPacketPs + 3 * kSwitchPs);
  EXPECT_NEAR(run_with(large(), chain("1e9")).seconds(), 10.88e-3, 1e-5);
  EXPECT_NEAR(run_with(large(), Values{{"network.tier3.bandwidth", "1e9"}}).seconds(), 10.88e-3,
              2e-5);
}

TEST(Topologies, OversubscriptionSlowsHostsAndNotSwitches) {
  const auto slowdown = [](const char* algorithm) {
    const Values way{{"allreduce.algorithm", algorithm},
                     {"network.radix", "8"},
                     {"network.hosts", "8"},
                     {"allreduce.count", "500000"}};
    return run_with(large(), way, Values{{"network.oversubscription", "4"}}).seconds() /
           run_with(large(), way).seconds();
  };
  EXPECT_EQ(slowdown("inc"), 1);
  EXPECT_NEAR(slowdown("recursive-doubling"), (1 + 1 + 4) / 3.0, 0.02);
}

TEST(Topologies, RefuseAFabricInPieces) {
  EXPECT_THROW(
      run_with(chain("1e9"), Values{{"network.edges",
                                     "[[0, 4, 1, 1], [1, 4, 1, 1], [2, 5, 1, 1], [3, 5, 1, 1]]"}}),
      Error);
}

TEST(SharedHosts, GiveTheBitsOfAsManySingleHosts) {
  const Outcome single = run_with(integers(), Values{{"network.hosts", "15"}});
  for (const std::string_view algorithm : kAlgorithmNames) {
    for (const char* placement : {"block", "cyclic", "random"}) {
      for (const char* local : {"false", "true"}) {
        const Values shared{{"network.hosts", "5"},
                            {"host.ranks", "3"},
                            {"host.placement", placement},
                            {"host.memory_bandwidth", "2e10"},
                            {"allreduce.local", local},
                            {"allreduce.partners", "farthest"},
                            {"allreduce.algorithm", std::string(algorithm)}};
        const Outcome outcome = run_with(integers(), shared);
        EXPECT_TRUE(outcome.right());
        EXPECT_EQ(outcome.digest, single.digest);
        EXPECT_TRUE(run_with(shared, Values{{"allreduce.scheme", "aligned"}}).right());
        EXPECT_TRUE(run_with(shared).right());
      }
    }
  }
}

TEST(SharedHosts, ShareTheLinkAndTheMemory) {
  constexpr double kVectorSeconds = 10.24e6 * 1088 / 1024 / 12.5e9;
  const Values shared{{"network.hosts", "2"}, {"host.ranks", "4"}, {"network.segment", "65536"}};
  const auto vectors = [&](const Values& more) {
    return run_with(large(), shared, more).seconds() / kVectorSeconds;
  };
  EXPECT_NEAR(vectors({}), 4, 0.05);
  EXPECT_NEAR(vectors({{"allreduce.local", "true"}}), 1, 0.02);
  // Only the exchange with the other host costs time: of half a vector first, or of an eighth last.
  EXPECT_NEAR(vectors({{"allreduce.algorithm", "rabenseifner"}}), 4 * 2 / 8.0, 0.03);
  EXPECT_NEAR(
      vectors({{"allreduce.algorithm", "rabenseifner"}, {"allreduce.partners", "farthest"}}),
      4 * 2 / 2.0, 0.05);
  EXPECT_NEAR(vectors({{"allreduce.algorithm", "rabenseifner"}, {"host.placement", "cyclic"}}), 4,
              0.05);
  // Four ranks copy and combine a vector in each of two steps.
  EXPECT_NEAR(run_with(large(), shared,
                       Values{{"network.hosts", "1"},
                              {"host.memory_bandwidth", "1e10"},
                              {"allreduce.algorithm", "recursive-doubling"}})
                  .seconds(),
              16 * 10.24e6 / 1e10, 1e-4);
}

TEST(SharedHosts, MessagesKeepTheirGap) {
  const Values small{{"network.hosts", "2"}, {"host.ranks", "8"}, {"allreduce.count", "4"}};
  EXPECT_EQ(run_with(small, Values{{"host.gap", "2000000"}}).time -
                run_with(small, Values{{"host.gap", "1000000"}}).time,
            7'000'000);
}

TEST(SwitchDesign, LanesAndClockSetTheRate) {
  const Values star{{"network.topology", "star"},
                    {"switch.alu.hfp_add.lanes", "5"},
                    {"switch.alu.hfp_add.clock", "0.5e9"}};
  // Ten additions for each element, however wide it is.
  EXPECT_NEAR(run_with(large(), star).seconds(), 10.24e-3, 2e-5);
  EXPECT_NEAR(run_with(large(), star, Values{{"allreduce.gamma", "8"}}).seconds(), 10.24e-3, 2e-5);
}

TEST(SwitchDesign, RefusesWhatItCannotRunOrFallsBack) {
  const Outcome on_hosts = run_with({{"allreduce.algorithm", "hosts"}});
  for (const Values& lack : {Values{{"switch.alu.hfp_add.rate", "0"}},
                             {{"switch.alu.hfp_add.lane_bits", "31"}},
                             {{"switch.memory", "100"}}}) {
    EXPECT_THROW(run_with(lack), Error);
    EXPECT_EQ(run_with(lack, Values{{"switch.fallback", "true"}}).time, on_hosts.time);
  }
}

TEST(TimeSplit, FollowsTheBottleneck) {
  const auto share = [](const Values& slow, Cause cause) {
    const Outcome outcome = run_with(large(), slow);
    return static_cast<double>(outcome.spent_on(cause)) / static_cast<double>(outcome.time);
  };
  EXPECT_GT(share({{"host.rates.hfp.encrypt", "1e9"}}, Cause::encrypt), 0.99);
  EXPECT_LT(share({{"host.rates.hfp.encrypt", "30e9"}}, Cause::encrypt), 0.01);
  EXPECT_GT(share({{"host.rates.hfp.decrypt", "5e9"}}, Cause::decrypt), 0.99);
  EXPECT_GT(share({{"switch.alu.hfp_add.rate", "1e9"}}, Cause::in_switch), 0.99);
}

}  // namespace
}  // namespace hear::sim::testing
