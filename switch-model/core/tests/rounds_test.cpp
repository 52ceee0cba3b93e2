// Schemes of two rounds, which run at once.
#include <gtest/gtest.h>

#include "hear/sim/run/footprint.hpp"
#include "runs.hpp"

namespace hear::sim::testing {
namespace {

Values scaled() {
  return {{"allreduce.scheme", "scaled"}, {"allreduce.scale_block", "32"}};
}

Values aligned() {
  return {{"allreduce.scheme", "aligned"}};
}

// Links so short that hosts cut a few thousand elements into many ranges.
Values many_ranges() {
  return {{"network.hosts", "3"},   {"network.latency", "1000"}, {"switch.latency", "0"},
          {"network.packet", "64"}, {"network.header", "8"},     {"allreduce.count", "6007"}};
}

std::uint64_t footprint_of(const Values& call, const char* count) {
  const Model model(spec_with(call, Values{{"allreduce.count", count}}));
  return static_cast<std::uint64_t>(estimate_footprint(model).memory_bytes);
}

TEST(Rounds, ALongVectorPaysOneMoreRoundTrip) {
  const Time round_trip = 6 * (kLinkPs + kPacketPs) + 5 * kSwitchPs;
  const Values call{
      {"allreduce.scheme", "scaled"}, {"allreduce.count", "256000"}, {"allreduce.payload", "none"}};
  const Outcome outcome = run_with(call);
  // Each of the tree's 11 + 6 + 3 links carries the same bytes, both ways.
  const auto link_time = static_cast<Time>(outcome.wire_bytes / 40) * kBytePs;
  EXPECT_GT(outcome.time, link_time + round_trip - kPacketPs);
  EXPECT_LT(outcome.time, link_time + 2 * round_trip);

  // Where encryption is the limit, the scale round's bytes hide behind it, but its work does not.
  const Outcome slow = run_with(call, Values{{"host.rates.scaled.encrypt", "1e9"}});
  EXPECT_NEAR(slow.seconds(), 1.024e-3, 0.01e-3);
  EXPECT_GT(slow.seconds(), 1.024e-3);
}

TEST(Rounds, TheSealedRoundOverlapsTheDataAndSharesItsCores) {
  const Values call{{"allreduce.count", "1000000"},
                    {"allreduce.payload", "none"},
                    {"network.hosts", "4"},
                    {"network.segment", "4096"},
                    {"allreduce.exponent_block", "256"}};
  // Both rounds' encryption takes 4 ms, and so does decryption, on other cores.
  const Values decrypting{{"host.rates.aligned.encrypt", "1e9"},
                          {"host.rates.aligned.decrypt", "1e9"}};
  EXPECT_NEAR(run_with(aligned(), call, decrypting).seconds(), 4.4e-3, 0.4e-3);
  // Reading exponents and encrypting take 4 ms each, on the same cores.
  EXPECT_NEAR(run_with(aligned(), call, Values{{"host.rates.aligned.encrypt", "0.5e9"}}).seconds(),
              8.2e-3, 0.2e-3);
}

TEST(Rounds, GroupingChangesTheTimeByUnderTwoPercent) {
  for (const char* rate : {"14e9", "25e9"}) {
    const Values call{{"allreduce.scheme", "scaled"},
                      {"allreduce.count", "1000000"},
                      {"allreduce.payload", "none"},
                      {"network.hosts", "3"},
                      {"host.rates.scaled.encrypt", rate}};
    const double single = run_with(call).seconds();
    for (const char* segment : {"16384", "262144"}) {
      EXPECT_NEAR(run_with(call, Values{{"network.segment", segment}}).seconds(), single,
                  0.02 * single);
    }
  }
}

TEST(Rounds, BothFitAnySwitchMemory) {
  const Outcome ample = run_with(scaled());
  for (const char* loss : {"0", "0.03"}) {
    for (const std::uint64_t slots : {1, 2, 3, 7}) {
      const std::uint64_t memory = slots * (loss[1] != 0 ? 2048 : 1024);
      const Outcome tight = run_with(
          scaled(), Values{{"switch.memory", std::to_string(memory)}, {"fault.loss", loss}});
      EXPECT_TRUE(tight.right()) << slots << " " << loss;
      EXPECT_EQ(tight.digest, ample.digest);
      EXPECT_LE(tight.all.peak_memory_bytes, memory);
    }
  }
}

// A range that was encrypted twice would stop the run.
TEST(Rounds, RangesGiveTheSameBitsWhateverMovesThem) {
  const std::vector<Values> ways{
      {{"allreduce.algorithm", "ring"}},
      {{"allreduce.algorithm", "rabenseifner"}, {"fault.loss", "0.02"}},
      {{"allreduce.algorithm", "recursive-doubling"},
       {"background.load", "0.3"},
       {"background.burst", "256"}},
      {{"switch.slots", "1"}, {"fault.loss", "0.02"}},
      {{"switch.alu.add.rate", "0"}, {"switch.fallback", "true"}, {"network.segment", "512"}}};
  for (const Values& scheme : {scaled(), aligned()}) {
    const Outcome expected =
        run_with(scheme, Values{{"network.hosts", "3"}, {"allreduce.count", "6007"}});
    for (const Values& way : ways) {
      SCOPED_TRACE(scheme.at("allreduce.scheme") + " " + std::to_string(&way - ways.data()));
      const Model model(spec_with(many_ranges(), scheme, way));
      const auto& hosts = first_phase(model).rounds[0].hosts;
      EXPECT_TRUE(!hosts || hosts->ranges() > hosts->ranges_at_once());
      const Outcome full = run(model);
      EXPECT_TRUE(full.right());
      EXPECT_EQ(full.digest, expected.digest);
      EXPECT_EQ(full.elements, 6007);
      const Outcome sampled = run(
          Model(spec_with(many_ranges(), scheme, way, Values{{"allreduce.payload", "sampled"}})),
          7);
      EXPECT_TRUE(sampled.right());
      EXPECT_EQ(sampled.time, full.time);
    }
  }
}

TEST(Rounds, SeededCallsGiveTheSameBitsOnAnyMachine) {
  std::mt19937 random(13);
  const auto any = [&](std::initializer_list<const char*> choices) {
    return std::string(choices.begin()[random() % choices.size()]);
  };
  for (unsigned trial = 0; trial < 60; ++trial) {
    const bool is_scaled = random() % 3 > 0;
    const Values call{{"allreduce.scheme", is_scaled ? "scaled" : "aligned"},
                      {"allreduce.dtype", any({"float16", "bfloat16", "float32", "float64",
                                               "complex64", "complex128"})},
                      {"allreduce.gamma", is_scaled ? any({"0", "0", "5", "16"}) : "0"},
                      {is_scaled ? "allreduce.scale_block" : "allreduce.exponent_block",
                       is_scaled ? any({"1", "7", "48", "256", "1000"}) : any({"1", "8", "256"})},
                      {"allreduce.verify", any({"false", "false", "true"})},
                      {"allreduce.decades", any({"0", "4", "50"})},
                      {"allreduce.count", any({"0", "1", "33", "1000", "2501", "5003"})},
                      {"network.hosts", any({"1", "2", "3", "5"})},
                      {"host.ranks", any({"1", "1", "2"})},
                      {"allreduce.local", any({"false", "true"})}};
    const Values machine{
        {"allreduce.algorithm", any({"inc", "inc", "inc", "ring", "hosts", "recursive-doubling"})},
        {"network.packet", any({"64", "256", "1024"})},
        {"network.segment", any({"1024", "4096"})},
        {"network.latency", any({"1000", "300000"})},
        {"switch.latency", any({"0", "100000"})},
        {"switch.slots", any({"0", "0", "1", "2", "5"})},
        {"fault.loss", any({"0", "0", "0.02"})},
        {"host.rates." + call.at("allreduce.scheme") + ".encrypt", any({"ideal", "1e9"})},
        {"host.rates." + call.at("allreduce.scheme") + ".decrypt", any({"ideal", "2e9"})}};
    SCOPED_TRACE(::testing::PrintToString(call) + ::testing::PrintToString(machine));
    const Outcome full = run(Model(spec_with(call, machine)), trial);
    EXPECT_TRUE(full.right());
    EXPECT_EQ(full.digest, run_with(call).digest);
    const Outcome sampled = run_with(call, machine, Values{{"allreduce.payload", "sampled"}});
    EXPECT_TRUE(sampled.right());
    EXPECT_EQ(sampled.time, full.time);
  }
}

TEST(Rounds, MemoryDoesNotGrowWithTheVector) {
  for (const Values& scheme : {scaled(), aligned()}) {
    EXPECT_LT(footprint_of(scheme, "100000000"), 1.1 * footprint_of(scheme, "10000000"));
  }
}

TEST(Rounds, TheCheckSeesACorruptedScaledSum) {
  EXPECT_EQ(run_with(scaled()).wrong, 0);
  EXPECT_GT(run_with(scaled(), Values{{"fault.corrupt_packet", "2"}}).wrong, 200);
}

}  // namespace
}  // namespace hear::sim::testing
