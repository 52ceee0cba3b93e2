// Each collective, in switches and on hosts: its closed forms and its results.
#include <gtest/gtest.h>

#include "runs.hpp"

namespace hear::sim::testing {
namespace {

constexpr const char* kKinds[] = {"allreduce", "reduce", "reduce-scatter", "all-gather",
                                  "broadcast"};

// One step on a star. `more` holds further keys of the step.
Values step(const std::string& kind, std::string_view algorithm, int hosts, Time bytes,
            const std::string& more = "") {
  return {
      {"network.topology", "star"},
      {"network.hosts", std::to_string(hosts)},
      {"allreduce.scheme", "plain"},
      {"allreduce.dtype", "int32"},
      {"workload.step", R"([{"kind": ")" + kind + R"(", "algorithm": ")" + std::string(algorithm) +
                            R"(", "size": )" + std::to_string(bytes) + more + "}]"}};
}

Time time_of(const std::string& kind, std::string_view algorithm, int hosts, Time bytes) {
  return run_with(step(kind, algorithm, hosts, bytes)).time;
}

Time in_a_tree(Time packets, Time height) {
  return 2 * height * kLinkPs + (packets + 2 * height - 1) * kPacketPs +
         (2 * height - 1) * kSwitchPs;
}

TEST(InSwitches, EachCollectiveTakesAsLongAsAnAllreduceOfItsWholeVector) {
  for (const auto& [hosts, height] : {std::pair{2, 1}, {7, 2}, {16, 3}}) {
    const Values tree{{"network.topology", "fat-tree"}};
    const auto time = [&, members = hosts](const char* kind, Time packets) {
      return run_with(step(kind, "inc", members, packets * 1024), tree).time;
    };
    EXPECT_EQ(time("reduce", 50), in_a_tree(50, height));
    EXPECT_EQ(time("broadcast", 50), in_a_tree(50, height));
    // The packets of one block follow each other on the links of one member, and so the blocks of
    // two members can overlap a little.
    for (const char* kind : {"reduce-scatter", "all-gather"}) {
      EXPECT_NEAR(time(kind, 50), in_a_tree(Time{50} * hosts, height), 2 * kPacketPs * height)
          << kind;
    }
  }
}

TEST(InSwitches, OnlyThoseWhoBringOrGetDataCarryMoreThanHeaders) {
  constexpr std::uint64_t kHeaders = std::uint64_t{2} * 5 * 64;
  constexpr std::uint64_t kPayload = 1024;
  const auto bytes_per_packet = [](const char* kind, Time packets) {
    return run_with(step(kind, "inc", 5, 1024)).wire_bytes / packets;
  };
  EXPECT_EQ(bytes_per_packet("allreduce", 1), kHeaders + (5 + 5) * kPayload);
  EXPECT_EQ(bytes_per_packet("reduce", 1), kHeaders + (5 + 1) * kPayload);
  EXPECT_EQ(bytes_per_packet("broadcast", 1), kHeaders + (1 + 5) * kPayload);
  EXPECT_EQ(bytes_per_packet("reduce-scatter", 5), kHeaders + (5 + 1) * kPayload);
  EXPECT_EQ(bytes_per_packet("all-gather", 5), kHeaders + (1 + 5) * kPayload);
}

TEST(InSwitches, AReduceScatterGainsOnlyBesideAnAllGather) {
  const auto both = [](const std::string& algorithm) {
    const std::string keys =
        R"(", "size": 262144, "overlap": true, "algorithm": ")" + algorithm + "\"}";
    return run_with(step("reduce", "inc", 8, 0),
                    Values{{"allreduce.payload", "none"},
                           {"workload.group", R"([{"name": "a"}, {"name": "b"}])"},
                           {"workload.step", R"([{"group": "a", "kind": "reduce-scatter)" + keys +
                                                 R"(, {"group": "b", "kind": "all-gather)" + keys +
                                                 "]"}})
        .seconds();
  };
  EXPECT_GT(time_of("reduce-scatter", "inc", 8, 262144),
            time_of("reduce-scatter", "ring", 8, 262144));
  // A link carries 8 + 1 blocks and a header for each of the other 7, in place of 2 x 7 blocks.
  // The two take turns on it, and so now and then wait for a slot.
  const double ideal = (9 + 7 * 64 / 1088.0) / 14;
  EXPECT_NEAR(both("inc") / both("ring"), ideal + 0.05, 0.05);
}

TEST(InSwitches, AMulticastIsSealedOnceAndItsAlterationIsRejected) {
  const Values sealed{{"workload.seal", "true"}, {"host.rates.sealed.encrypt", "1e8"}};
  const Outcome outcome = run_with(step("all-gather", "inc", 8, 100000), sealed);
  EXPECT_TRUE(outcome.right());
  EXPECT_EQ(outcome.elements, 800000);
  EXPECT_NEAR(outcome.seconds(), 1e-3, 0.1e-3);
  try {
    run_with(step("broadcast", "inc", 8, 100000), sealed, Values{{"fault.corrupt_packet", "3"}});
    FAIL() << "the altered packet was opened";
  } catch (const Error& error) {
    EXPECT_EQ(error.failure(), Failure::authentication);
  }
}

TEST(InSwitches, TheCheckSeesACorruptedResultOfEveryCollective) {
  for (const char* kind : kKinds) {
    EXPECT_GT(run_with(step(kind, "inc", 5, 4096), Values{{"fault.corrupt_packet", "2"}}).wrong,
              200)
        << kind;
  }
}

TEST(OnHosts, RingsAndPairwiseExchangesMeetTheirClosedForms) {
  EXPECT_EQ(time_of("all-gather", "ring", 5, 4096), 4 * message_time(4096));
  EXPECT_EQ(time_of("reduce-scatter", "ring", 5, 4096), 4 * message_time(4096));
  EXPECT_EQ(time_of("all-to-all", "ring", 4, 16384), 3 * message_time(4096));
  EXPECT_EQ(time_of("all-to-all", "ring", 4, 0), 3 * (2 * kLinkPs + kSwitchPs + 2 * kBytePs * 64));
}

TEST(OnHosts, ShortMessageAlgorithmsMeetTheirClosedForms) {
  for (const char* kind : {"all-gather", "reduce-scatter"}) {
    EXPECT_EQ(time_of(kind, "recursive-doubling", 8, 8),
              message_time(8) + message_time(16) + message_time(32));
    // Bruck's last step brings the 3 blocks that are left.
    EXPECT_EQ(time_of(kind, "recursive-doubling", 7, 8),
              message_time(8) + message_time(16) + message_time(24));
  }
  EXPECT_EQ(time_of("all-to-all", "recursive-doubling", 8, 64), 3 * message_time(32));
  // Of the distances 1 to 5, three have bit 0, two bit 1, and two bit 2.
  EXPECT_EQ(time_of("all-to-all", "recursive-doubling", 6, 48),
            message_time(24) + 2 * message_time(16));
  EXPECT_EQ(time_of("reduce", "recursive-doubling", 16, 8), 4 * message_time(8));
  EXPECT_EQ(time_of("broadcast", "recursive-doubling", 16, 8), 4 * message_time(8));
}

TEST(OnHosts, ATreeTakesItsHeightInLatenciesAndItsBytesTwice) {
  // On the way up, the right child's packet queues behind the left one's, as it does on the way
  // down.
  constexpr Time kQueued = (8 + 64) * kBytePs;
  EXPECT_EQ(time_of("allreduce", "tree", 15, 8), 6 * (message_time(8) + kQueued));
  EXPECT_EQ(time_of("broadcast", "tree", 16, 8), 4 * message_time(8) + 3 * kQueued);
  EXPECT_EQ(time_of("broadcast", "ring", 6, 8), 5 * message_time(8));

  constexpr Time kBytes = 4 << 20;
  const auto vectors = [](const char* kind, const char* algorithm, int hosts) {
    const Values quick{{"allreduce.payload", "none"}, {"network.segment", "16384"}};
    return static_cast<double>(run_with(step(kind, algorithm, hosts, kBytes), quick).time) /
           static_cast<double>(message_time(kBytes));
  };
  for (const int hosts : {12, 16, 23}) {
    EXPECT_NEAR(vectors("allreduce", "tree", hosts), 2.05, 0.1) << hosts;
    for (const char* kind : {"reduce", "broadcast"}) {
      EXPECT_NEAR(vectors(kind, "tree", hosts), 1.05, 0.06) << kind << hosts;
      EXPECT_NEAR(vectors(kind, "ring", hosts), 1.05, 0.06) << kind << hosts;
    }
  }
}

TEST(EveryCollective, GivesTheSameIntegersByEveryAlgorithm) {
  for (const std::string kind : kKinds) {
    const bool has_blocks = kind == "reduce-scatter" || kind == "all-gather";
    const bool moves_bytes = kind == "broadcast" || kind == "all-gather";
    for (const int hosts : {1, 2, 3, 6, 8, 11}) {
      for (const int bytes : {0, 4, 2604}) {
        const std::string more = R"(, "root": )" + std::to_string(hosts / 2) +
                                 (moves_bytes ? "" : R"(, "scheme": "masked")");
        std::optional<std::uint64_t> digest;
        for (const std::string_view algorithm : kAlgorithmNames) {
          SCOPED_TRACE(kind + " " + std::string(algorithm) + " " + std::to_string(hosts) + " " +
                       std::to_string(bytes));
          const Outcome outcome =
              run_with(step(kind, algorithm, hosts, bytes, more),
                       Values{{"workload.seal", "true"}, {"network.topology", "fat-tree"}});
          ASSERT_TRUE(outcome.right());
          ASSERT_EQ(outcome.elements, bytes / (moves_bytes ? 1 : 4) * (has_blocks ? hosts : 1));
          ASSERT_EQ(outcome.digest, digest.value_or(outcome.digest));
          digest = outcome.digest;
        }
      }
    }
  }
}

TEST(EveryCollective, ReducesFloatsUnderEveryScheme) {
  for (const char* kind : {"reduce", "reduce-scatter"}) {
    for (const std::string scheme :
         {"auto", "fixed", "exact", "aligned", "scaled", "hfp", "hfp-log", "sealed"}) {
      for (const char* algorithm : {"inc", "ring", "recursive-doubling"}) {
        const Values call =
            step(kind, algorithm, 5, 1300, R"(, "dtype": "float32", "scheme": ")" + scheme + "\"");
        const Outcome full = run_with(call);
        EXPECT_TRUE(full.right()) << kind << " " << scheme << " " << algorithm;
        EXPECT_GE(full.elements, 325);
        EXPECT_EQ(run_with(call, Values{{"allreduce.payload", "none"}}).time, full.time);
      }
    }
  }
}

TEST(Best, IsAsFastAsAnyHostAlgorithm) {
  const std::vector<Values> machines{
      {{"network.hosts", "12"}, {"network.radix", "8"}},
      {{"network.hosts", "16"}, {"network.radix", "8"}, {"network.oversubscription", "4"}},
      {{"network.hosts", "3"},
       {"host.ranks", "4"},
       {"host.placement", "cyclic"},
       {"host.reduce", "5e9"}},
      {{"network.hosts", "21"},
       {"network.topology", "dragonfly"},
       {"network.radix", "8"},
       {"host.message_overhead", "1000000"}}};
  for (const Values& machine : machines) {
    for (const char* count : {"2", "3000", "30000", "300000"}) {
      const Values call{{"allreduce.scheme", "sealed"},
                        {"allreduce.count", count},
                        {"allreduce.payload", "none"},
                        {"network.segment", "16384"}};
      const auto seconds = [&](const char* algorithm) {
        return run_with(machine, call, Values{{"allreduce.host_algorithm", algorithm}}).seconds();
      };
      const double least = std::min({seconds("ring"), seconds("recursive-doubling"),
                                     seconds("rabenseifner"), seconds("tree")});
      EXPECT_LE(seconds("best"), 1.03 * least) << &machine - machines.data() << " " << count;
    }
  }
}

}  // namespace
}  // namespace hear::sim::testing
