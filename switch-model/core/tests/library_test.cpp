// What real libraries and shared machines add to a collective, against closed forms.
#include <gtest/gtest.h>

#include "runs.hpp"

namespace hear::sim::testing {
namespace {

// Two hosts exchange a vector of this many bytes once.
Values exchange(int bytes) {
  return {{"network.topology", "star"},
          {"network.hosts", "2"},
          {"allreduce.algorithm", "recursive-doubling"},
          {"allreduce.scheme", "plain"},
          {"allreduce.dtype", "int32"},
          {"allreduce.count", std::to_string(bytes / 4)}};
}

Time added_by(const Values& keys, int bytes) {
  const Outcome outcome = run_with(exchange(bytes), keys);
  EXPECT_TRUE(outcome.right());
  return outcome.time - message_time(bytes);
}

TEST(Protocols, EachHasItsOwnCostsFromItsThresholdOn) {
  const Values library{{"library.inline", "128"},
                       {"library.buffer_overhead", "700000"},
                       {"library.eager", "4096"},
                       {"library.eager_bandwidth", "1e9"},
                       {"library.rendezvous", "9000000"}};
  EXPECT_EQ(added_by(library, 128), 128'000);
  EXPECT_EQ(added_by(library, 132), 700'000 + 132'000);
  EXPECT_EQ(added_by(library, 4096), 700'000 + 4'096'000);
  EXPECT_EQ(added_by(library, 4100), 700'000 + 9'000'000);
}

TEST(Protocols, WithoutOverlapAMessageIsCombinedOnceItIsWhole) {
  const Values fast_core{{"host.reduce", "2e10"}};
  EXPECT_EQ(added_by(fast_core, 65536), 1024 * 50);
  for (const char* segment : {"0", "8192"}) {
    const Values waiting{
        {"host.reduce", "2e10"}, {"library.overlap", "false"}, {"network.segment", segment}};
    EXPECT_EQ(added_by(waiting, 65536), 65536 * 50);
  }
}

TEST(Cache, AVectorSlowsDownBetweenOnceAndTwiceItsSize) {
  const Values cache{{"host.cache", "16384"}, {"host.uncached_bandwidth", "1e9"}};
  EXPECT_EQ(added_by(cache, 16384), 0);
  EXPECT_EQ(added_by(cache, 24576), 24576 * 500);
  EXPECT_EQ(added_by(cache, 65536), 65536 * 1000);
}

TEST(Congestion, ItGrowsWithEachDoublingOfTheHosts) {
  const auto slowdown = [](const char* hosts) {
    const Values size{{"network.hosts", hosts}, {"allreduce.payload", "none"}};
    return run_with(exchange(1 << 20), size, Values{{"network.congestion", "0.1"}}).seconds() /
           run_with(exchange(1 << 20), size).seconds();
  };
  EXPECT_EQ(slowdown("2"), 1);
  EXPECT_NEAR(slowdown("16"), 1.3, 0.005);
}

TEST(ScatteredHosts, FewShareALeaf) {
  const Values tree{{"network.topology", "fat-tree"},
                    {"network.hosts", "8"},
                    {"network.radix", "16"},
                    {"network.leaf_hosts", "2"}};
  EXPECT_EQ(run_with(exchange(64), tree).time, message_time(64) + 2 * message_time(64, 3));
  EXPECT_NE(refusal_of(exchange(64), tree, Values{{"network.leaf_hosts", "9"}}).find("room for 8"),
            std::string::npos);
}

TEST(ShortCalls, OnlyOneRankOfEachHostCrossesTheNetwork) {
  const auto wire_bytes = [](int bytes) {
    const Outcome outcome = run_with(
        exchange(bytes),
        Values{{"host.ranks", "4"}, {"allreduce.hierarchy", "short"}, {"allreduce.short", "512"}});
    EXPECT_TRUE(outcome.right());
    return outcome.wire_bytes;
  };
  EXPECT_EQ(wire_bytes(512), 2 * 2 * (512 + 64));
  EXPECT_EQ(wire_bytes(516), 8 * 2 * (516 + 64));
}

TEST(Blocks, ACallTakesAsLongAsItsBlocksInTurn) {
  const Values machine{{"network.topology", "fat-tree"},
                       {"network.hosts", "4"},
                       {"allreduce.algorithm", "rabenseifner"},
                       {"allreduce.scheme", "masked"},
                       {"host.rates.masked.encrypt", "4e9"},
                       {"host.rates.masked.decrypt", "8e9"},
                       {"host.reduce", "5e9"},
                       {"host.message_overhead", "400000"},
                       {"host.cache", "16384"},
                       {"host.uncached_bandwidth", "1e9"},
                       {"library.eager", "4096"},
                       {"library.rendezvous", "2000000"},
                       {"library.overlap", "false"}};
  const Time one_block =
      run_with(exchange(16384), machine, Values{{"allreduce.scheme", "plain"}}).time +
      Time{16384} * (250 + 125);
  const Outcome whole = run_with(exchange(10 * 16384), machine, Values{{"library.block", "16384"}});
  EXPECT_TRUE(whole.right());
  EXPECT_EQ(whole.elements, 10 * 4096);
  EXPECT_EQ(whole.time, 10 * one_block);
  const Values dearer{{"library.block", "16384"}, {"library.block_overhead", "1000"}};
  EXPECT_EQ(run_with(exchange(10 * 16384), machine, dearer).time, 10 * (one_block + 4000));
}

constexpr double kVectorBytes = 8 << 20;
constexpr double kWireBytes = kVectorBytes * 1088 / 1024;

Values long_vector(const char* algorithm) {
  return {{"allreduce.count", "2097152"}, {"allreduce.scheme", "plain"},
          {"allreduce.payload", "none"},  {"allreduce.algorithm", algorithm},
          {"network.segment", "16384"},   {"network.radix", "16"}};
}

TEST(Streaming, ItRunsAtAShareOfTheLinkHoweverManyChildrenASwitchHas) {
  for (const char* hosts : {"2", "8"}) {
    const Values switches{{"network.hosts", hosts},
                          {"switch.alu.native.rate", "1e9"},
                          {"switch.streaming.shortest", "16384"},
                          {"switch.streaming.efficiency", "0.8"},
                          {"switch.streaming.setup", "100000000"}};
    EXPECT_NEAR(run_with(long_vector("inc"), switches).seconds(), 1e-4 + kWireBytes / 1e10, 2e-6);
  }
}

TEST(Streaming, TheHostsTakeWhatIsTooLongForOneWayAndTooShortForTheOther) {
  const auto algorithm = [](int bytes) {
    const Model model(spec_with(exchange(bytes), Values{{"allreduce.algorithm", "inc"},
                                                        {"switch.longest", "2048"},
                                                        {"switch.streaming.shortest", "16384"}}));
    return first_phase(model).rounds[0].algorithm;
  };
  EXPECT_EQ(algorithm(2048), Algorithm::inc);
  EXPECT_NE(algorithm(2052), Algorithm::inc);
  EXPECT_NE(algorithm(16380), Algorithm::inc);
  EXPECT_EQ(algorithm(16384), Algorithm::inc);
}

TEST(Nvls, ALinkCarriesTheVectorAndOneShareMore) {
  for (const int ranks : {2, 4, 8}) {
    const Values server{
        {"network.hosts", "1"},
        {"host.ranks", std::to_string(ranks)},
        {"host.scale_up", R"({"bandwidth": 1e10, "reduces": true, "efficiency": 0.8})"}};
    EXPECT_NEAR(run_with(long_vector("inc"), server).seconds(),
                (1 + 1.0 / ranks) * kWireBytes / 8e9, 2e-6);
  }
}

TEST(Channels, ARingPassesThroughAllRanksOnAllRails) {
  const Values servers{{"network.hosts", "2"},  {"network.rails", "true"},
                       {"host.ranks", "4"},     {"host.nics", "4"},
                       {"host.scale_up", "{}"}, {"library.channels", "true"}};
  const double closed_form = 2 * 7 / 8.0 * kWireBytes / (4 * 12.5e9);
  EXPECT_NEAR(run_with(long_vector("ring"), servers).seconds() / closed_form, 1, 0.03);
  const Values encrypted{
      {"allreduce.count", "30011"}, {"allreduce.scheme", "hfp"}, {"allreduce.payload", "full"}};
  const Outcome checked = run_with(long_vector("ring"), servers, encrypted);
  EXPECT_TRUE(checked.right());
  EXPECT_EQ(checked.elements, 30011);
}

TEST(Channels, ATreeReachesItsShareOfTheLinks) {
  const Values hosts{{"network.hosts", "8"}};
  const Values half{{"library.tree_efficiency", "0.5"}};
  EXPECT_NEAR(run_with(long_vector("tree"), hosts, half).seconds() /
                  run_with(long_vector("tree"), hosts).seconds(),
              2, 0.03);
}

}  // namespace
}  // namespace hear::sim::testing
