#include "parameters.hpp"

#include <gtest/gtest.h>

#include "hear/sim/run/nodes.hpp"
#include "quantity.hpp"

namespace hear::sim::sst {
namespace {

Spec spec_of(const ParameterValues& values) {
  return Spec(spec_of_parameters(values));
}

std::string refusal(const ParameterValues& values) {
  try {
    const Model model(spec_of(values));
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

TEST(SstParameters, QuantitiesAreExact) {
  EXPECT_EQ(read_bytes("4KiB"), 4096);
  EXPECT_EQ(read_bytes("1.5 kB"), 1500);
  EXPECT_EQ(read_bytes("512b"), 64);
  EXPECT_EQ(read_bytes("9007199254740993B"), 9007199254740993);
  EXPECT_EQ(read_picoseconds("63.2ns"), 63200);
  EXPECT_EQ(read_picoseconds("3e-07 s"), 300000);
  EXPECT_EQ(read_bytes_per_second("100Gb/s"), 12.5e9);
  EXPECT_EQ(read_bytes_per_second("8.05GB/s"), 8.05e9);
  for (const char* wrong : {"4", "KiB", "-4KiB", "4KIB", "3b", "4ns", "1e999B", "4 KiB 2"}) {
    EXPECT_FALSE(read_bytes(wrong)) << wrong;
  }
}

TEST(SstParameters, AFewDescribeARunThatMeetsTheClosedForm) {
  const Model model(spec_of({{"network.topology", "star"},
                             {"network.hosts", "4"},
                             {"network.latency", "1us"},
                             {"allreduce.scheme", "plain"},
                             {"allreduce.size", "8KiB"}}));
  const Report hosts = run_on_bare_loop(model).back();
  EXPECT_EQ(hosts.results.verdict.elements, 2048U);
  // The defaults: 200 ns for the call, 100 ns in the switch, and 4160 B at 80 ps each.
  EXPECT_EQ(hosts.results.finish.time, 200'000 + 2 * 1'000'000 + 100'000 + 3 * 4160 * 80);
}

TEST(SstParameters, StepsRunOnceInTheirOrder) {
  const Model model(spec_of({{"workload.step.0.kind", "compute"},
                             {"workload.step.0.time", "5us"},
                             {"workload.step.1.kind", "all-to-all"},
                             {"workload.step.1.size", "1KiB"},
                             {"workload.step.1.group", "pairs"},
                             {"workload.group.0.name", "pairs"},
                             {"workload.group.0.ranks", "[[0, 1], [2, 3]]"},
                             {"network.hosts", "4"}}));
  ASSERT_EQ(model.workload().steps.size(), 2U);
  EXPECT_EQ(model.workload().steps[1].scheme, "sealed");
  EXPECT_GT(run_on_bare_loop(model).back().results.finish.time, 5'000'000);
}

TEST(SstParameters, AKernelTakesWhatItLacksFromItsScheme) {
  const Spec spec = spec_of(
      {{"host.rates.masked.int8.sum.encrypt", "1GB/s"}, {"host.rates.masked.decrypt", "2GB/s"}});
  EXPECT_EQ(spec.rate("host.rates.masked.int8.sum.encrypt"), 1e9);
  EXPECT_EQ(spec.rate("host.rates.masked.int8.sum.decrypt"), 2e9);
}

TEST(SstParameters, WrongOnesAreNamed) {
  EXPECT_EQ(refusal({{"network.bandwith", "1Gb/s"}}),
            "network.bandwith: unknown parameter; the nearest known one is network.bandwidth");
  EXPECT_EQ(refusal({{"scheme", "hfp"}}),
            "scheme: unknown parameter; the nearest known one is allreduce.scheme");
  EXPECT_EQ(refusal({{"network.latency", "300"}}),
            "network.latency: expected a time such as \"300ns\", not \"300\"");
  for (const auto& [name, value] : ParameterValues{{"network.hosts", "4.5"},
                                                   {"network.bandwidth", "ideal"},
                                                   {"network.packet", "100Gb/s"},
                                                   {"allreduce.verify", "perhaps"},
                                                   {"allreduce.dtype", "float7"},
                                                   {"workload.order", "[0,"},
                                                   {"host.rates.hfp.float7.sum.encrypt", "1B/s"}}) {
    EXPECT_TRUE(refusal({{name, value}}).starts_with(name + ":")) << name;
  }
  EXPECT_EQ(refusal({{"workload.step.1.kind", "wait"}}),
            "workload.step.0.kind: this parameter is required");
}

}  // namespace
}  // namespace hear::sim::sst
