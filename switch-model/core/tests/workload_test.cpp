#include <gtest/gtest.h>

#include "runs.hpp"

namespace hear::sim::testing {
namespace {

constexpr Time kMillisecond = 1'000'000'000;

Values workload(const std::vector<Values>& steps, const std::string& program) {
  Values values{
      {"workload.program", program}, {"network.topology", "star"}, {"network.hosts", "4"}};
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const std::string prefix = "step." + std::to_string(index) + ".";
    values[prefix + "name"] = "s" + std::to_string(index);
    for (const auto& [key, value] : steps[index]) values[prefix + key] = value;
  }
  return values;
}

Values compute_step() {
  return {{"kind", "compute"}, {"time_ps", std::to_string(kMillisecond)}};
}

Values allreduce_step() {
  return {{"kind", "allreduce"}, {"count", "5003"}};
}

Values send_step() {
  return {{"kind", "send"}, {"count", "4096"}, {"offset", "1"}};
}

Values with(Values values, const Values& more) {
  for (const auto& [key, value] : more) values[key] = value;
  return values;
}

std::string refusal(const Values& values) {
  try {
    const Model model(spec_with(values));
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Workloads, AddUpTheirSteps) {
  for (const std::string_view algorithm : kAlgorithmNames) {
    const Values way{{"allreduce.algorithm", std::string(algorithm)}};
    const Outcome call =
        run_with(way, Values{{"network.topology", "star"}, {"network.hosts", "4"}});
    const Outcome steps =
        run_with(workload({allreduce_step(), compute_step()}, "1 0 1 0 1 0"), way);
    EXPECT_TRUE(steps.right());
    EXPECT_EQ(steps.elements, 3 * 5003);
    EXPECT_EQ(steps.time, 3 * (kMillisecond + call.time)) << algorithm;
    EXPECT_EQ(std::get<std::uint64_t>(steps.last_host.at("compute_ps")), 3 * kMillisecond);
  }
}

TEST(Workloads, OverlapHidesCommunicationUntilAWait) {
  const Time call = run_with(workload({allreduce_step()}, "0")).time;
  const std::vector steps{with(allreduce_step(), {{"overlap", "1"}}), compute_step(),
                          Values{{"kind", "wait"}}};
  EXPECT_EQ(run_with(workload(steps, "1 0 1 0")).time, 2 * kMillisecond + call);
  EXPECT_EQ(run_with(workload(steps, "1 0 2 1 0")).time, 2 * kMillisecond + 2 * call);
  EXPECT_EQ(run_with(workload(steps, "0 0 0")).time, 3 * call);
}

TEST(Workloads, OtherCollectivesMeetTheirClosedForms) {
  const auto time = [](const char* kind, const char* bytes) {
    return run_with(workload({{{"kind", kind}, {"count", bytes}}}, "0")).time;
  };
  EXPECT_EQ(time("all-gather", "4096"), 3 * message_time(4096));
  EXPECT_EQ(time("reduce-scatter", "4096"), 3 * message_time(4096));
  EXPECT_EQ(time("all-to-all", "16384"), 3 * message_time(4096));
  EXPECT_EQ(time("all-to-all", "0"), 3 * (2 * kLinkPs + kSwitchPs + 2 * kBytePs * 64));
  EXPECT_EQ(run_with(workload({send_step()}, "0"), Values{{"workload.seal", "1"}}).time,
            message_time(4096 + 24));
}

TEST(Workloads, APipelineFillsAndDrains) {
  const Outcome outcome = run_with(workload(
      {{{"kind", "receive"}, {"source", "2"}}, compute_step(), send_step()}, "0 1 2 0 1 2"));
  EXPECT_TRUE(outcome.right());
  EXPECT_EQ(outcome.time, (2 + 3) * kMillisecond + 3 * message_time(4096) + 4 * kPacketPs);
}

TEST(Workloads, GroupsReduceApartUnderLoss) {
  const Values groups{{"groups.rows", "0 1 2;3 4 5"},
                      {"groups.columns", "0 3;4 1"},
                      {"network.topology", "fat-tree"},
                      {"network.hosts", "6"},
                      {"fault.loss", "0.02"}};
  const Values steps = workload(
      {with(allreduce_step(), {{"groups", "rows"}}),
       with(allreduce_step(), {{"groups", "columns"}, {"dtype", "int32"}, {"scheme", "masked"}}),
       send_step(), allreduce_step()},
      "0 1 2 3 0 0 1");
  for (const Values& hosts :
       {Values{}, {{"network.hosts", "3"}, {"host.ranks", "2"}, {"allreduce.local", "1"}}}) {
    const Outcome outcome = run_with(steps, groups, hosts);
    EXPECT_TRUE(outcome.right());
    EXPECT_EQ(outcome.elements, (3 * 2 + 2 * 2 + 1) * 5003);
  }
}

TEST(Workloads, AreRefusedByTheNameOfTheInconsistentStep) {
  const Values receive{{"kind", "receive"}, {"source", "1"}};
  const auto grouped = [](const char* groups) {
    return with(workload({compute_step(), with(allreduce_step(), {{"groups", "g"}})}, "0 1"),
                {{"groups.g", groups}});
  };
  const std::pair<Values, const char*> cases[] = {
      {grouped("0 1;1 2"), "\"s1\": its groups name rank 1 twice"},
      {grouped("0 1 2;3"), "\"s1\": its groups do not match"},
      {grouped("0 4"), "\"s1\": a group names rank 4"},
      {workload({receive, send_step()}, "0 1 0"), "\"s0\": it runs 2 times"},
      {workload({receive, with(send_step(), {{"wrap", "1"}})}, "0 1"),
       "\"s0\": it can never finish"},
      {workload({receive, send_step(), allreduce_step()}, "0 2 1"), "\"s0\": it can never finish"},
      {workload({with(send_step(), {{"offset", "4"}})}, "0"), "\"s0\": an offset of 4"}};
  for (const auto& [values, expected] : cases) {
    EXPECT_NE(refusal(values).find(expected), std::string::npos) << refusal(values);
  }
  EXPECT_EQ(
      refusal(workload({receive, with(send_step(), {{"wrap", "1"}}), allreduce_step()}, "1 2 0")),
      "");
}

}  // namespace
}  // namespace hear::sim::testing
