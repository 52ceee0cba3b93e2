#include <gtest/gtest.h>

#include "runs.hpp"

namespace hear::sim::testing {
namespace {

TEST(Spec, AKeyThatNothingReadsIsRefused) {
  EXPECT_EQ(refusal_of({{"network.bandwith", "1e9"}}),
            "network.bandwith: the engine does not know this key");
  EXPECT_EQ(refusal_of({{"workload.step", R"([{"kind": "wait", "colour": 1}])"}}),
            "workload.step.0.colour: the engine does not know this key");
}

TEST(Spec, TheEngineHasNoDefaults) {
  std::string text = upgrade_first_release(
      "network.hosts=2\nnetwork.rate=1e9\nnetwork.packet_bytes=64\nswitch.memory_bytes="
      "999\nallreduce.scheme=plain\nallreduce.dtype=int8\n");
  EXPECT_NO_THROW(Model{Spec(text)});
  text.replace(text.find("host.gap"), 8, "host.gop");
  try {
    const Model model{Spec(text)};
    FAIL() << "a missing key went unnoticed";
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "host.gap: it is missing");
  }
}

// The expected times and digests come from the earlier engine, which read such lines directly.
TEST(Spec, TheLinesOfTheFirstReleaseStillRun) {
  const std::string machine =
      "network.topology=fat-tree\nnetwork.hosts=6\nnetwork.radix=4\nnetwork.rate=12500000000.0\n"
      "network.latency_ps=300000\nnetwork.packet_bytes=4096\nnetwork.header_bytes=64\n"
      "switch.latency_ps=100000\nswitch.memory_bytes=4194304\nswitch.alu.add.rate=0\n"
      "switch.alu.add.lanes_per_s=8000000000.0\nswitch.alu.xor.rate=-1\nhost.overhead_ps=200000\n"
      "host.rates.masked.encrypt=9000000000.0\nhost.rates.masked.decrypt=0\n"
      "host.rates.masked.startup_ps=25000\nallreduce.scheme=masked\nallreduce.dtype=int32\n"
      "allreduce.count=5000\n";
  const std::string steps =
      "workload.program=0 1 0 1\nworkload.seal=1\ngroups.0=0 2 4;1 3 5\n"
      "step.0.kind=compute\nstep.0.name=work\nstep.0.time_ps=1000000\nstep.0.count=0\n"
      "step.1.kind=allreduce\nstep.1.name=sum\nstep.1.groups=0\nstep.1.count=3000\nstep.1.overlap="
      "1\n";
  const Model call{Spec(machine)};
  const Model workload{Spec(machine + steps)};
  EXPECT_EQ(run(call).time, 5555048);
  EXPECT_EQ(run(call).digest, 0xf1a10e20c02bd7b1);
  EXPECT_EQ(run(workload).time, 11414624);
  EXPECT_EQ(run(workload).digest, 0x20e6a19728954cbc);
  // Such a script is wired with one spine, where a new one would have both.
  EXPECT_EQ(workload.topology().nodes(), 6 + 3 + 1);

  // Its `auto` never gave way to `sealed`, however slow the switches.
  std::string starved = machine + "switch.slots=1\n";
  starved.replace(starved.find("=masked"), 7, "=auto");
  const Model automatic{Spec(starved)};
  EXPECT_EQ(automatic.planner().declared()[0]->main_phase().protection->scheme->plan().scheme,
            "masked");
  EXPECT_EQ(automatic.topology().nodes(), call.topology().nodes());
}

}  // namespace
}  // namespace hear::sim::testing
