// SimGrid runs once per process, so each test makes its run in a child.
#include "engine.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "runs.hpp"
#include "two_round_scheme.hpp"

namespace hear::sim::testing {
namespace {

[[noreturn]] void compare_and_exit(const Model& model) {
  const Outcome expected = run(model);
  const Outcome outcome(run_on_simgrid(model));
  std::cerr << outcome.time << " ps on SimGrid, " << expected.time << " ps on the bare loop\n";
  std::_Exit(outcome.right() && outcome.digest == expected.digest &&
                     outcome.time == expected.time && outcome.wire_bytes == expected.wire_bytes
                 ? EXIT_SUCCESS
                 : EXIT_FAILURE);
}

void expect_same_as_bare_loop(const Model& model) {
  EXPECT_EXIT(compare_and_exit(model), ::testing::ExitedWithCode(EXIT_SUCCESS), "");
}

TEST(SimGrid, CarriesTwoRoundsOfTwoPlanes) {
  const Spec spec = spec_with({{"allreduce.dtype", "uint32"}});
  expect_same_as_bare_loop(Model(spec, std::make_shared<TwoRoundScheme>(Request{
                                           .dtype = Dtype::uint32, .ranks = 11, .count = 5003})));
}

TEST(SimGrid, KeepsPacketTiming) {
  for (const Values& changes : std::vector<Values>{
           {},
           {{"network.latency", "0"}, {"switch.latency", "0"}},
           {{"network.bandwidth", "7e9"}, {"host.rates.hfp.encrypt", "3e9"}},
           {{"fault.loss", "0.03"}, {"host.ranks", "2"}},
           {{"network.topology", "dragonfly"},
            {"network.radix", "16"},
            {"network.hosts", "40"},
            {"network.tier3.bandwidth", "4e9"},
            {"allreduce.algorithm", "hosts"}},
           {{"network.header", "0"}, {"workload.step", R"([{"kind": "reduce", "size": 20000}])"}},
           {{"network.header", "0"}, {"fault.loss", "0.03"}, {"allreduce.algorithm", "ring"}},
           {{"network.hosts", "5"},
            {"host.ranks", "4"},
            {"host.nics", "2"},
            {"host.scale_up", R"({"reduces": true})"}},
           {{"network.segment", "5000"}, {"switch.memory", "20000"}},
           {{"network.hosts", "700"}, {"network.radix", "16"}, {"allreduce.count", "1000"}}}) {
    expect_same_as_bare_loop(Model(spec_with(changes)));
  }
}

}  // namespace
}  // namespace hear::sim::testing
