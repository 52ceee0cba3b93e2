#include <gtest/gtest.h>

#include "runs.hpp"

namespace hear::sim::testing {
namespace {

TEST(Loss, LeavesEveryBitAsItWas) {
  const std::vector<Values> runs{
      {},
      {{"switch.memory", "2048"}},
      {{"allreduce.scheme", "aligned"}, {"allreduce.verify", "true"}},
      {{"allreduce.scheme", "exact"},
       {"allreduce.dtype", "float64"},
       {"allreduce.count", "40"},
       {"network.packet", "128"}},
      {{"allreduce.scheme", "masked"}, {"allreduce.dtype", "int32"}, {"host.ranks", "3"}},
      {{"allreduce.scheme", "sealed"}, {"allreduce.algorithm", "ring"}},
      {{"allreduce.algorithm", "rabenseifner"}, {"host.ranks", "2"}},
      {{"fault.stragglers", "2"}, {"fault.straggler_delay", "900000000"}},
      {{"fault.timeout", "1000"}, {"allreduce.count", "600"}}};
  for (const Values& run : runs) {
    const Outcome clean = run_with(run);
    for (const char* loss : {"0.01", "0.2"}) {
      for (const char* seed : {"1", "2", "3"}) {
        const Values seeded{{"seed", seed}};
        const Outcome lossy = run_with(run, seeded, Values{{"fault.loss", loss}});
        SCOPED_TRACE(std::to_string(&run - runs.data()) + " " + loss + " " + seed);
        EXPECT_TRUE(lossy.right());
        EXPECT_EQ(lossy.digest, run_with(run, seeded).digest);
        EXPECT_EQ(lossy.elements, clean.elements);
        EXPECT_GT(lossy.all.traffic.lost_packets, 0);
        EXPECT_GT(lossy.all.traffic.retransmissions, 0);
      }
    }
  }
}

TEST(Loss, HappensAtItsRateAndNothingIsRepeatedWithout) {
  const Values large{{"allreduce.count", "200000"}, {"allreduce.payload", "none"}};
  const Outcome lossy = run_with(large, Values{{"fault.loss", "0.01"}});
  EXPECT_NEAR(static_cast<double>(lossy.all.traffic.lost_packets * 1088) /
                  static_cast<double>(lossy.wire_bytes),
              0.01, 0.002);
  EXPECT_GT(lossy.time, run_with(large).time);
  for (const char* algorithm : {"inc", "ring"}) {
    EXPECT_EQ(run_with(large, Values{{"fault.loss", "1e-12"}, {"allreduce.algorithm", algorithm}})
                  .all.traffic.retransmissions,
              0);
  }
}

TEST(Stragglers, HoldEverybodyUp) {
  const Values one_packet{{"allreduce.count", "16"}, {"network.topology", "star"}};
  EXPECT_EQ(
      run_with(one_packet, Values{{"fault.stragglers", "1"}, {"fault.straggler_delay", "5000000"}})
          .time,
      run_with(one_packet).time + 5'000'000);
}

TEST(Background, TakesItsShareOfTheLinks) {
  const Values pair{{"network.hosts", "2"},
                    {"allreduce.count", "2560000"},
                    {"allreduce.payload", "sampled"},
                    {"host.window", "500000"}};
  const Outcome quiet = run_with(pair);
  const Outcome busy = run_with(pair, Values{{"background.load", "0.5"}});
  EXPECT_EQ(busy.digest, quiet.digest);
  EXPECT_EQ(busy.wire_bytes, quiet.wire_bytes);
  EXPECT_NEAR(busy.seconds() / quiet.seconds(), 2, 0.15);
}

TEST(Jobs, ShareTheSwitchMemory) {
  const Values star{{"network.topology", "star"},
                    {"allreduce.scheme", "masked"},
                    {"allreduce.dtype", "int32"},
                    {"network.hosts", "12"}};
  const Outcome three = run_with(star, Values{{"jobs.count", "3"}, {"switch.memory", "6144"}});
  const Outcome alone = run_with(star, Values{{"network.hosts", "4"}, {"switch.memory", "2048"}});
  EXPECT_TRUE(three.right());
  EXPECT_EQ(three.elements, 3 * 5003);
  EXPECT_EQ(three.time, alone.time);
  EXPECT_EQ(three.all.peak_memory_bytes, 3 * alone.all.peak_memory_bytes);
  EXPECT_THROW(run_with(star, Values{{"jobs.count", "3"}, {"switch.memory", "2048"}}), Error);
}

TEST(Replay, IsWrongAndVerificationCatchesIt) {
  const Values replay{
      {"allreduce.scheme", "masked"}, {"allreduce.dtype", "int32"}, {"fault.replay_packet", "3"}};
  EXPECT_EQ(run_with(replay).wrong, 256);
  try {
    run_with(replay, Values{{"allreduce.verify", "true"}, {"allreduce.count", "100000"}});
    FAIL() << "the replay went unnoticed";
  } catch (const Error& error) {
    EXPECT_EQ(error.failure(), Failure::authentication);
  }
}

}  // namespace
}  // namespace hear::sim::testing
