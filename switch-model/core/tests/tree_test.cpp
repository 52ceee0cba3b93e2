#include <gtest/gtest.h>

#include "runs.hpp"
#include "two_round_scheme.hpp"

namespace hear::sim::testing {
namespace {

TEST(Tree, MeetsTheClosedFormAtEveryHeight) {
  for (const auto& [hosts, height] : {std::pair{1, 1}, {2, 1}, {7, 2}, {9, 3}, {16, 3}}) {
    for (const int packets : {1, 3, 200}) {
      const Outcome outcome = run_with({{"network.hosts", std::to_string(hosts)},
                                        {"allreduce.scheme", "plain"},
                                        {"allreduce.count", std::to_string(256 * packets)}});
      EXPECT_TRUE(outcome.right());
      EXPECT_EQ(outcome.time, kLinkPs * 2 * height + (packets + 2 * height - 1) * kPacketPs +
                                  (2 * height - 1) * kSwitchPs);
    }
  }
}

TEST(Tree, RunsAtTheRateOfItsSlowestStage) {
  const Values star{
      {"network.topology", "star"}, {"allreduce.count", "2560000"}, {"allreduce.payload", "none"}};
  const auto seconds = [&](const Values& slow) { return run_with(star, slow).seconds(); };
  EXPECT_NEAR(seconds({{"host.rates.hfp.encrypt", "1e9"}}), 10.24e-3, 1e-5);
  EXPECT_NEAR(seconds({{"host.rates.hfp.decrypt", "1e9"}, {"host.cores", "2"}}), 5.12e-3, 1e-5);
  EXPECT_NEAR(seconds({{"switch.alu.hfp_add.rate", "10e9"}}), 10.24e-3, 1e-5);  // ten additions
}

TEST(Tree, OneSlotIsSlowerWithTheSameBits) {
  const Outcome ample = run_with({});
  const Outcome tight = run_with({{"switch.memory", "1024"}});
  EXPECT_TRUE(tight.right());
  EXPECT_EQ(tight.digest, ample.digest);
  EXPECT_GT(tight.time, 5 * ample.time);
  EXPECT_EQ(tight.all.peak_memory_bytes, 1024);
  EXPECT_THROW(run_with({{"switch.memory", "1023"}}), Error);
}

TEST(Tree, PayloadModesTakeTheSameTime) {
  const Outcome full = run_with({});
  const Outcome sampled = run_with({{"allreduce.payload", "sampled"}});
  const Outcome none = run_with({{"allreduce.payload", "none"}});
  EXPECT_EQ(full.elements, 5003);
  EXPECT_EQ(sampled.elements, 3 * 256 + 5003 % 256);
  EXPECT_EQ(none.elements, 0);
  for (const Outcome& other : {sampled, none}) {
    EXPECT_TRUE(other.right());
    EXPECT_EQ(other.time, full.time);
    EXPECT_EQ(other.wire_bytes, full.wire_bytes);
  }
}

TEST(Tree, GroupingKeepsTimeAndBits) {
  const std::vector<Values> limits{
      {},
      {{"switch.memory", "20000"}},
      {{"host.window", "7168"}, {"host.rates.hfp.encrypt", "2e9"}},
      {{"host.rates.hfp.decrypt", "3e9"}, {"host.rates.hfp.startup", "900000"}},
      {{"switch.alu.hfp_add.rate", "9e9"}, {"allreduce.gamma", "2"}}};
  for (const Values& limit : limits) {
    for (const char* count : {"700", "5003", "40000"}) {
      const Outcome single = run_with(limit, Values{{"allreduce.count", count}});
      for (const char* segment : {"3072", "16384", "1000000"}) {
        const Outcome grouped =
            run_with(limit, Values{{"allreduce.count", count}, {"network.segment", segment}});
        EXPECT_EQ(grouped.digest, single.digest);
        EXPECT_EQ(grouped.wire_bytes, single.wire_bytes);
        EXPECT_NEAR(static_cast<double>(grouped.time) / static_cast<double>(single.time), 1, 0.02)
            << &limit - limits.data() << " " << count << " " << segment;
      }
    }
  }
}

TEST(Tree, CorruptionIsNoticed) {
  for (const Values& call :
       {Values{}, {{"allreduce.scheme", "masked"}, {"allreduce.dtype", "int8"}}}) {
    EXPECT_EQ(run_with(call).wrong, 0);
    EXPECT_GT(run_with(call, Values{{"fault.corrupt_packet", "2"}}).wrong, 200);
  }
}

TEST(Tree, PlainRunsAreRightForEveryTypeAndOperation) {
  for (const DtypeInfo& type : kDtypes) {
    for (const std::string_view op : kOpNames) {
      const Spec spec = spec_with({{"allreduce.scheme", "plain"},
                                   {"allreduce.count", "301"},
                                   {"allreduce.dtype", std::string(type.name)},
                                   {"allreduce.op", std::string(op)}});
      try {
        require_defined(parse_dtype(type.name), parse_op(op));
      } catch (const Error&) {
        EXPECT_THROW(Model{spec}, Error);
        continue;
      }
      EXPECT_TRUE(run(Model(spec)).right()) << type.name << " " << op;
    }
  }
}

TEST(Tree, CarriesAnyPlanOfRoundsAndPlanes) {
  const Values call{{"allreduce.scheme", "masked"}, {"allreduce.dtype", "uint32"}};
  const Outcome one_round = run_with(call);
  // At 40 bytes, a granule of 34 + 16 bytes takes two packets.
  for (const char* packet : {"1024", "40"}) {
    for (const char* payload : {"full", "sampled"}) {
      const Spec spec = spec_with(call, Values{{"network.packet", packet},
                                               {"network.segment", "120"},
                                               {"allreduce.payload", payload}});
      const Outcome outcome =
          run(Model(spec, std::make_shared<TwoRoundScheme>(
                              Request{.dtype = Dtype::uint32, .ranks = 11, .count = 5003})));
      EXPECT_TRUE(outcome.right());
      EXPECT_GT(outcome.elements, 0);
      EXPECT_GT(outcome.time, one_round.time + 6 * kLinkPs + 5 * kSwitchPs);
      EXPECT_EQ(outcome.digest == one_round.digest, payload == std::string("full"));
    }
  }
}

}  // namespace
}  // namespace hear::sim::testing
