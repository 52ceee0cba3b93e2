// Seeded scenarios over all the features. None may stall or give a wrong result, and neither the
// payload nor the order of simultaneous events may change the time.
#include <gtest/gtest.h>

#include <cstdlib>

#include "hear/sim/run/nodes.hpp"
#include "runs.hpp"

namespace hear::sim::testing {
namespace {

class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  int number(std::initializer_list<int> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  std::string any(std::initializer_list<const char*> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  std::string count(std::initializer_list<int> choices) { return std::to_string(number(choices)); }
  bool one_in(unsigned cases) { return random_() % cases == 0; }
  std::string flag(unsigned one_in_so_many = 2) {
    return one_in(one_in_so_many) ? "true" : "false";
  }

 private:
  std::mt19937 random_;
};

Values machine(Dice& dice, int hosts, int ranks) {
  const std::string topology = dice.any({"star", "fat-tree", "fat-tree", "dragonfly"});
  Values values{
      {"network.topology", topology},
      {"network.hosts", std::to_string(hosts)},
      {"network.radix", "8"},
      {"network.rails", topology == "fat-tree" ? dice.flag() : "false"},
      {"network.oversubscription", dice.any({"1", "1", "2"})},
      {"network.packet", dice.any({"256", "1024"})},
      {"network.header", dice.any({"64", "64", "0"})},
      {"network.segment", dice.any({"0", "4096"})},
      {"network.segment_parts", dice.any({"2", "64"})},
      {"host.ranks", std::to_string(ranks)},
      {"host.nics", std::to_string(std::min(ranks, dice.number({1, 2, 4})))},
      {"host.placement", dice.any({"block", "block", "cyclic", "random"})},
      {"host.scale_up", dice.any({"null", "null", "{}", R"({"reduces": true})",
                                  R"({"reduces": true, "memory": 5000, "alu_rate": 1e10})"})},
      {"host.crypto",
       dice.any({"null", "null", R"({"engine": "nic", "rate": 5e9, "latency": 90000})",
                 R"({"engine": "gpu", "rate": 2e9})"})},
      {"host.reduce", dice.any({"ideal", "5e9"})},
      {"host.local_bandwidth", dice.any({"ideal", "8e9"})},
      {"host.memory_bandwidth", dice.any({"ideal", "ideal", "3e10"})},
      {"host.gap", dice.any({"0", "0", "50000"})},
      {"host.message_overhead", dice.any({"0", "100000"})},
      {"host.rates.sealed.decrypt", dice.any({"ideal", "3e9"})},
      {"host.rates.scaled.encrypt", dice.any({"ideal", "3e9"})},
      {"switch.memory", dice.any({"1000000", "1000000", "30000", "3000"})},
      {"switch.fallback", "true"},
      {"switch.alu.add.rate", dice.any({"ideal", "ideal", "2e10", "0"})}};
  if (dice.one_in(5)) values["fault.loss"] = "0.03";
  if (dice.one_in(8)) values.insert({{"background.load", "0.2"}, {"background.burst", "2048"}});
  if (dice.one_in(6))
    values.insert({{"fault.stragglers", "1"}, {"fault.straggler_delay", "3000000"}});
  if (hosts % 2 == 0 && dice.one_in(6))
    values.insert({{"jobs.count", "2"}, {"jobs.placement", dice.any({"cyclic", "random"})}});
  return values;
}

Values library(Dice& dice) {
  if (dice.one_in(2)) return {};
  return {{"network.leaf_hosts", dice.any({"0", "2"})},
          {"network.congestion", dice.any({"0", "0.1"})},
          {"host.cache", dice.any({"null", "3000"})},
          {"host.uncached_bandwidth", "2e9"},
          {"switch.longest", dice.any({"null", "1000"})},
          {"switch.streaming.shortest", dice.any({"null", "0", "4000"})},
          {"switch.streaming.efficiency", "0.7"},
          {"switch.streaming.setup", "2000000"},
          {"library.inline", "100"},
          {"library.buffer_overhead", dice.any({"0", "300000"})},
          {"library.eager", dice.any({"null", "1000"})},
          {"library.eager_bandwidth", dice.any({"ideal", "1e9"})},
          {"library.rendezvous", "1500000"},
          {"library.overlap", dice.flag()},
          {"library.channels", dice.flag()},
          {"library.tree_efficiency", dice.any({"1", "0.55"})},
          {"library.block", dice.any({"null", "2048"})}};
}

Values calls(Dice& dice) {
  const std::string scheme = dice.any(
      {"plain", "masked", "sealed", "scaled", "scaled", "aligned", "hfp", "fixed", "auto"});
  const bool verifies = (scheme == "masked" || scheme == "scaled") && dice.one_in(5);
  return {
      {"allreduce.scheme", scheme},
      {"allreduce.dtype",
       scheme == "masked" ? "int32" : dice.any({"float32", "float32", "bfloat16", "complex64"})},
      {"allreduce.verify", verifies ? "true" : "false"},
      {"allreduce.count", dice.count({0, 1, 700, 3001})},
      {"allreduce.algorithm",
       dice.any({"inc", "inc", "inc", "hosts", "ring", "tree", "rabenseifner"})},
      {"allreduce.host_algorithm", dice.any({"auto", "auto", "auto", "best", "tree"})},
      {"allreduce.local", dice.flag()},
      {"allreduce.hierarchy", dice.any({"auto", "always", "always", "never", "short"})},
      {"allreduce.samples", dice.any({"1", "3"})},
      {"workload.algorithm", dice.any({"null", "inc", "inc", "recursive-doubling"})},
      {"workload.seal", dice.flag()},
      {"run.auto_may_seal", "true"}};
}

Values steps(Dice& dice, int ranks) {
  const std::string stride = std::to_string(ranks % 2 == 0 ? 2 : 1);
  const std::string uneven = ranks >= 5 ? "[[4, 0, 2], [1, 3]]" : "[[0]]";
  std::string list;
  for (int index = dice.number({1, 3, 5}); index > 0; --index) {
    const std::string kind =
        dice.any({"allreduce", "allreduce", "reduce", "reduce-scatter", "all-gather", "broadcast",
                  "all-to-all", "send", "compute", "wait"});
    if (kind == "send" && ranks == 1) continue;
    const std::string group =
        kind == "send" ? "null" : dice.any({"null", R"("same")", R"("strided")", R"("uneven")"});
    list += R"({"kind": ")" + kind;
    list += R"(", "group": )" + group +
            R"(, "time": 2000000, "offset": 1, "wrap": true, "elements": )" +
            dice.count({0, 1, 130, 900}) + R"(, "root": )" +
            (group == "null" ? std::to_string(ranks - 1) : "0") + R"(, "overlap": )" +
            (kind == "compute" || kind == "wait" ? "false" : dice.flag()) + "}, ";
  }
  return {{"workload.step", "[" + list + R"({"kind": "wait"}])"},
          {"workload.repeat", dice.any({"1", "2"})},
          {"workload.group", R"([{"name": "same"}, {"name": "strided", "stride": )" + stride +
                                 R"(}, {"name": "uneven", "ranks": )" + uneven + "}]"}};
}

Values transformer(Dice& dice, int ranks) {
  const int shards = ranks % 2 == 0 ? dice.number({1, 2}) : 1;
  const int stages = ranks / shards % 3 == 0 ? 3 : ranks / shards % 2 == 0 ? 2 : 1;
  return {{"workload.transformer",
           R"({"layers": 3, "hidden": 8, "sequence": 8, "flops": 1e10, "tensor_parallel": )" +
               std::to_string(shards) + R"(, "pipeline_parallel": )" + dice.count({1, stages}) +
               R"(, "micro_batches": )" + dice.count({1, 2}) + R"(, "sharded": )" + dice.flag() +
               R"(, "overlap": )" + dice.flag() + "}"}};
}

Values scenario(unsigned seed) {
  Dice dice(seed);
  const int hosts = dice.number({1, 2, 3, 4, 6});
  const int host_ranks = dice.number({1, 2, 3, 4});
  Values values = machine(dice, hosts, host_ranks);
  values.merge(calls(dice));
  const int ranks = hosts * host_ranks / (values.contains("jobs.count") ? 2 : 1);
  if (values["allreduce.scheme"] != "masked" && dice.one_in(8)) {
    values.merge(transformer(dice, ranks));
  } else if (!dice.one_in(4)) {
    values.merge(steps(dice, ranks));
  }
  values.merge(library(dice));
  values["seed"] = std::to_string(seed);
  return values;
}

// HEAR_TEST_SCENARIOS asks for more of them.
TEST(RandomScenarios, FinishRightAndAgree) {
  const char* asked = std::getenv("HEAR_TEST_SCENARIOS");
  const unsigned long scenarios = asked != nullptr ? std::stoul(asked) : 250;
  unsigned with_elements = 0;
  for (unsigned seed = 0; seed < scenarios; ++seed) {
    const Values values = scenario(seed);
    std::string keys;
    for (const auto& [key, value] : values) keys.append(key).append("=").append(value).append(" ");
    SCOPED_TRACE(keys);
    try {
      const Model model(spec_with(values));
      const Outcome full = run(model, seed);
      EXPECT_TRUE(full.right()) << ::testing::PrintToString(full.all.waiting)
                                << " wrong: " << full.wrong;
      const Outcome sampled(
          run_on_bare_loop(Model(spec_with(values, Values{{"allreduce.payload", "sampled"}}))));
      EXPECT_TRUE(sampled.right());
      EXPECT_EQ(sampled.elements > 0, full.elements > 0);
      EXPECT_EQ(sampled.time, full.time);
      EXPECT_EQ(run_with(values, Values{{"allreduce.payload", "none"}}).time, full.time);
      with_elements += full.elements > 0 ? 1 : 0;
    } catch (const std::exception& failure) {
      ADD_FAILURE() << failure.what();
    }
  }
  EXPECT_GT(with_elements, scenarios / 2);
}

}  // namespace
}  // namespace hear::sim::testing
