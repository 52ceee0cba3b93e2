// GPU servers, and how trees spread over a fabric.
#include <gtest/gtest.h>

#include <cstring>

#include "runs.hpp"

namespace hear::sim::testing {
namespace {

constexpr double kVectorBytes = 8 << 20;
constexpr double kOnTheWire = 1088.0 / 1024;
constexpr double kNicSeconds = kVectorBytes * kOnTheWire / 12.5e9;

// Four servers of four GPUs, each with a rail of 12.5 GB/s and a scale-up link of 100 GB/s.
Values servers() {
  return {{"network.hosts", "4"},     {"network.radix", "8"}, {"network.rails", "true"},
          {"host.ranks", "4"},        {"host.nics", "4"},     {"host.scale_up", "{}"},
          {"allreduce.local", "true"}};
}

Values long_vector() {
  return {
      {"allreduce.count", "2097152"}, {"allreduce.payload", "none"}, {"network.segment", "16384"}};
}

Values step(const std::string& kind, int bytes, const std::string& more = "") {
  return {{"workload.step",
           R"([{"kind": ")" + kind + R"(", "size": )" + std::to_string(bytes) + more + "}]"}};
}

TEST(Rails, AShortHierarchicalAllreduceTakesItsThreePhasesInTurn) {
  // A share is one packet. It crosses the scale-up switch twice each way, and then the rail's leaf.
  const auto inside = [](Time packets) { return 2 * 100'000 + 50'000 + (packets + 1) * 1088 * 10; };
  const Time across = 2 * kLinkPs + kSwitchPs + 2 * kPacketPs;
  const Outcome outcome =
      run_with(servers(), Values{{"allreduce.count", "1024"}, {"allreduce.scheme", "plain"}});
  EXPECT_TRUE(outcome.right());
  EXPECT_EQ(outcome.time, 2 * (inside(2) + inside(1)) + across);
  EXPECT_EQ(outcome.wire_bytes, 16 * 2 * 1088);
}

TEST(Rails, EachCarriesItsShareOfALongVector) {
  const auto vectors = [](const Values& more) {
    return run_with(servers(), long_vector(), more).seconds() / kNicSeconds;
  };
  // The stages inside a server, which move 2 x 3/4 of a vector at 8 times the rate, overlap all but
  // a sixteenth or so.
  EXPECT_NEAR(vectors({}), 1 / 4.0 + 0.03, 0.03);
  EXPECT_NEAR(vectors({{"allreduce.algorithm", "ring"}}), 2 * 0.75 / 4 + 0.05, 0.05);
  EXPECT_NEAR(vectors({{"host.nics", "2"}}), 1 / 2.0 + 0.03, 0.03);
  EXPECT_NEAR(vectors({{"allreduce.hierarchy", "never"}}), 1, 0.02);
  EXPECT_NEAR(vectors({{"host.scale_up", R"({"bandwidth": 12.5e9})"}}), 2 * 0.75 + 0.06, 0.06);
}

TEST(Rails, OtherCollectivesUseThemToo) {
  const auto vectors = [](const char* kind, int bytes) {
    return run_with(servers(), long_vector(), step(kind, bytes, R"(, "algorithm": "inc")"))
               .seconds() /
           kNicSeconds;
  };
  for (const char* kind : {"reduce", "broadcast"})
    EXPECT_NEAR(vectors(kind, 8 << 20), 0.29, 0.04) << kind;
  for (const char* kind : {"reduce-scatter", "all-gather"})
    EXPECT_NEAR(vectors(kind, 512 << 10), 0.27, 0.04) << kind;
}

TEST(Hierarchy, GivesTheBitsOfAFlatCall) {
  for (const char* kind : {"allreduce", "reduce", "reduce-scatter", "all-gather", "broadcast"}) {
    for (const int bytes : {4, 40004}) {
      const Values call = step(kind, bytes, R"(, "root": 6, "dtype": "int32")");
      const Values integers{{"allreduce.scheme", "masked"},
                            {"workload.seal", "true"},
                            {"host.scale_up", R"({"reduces": true})"}};
      const Outcome flat =
          run_with(servers(), call, integers, Values{{"allreduce.hierarchy", "never"}});
      for (const char* algorithm : {"inc", "hosts"}) {
        for (const char* local : {"false", "true"}) {
          const Outcome outcome = run_with(servers(), call, integers,
                                           Values{{"allreduce.hierarchy", "always"},
                                                  {"allreduce.local", local},
                                                  {"host.placement", "random"},
                                                  {"allreduce.algorithm", algorithm},
                                                  {"workload.algorithm", algorithm}});
          EXPECT_TRUE(outcome.right()) << kind << " " << bytes << " " << algorithm << " " << local;
          EXPECT_EQ(outcome.elements, flat.elements);
          EXPECT_EQ(outcome.digest, flat.digest);
        }
      }
    }
  }
}

TEST(Hierarchy, IsNotTakenWhereAHostsTotalWouldSpoilTheSum) {
  const auto is_hierarchical = [](const char* scheme) {
    const Model model(
        spec_with(servers(), long_vector(),
                  Values{{"allreduce.local", "false"}, {"allreduce.scheme", scheme}}));
    return model.planner().declared()[0]->places != nullptr;
  };
  EXPECT_TRUE(is_hierarchical("scaled"));
  EXPECT_FALSE(is_hierarchical("exact"));
}

TEST(ScaleUp, CarriesPlaintextOnlyInATrustedHost) {
  const Values one_server{
      {"network.hosts", "1"}, {"allreduce.scheme", "sealed"}, {"host.rates.sealed.encrypt", "1e9"}};
  const auto encrypts = [&](const Values& call, const char* local) {
    return run_with(servers(), one_server, call,
                    Values{{"allreduce.local", local}, {"workload.seal", "true"}})
               .spent_on(Cause::encrypt) > 0;
  };
  for (const Values& call :
       {Values{}, step("all-gather", 4096), step("send", 4096, R"(, "offset": 1)")}) {
    EXPECT_TRUE(encrypts(call, "false"));
    EXPECT_FALSE(encrypts(call, "true"));
  }
  // Across servers, the stages inside them are sealed.
  const Model model(spec_with(servers(), long_vector(), Values{{"allreduce.local", "false"}}));
  for (const Stage& stage : model.planner().declared()[0]->stages) {
    EXPECT_TRUE(stage.phases[0].protection->scheme->plan().encrypted);
  }
}

TEST(ScaleUp, ASwitchThatReducesSendsTheVectorOnceAndAShare) {
  const auto vectors = [](const char* fabric, const char* algorithm, const Values& more = {}) {
    const Outcome outcome = run_with(
        servers(), long_vector(),
        Values{
            {"network.hosts", "1"}, {"host.scale_up", fabric}, {"allreduce.algorithm", algorithm}},
        more);
    EXPECT_EQ(outcome.wire_bytes, 0);
    return outcome.seconds() / (kNicSeconds / 8);
  };
  EXPECT_NEAR(vectors("{}", "inc"), 2 * 0.75, 0.02);
  EXPECT_NEAR(vectors(R"({"reduces": true})", "inc"), 1.25, 0.01);
  EXPECT_NEAR(vectors(R"({"reduces": true})", "hosts"), 1.25, 0.01);
  EXPECT_NEAR(vectors(R"({"reduces": true})", "ring"), 2 * 0.75, 0.03);
  // Untrusted, it adds integer lanes, and has no HFP unit.
  EXPECT_NEAR(vectors(R"({"reduces": true})", "inc",
                      {{"allreduce.local", "false"}, {"allreduce.scheme", "fixed"}}),
              1.25, 0.01);
  EXPECT_NEAR(vectors(R"({"reduces": true})", "inc", {{"allreduce.local", "false"}}), 2 * 0.75,
              0.02);
}

TEST(CryptoEngines, SetThePaceAndAddTheirLatency) {
  const Values flat{
      {"allreduce.hierarchy", "never"}, {"host.nics", "2"}, {"host.rates.hfp.encrypt", "1e6"}};
  const auto seconds = [&](const char* engine) {
    return run_with(servers(), long_vector(), flat, Values{{"host.crypto", engine}}).seconds();
  };
  EXPECT_NEAR(seconds(R"({"engine": "gpu", "rate": 1e9})") / (kVectorBytes / 1e9), 1, 0.01);
  EXPECT_NEAR(seconds(R"({"engine": "nic", "rate": 1e9})") / (kVectorBytes / 1e9), 2, 0.02);

  for (const char* algorithm : {"inc", "recursive-doubling"}) {
    const Values one_packet{
        {"network.hosts", "2"}, {"allreduce.count", "4"}, {"allreduce.algorithm", algorithm}};
    EXPECT_EQ(
        run_with(one_packet, Values{{"host.crypto", R"({"engine": "nic", "latency": 700000})"}})
            .time,
        run_with(one_packet).time + 2 * Time{700'000});
  }
}

TEST(Cores, EncryptAndDoNothingElse) {
  const Values plain{{"allreduce.scheme", "plain"}, {"allreduce.algorithm", "ring"},
                     {"network.hosts", "2"},        {"host.ranks", "3"},
                     {"host.reduce", "1e9"},        {"host.local_bandwidth", "2e9"}};
  EXPECT_EQ(run_with(plain, Values{{"host.cores", "16"}}).time, run_with(plain).time);
}

TEST(LocalReduction, LeavesOneRankToEncrypt) {
  const Values local{
      {"network.hosts", "4"}, {"allreduce.local", "true"}, {"host.rates.hfp.encrypt", "1e9"}};
  for (const char* ranks : {"2", "5"})
    EXPECT_EQ(run_with(local, Values{{"host.ranks", ranks}}).time, run_with(local).time);
}

// Two spines, each joined to four leaves of two hosts.
std::string leaves_and_spines() {
  std::string edges;
  for (int link = 0; link < 16; ++link) {
    const int lower = link < 8 ? link : 8 + link % 4;
    const int higher = link < 8 ? 8 + link / 2 : 12 + (link - 8) / 4;
    edges += (edges.empty() ? "[[" : ", [") + std::to_string(lower) + ", " +
             std::to_string(higher) + ", 12.5e9, 300000]";
  }
  return edges + "]";
}

TEST(Trees, SpreadOverRootsAndLinks) {
  const std::pair<Values, int> fabrics[] = {{{{"network.hosts", "32"}, {"network.radix", "8"}}, 4},
                                            {{{"network.hosts", "54"}, {"network.radix", "6"}}, 9},
                                            {{{"network.hosts", "8"},
                                              {"network.topology", "custom"},
                                              {"network.edges", leaves_and_spines()}},
                                             2}};
  for (const auto& [fabric, trees] : fabrics) {
    const Values strided{
        {"workload.group", R"([{"name": "g", "stride": )" + std::to_string(trees) + "}]"}};
    const double alone = run_with(long_vector(), fabric).seconds();
    EXPECT_NEAR(
        run_with(long_vector(), fabric, strided, step("allreduce", 8 << 20, R"(, "group": "g")"))
                .seconds() /
            alone,
        1, 0.005);
    EXPECT_NEAR(
        run_with(long_vector(), fabric,
                 Values{{"jobs.count", std::to_string(trees)}, {"jobs.placement", "cyclic"}})
                .seconds() /
            alone,
        1, 0.005);
  }
}

TEST(Servers, PadAProductWithValuesThatEverySchemeAdmits) {
  for (const char* scheme : {"hfp", "fixed", "masked", "sealed"}) {
    const bool is_integer = std::string_view(scheme) == "masked";
    EXPECT_TRUE(run_with(Values{{"network.hosts", "3"},
                                {"host.ranks", "4"},
                                {"host.nics", "4"},
                                {"allreduce.hierarchy", "always"},
                                {"allreduce.op", "prod"},
                                {"allreduce.count", "5003"},
                                {"allreduce.scheme", scheme},
                                {"allreduce.dtype", is_integer ? "int32" : "float32"}})
                    .right())
        << scheme;
  }
}

TEST(Trees, AvoidASlowSpine) {
  const std::string edges = leaves_and_spines();
  for (const char* slow : {"[8, 12, 12.5e9", "[11, 13, 12.5e9"}) {
    std::string uneven = edges;
    uneven.replace(uneven.find(slow) + std::strlen(slow) - 6, 6, "1.25e9");
    const Values fabric{
        {"network.hosts", "8"}, {"network.topology", "custom"}, {"network.edges", uneven}};
    EXPECT_NEAR(run_with(long_vector(), fabric).seconds() / kNicSeconds, 1, 0.01) << slow;
  }
}

TEST(SwitchMemory, ThatIsReportedIsTheLeastForLineRate) {
  const Values strided{
      {"workload.group", R"([{"name": "g", "stride": 2}])"},
      {"workload.step", R"([{"kind": "allreduce", "size": 2097152, "group": "g"}])"}};
  const std::vector<Values> runs{{},
                                 {{"allreduce.scheme", "scaled"}},
                                 {{"switch.order", "arrival"}},
                                 strided,
                                 step("reduce-scatter", 1 << 17, R"(, "algorithm": "inc")")};
  for (const Values& run : runs) {
    const Values machine{
        {"network.hosts", "16"}, {"network.radix", "8"}, {"allreduce.count", "524288"}};
    const Model ample(spec_with(long_vector(), machine, run));
    const SwitchMemory memory = ample.planner().switch_memory();
    EXPECT_EQ(memory.reserved_bytes, memory.line_rate_bytes);
    const auto slowdown = [&](std::uint64_t bytes) {
      return run_with(long_vector(), machine, run, Values{{"switch.memory", std::to_string(bytes)}})
                 .seconds() /
             testing::run(ample).seconds();
    };
    EXPECT_NEAR(slowdown(memory.line_rate_bytes), 1, 0.03) << &run - runs.data();
    EXPECT_GT(slowdown(memory.line_rate_bytes / 2), 1.5) << &run - runs.data();
  }
}

}  // namespace
}  // namespace hear::sim::testing
