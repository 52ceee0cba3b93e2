// A scenario's own steps.
#include <gtest/gtest.h>

#include "runs.hpp"

namespace hear::sim::testing {
namespace {

constexpr Time kMillisecond = 1'000'000'000;
constexpr const char* kCompute = R"({"kind": "compute", "time": 1000000000})";
constexpr const char* kAllreduce = R"({"kind": "allreduce", "elements": 5003})";
constexpr const char* kOverlapped = R"({"kind": "allreduce", "elements": 5003, "overlap": true})";
constexpr const char* kSend = R"({"kind": "send", "size": 4096, "offset": 1})";
constexpr const char* kWait = R"({"kind": "wait"})";

// On a star of four hosts. The steps are named s0, s1 and so on.
Values workload(const std::vector<std::string>& steps, const std::string& order = "[]") {
  std::string list;
  for (const std::string& step : steps) list += (list.empty() ? "" : ", ") + step;
  return {{"workload.step", "[" + list + "]"},
          {"workload.order", order},
          {"network.topology", "star"},
          {"network.hosts", "4"}};
}

TEST(Workloads, AddUpTheirSteps) {
  for (const char* algorithm : {"inc", "ring", "recursive-doubling", "rabenseifner", "hosts"}) {
    const Values way{{"allreduce.algorithm", algorithm}};
    const Outcome call =
        run_with(way, Values{{"network.topology", "star"}, {"network.hosts", "4"}});
    const Outcome steps =
        run_with(workload({kCompute, kAllreduce}), way, Values{{"workload.repeat", "3"}});
    EXPECT_TRUE(steps.right());
    EXPECT_EQ(steps.elements, 3 * 5003);
    EXPECT_EQ(steps.time, 3 * (kMillisecond + call.time)) << algorithm;
    EXPECT_EQ(steps.spent_on(Cause::compute), 3 * kMillisecond);
  }
}

TEST(Workloads, OverlapHidesCommunicationUntilAWait) {
  const Time call = run_with(workload({kAllreduce})).time;
  const std::vector<std::string> steps{kOverlapped, kCompute, kWait};
  EXPECT_EQ(run_with(workload(steps, "[1, 0, 1, 0]")).time, 2 * kMillisecond + call);
  EXPECT_EQ(run_with(workload(steps, "[1, 0, 2, 1, 0]")).time, 2 * kMillisecond + 2 * call);
  EXPECT_EQ(run_with(workload(steps, "[0, 0, 0]")).time, 3 * call);
}

// Two hosts of two ranks. `across` joins one rank of each, and `inside` those of one host.
Values two_dimensions() {
  return {
      {"network.hosts", "2"},
      {"host.ranks", "2"},
      {"host.local_bandwidth", "1e10"},
      {"allreduce.payload", "none"},
      {"workload.group", R"([{"name": "across", "stride": 2}, {"name": "also across", "stride": 2},
                                 {"name": "inside", "size": 2}])"}};
}

TEST(Workloads, AnOverlappedCallHoldsUpNoOtherCommunicator) {
  const std::string across =
      R"({"kind": "allreduce", "size": 4000000, "group": "across", "overlap": true})";
  for (const char* kind :
       {"allreduce", "all-gather", "reduce-scatter", "broadcast", "all-to-all"}) {
    const std::string inside =
        R"({"size": 1000000, "group": "inside", "kind": ")" + std::string(kind) + "\"}";
    const Time alone = run_with(workload({across}), two_dimensions()).time;
    EXPECT_LT(run_with(workload({inside}), two_dimensions()).time, alone);
    EXPECT_EQ(run_with(workload({across, inside, kWait}), two_dimensions()).time, alone) << kind;
  }
}

TEST(Workloads, CommunicatorsCompeteForLinksAndCores) {
  const std::string first =
      R"({"kind": "allreduce", "size": 4000000, "group": "across", "overlap": true})";
  const std::string second = R"({"kind": "allreduce", "size": 4000000, "group": "also across"})";
  const std::string inside = R"({"kind": "allreduce", "size": 4000000, "group": "inside"})";
  const auto slowdown = [&](const std::string& other, const Values& machine) {
    return run_with(workload({first, other, kWait}), two_dimensions(), machine).seconds() /
           run_with(workload({first}), two_dimensions(), machine).seconds();
  };
  EXPECT_NEAR(slowdown(second, {}), 2, 0.02);
  EXPECT_NEAR(slowdown(inside, {{"host.rates.hfp.encrypt", "1e8"}}), 2, 0.02);
  EXPECT_NEAR(slowdown(second, {{"switch.alu.hfp_add.rate", "1e8"}}), 2, 0.02);
}

TEST(Workloads, AMessagePassesAnOverlappedCollective) {
  const std::string late = R"({"kind": "allreduce", "size": 4000000, "overlap": true})";
  const Values plain{{"allreduce.payload", "none"}, {"switch.alu.hfp_add.rate", "1e9"}};
  const Time call = run_with(workload({late}), plain).time;
  EXPECT_NEAR(run_with(workload({late, kSend, kCompute, kWait}), plain).time, call, call * 0.001);
}

TEST(Workloads, APipelineFillsAndDrains) {
  const Outcome outcome = run_with(
      workload({R"({"kind": "receive", "source": "s2"})", kCompute, kSend}, "[0, 1, 2, 0, 1, 2]"));
  EXPECT_TRUE(outcome.right());
  EXPECT_EQ(outcome.time, (2 + 3) * kMillisecond + 3 * message_time(4096) + 4 * kPacketPs);
  EXPECT_EQ(run_with(workload({kSend}), Values{{"workload.seal", "true"}}).time,
            message_time(4096 + 24));
}

TEST(Workloads, GroupsOfAnySizesReduceApartUnderLoss) {
  const Values groups{{"workload.group", R"([{"name": "rows", "ranks": [[0, 1, 2], [3, 4, 5]]},
                                            {"name": "uneven", "ranks": [[0, 3, 5], [4, 1]]}])"},
                      {"network.topology", "fat-tree"},
                      {"network.hosts", "6"},
                      {"fault.loss", "0.02"}};
  const Values steps = workload(
      {R"({"kind": "allreduce", "elements": 5003, "group": "rows"})",
       R"({"kind": "allreduce", "elements": 5003, "group": "uneven", "dtype": "int32", "scheme": "masked"})",
       kSend, kAllreduce},
      "[0, 1, 2, 3, 0, 0, 1]");
  for (const Values& hosts :
       {Values{}, {{"network.hosts", "3"}, {"host.ranks", "2"}, {"allreduce.local", "true"}}}) {
    const Outcome outcome = run_with(steps, groups, hosts);
    EXPECT_TRUE(outcome.right());
    EXPECT_EQ(outcome.elements, (3 * 2 + 2 * 2 + 1) * 5003);
  }
}

TEST(Workloads, ComputeForDays) {
  constexpr Time kDay = 86'400'000 * kMillisecond;
  const auto computing = [](Time time) {
    return workload({R"({"kind": "compute", "time": )" + std::to_string(time) + "}", kAllreduce});
  };
  EXPECT_EQ(run_with(computing(12 * kDay)).time, 12 * kDay + run_with(workload({kAllreduce})).time);
  EXPECT_NE(refusal_of(computing(14 * kDay)).find("\"s0\": its time is over 13 days"),
            std::string::npos);
}

TEST(Workloads, AreRefusedByTheNameOfTheInconsistentStep) {
  const std::string receive = R"({"kind": "receive", "source": "s1"})";
  const std::string round_send = R"({"kind": "send", "size": 4096, "offset": 1, "wrap": true})";
  const auto grouped = [](const std::string& ranks) {
    Values values = workload({kCompute, R"({"kind": "allreduce", "size": 8, "group": "g"})"});
    values["workload.group"] = R"([{"name": "g", "ranks": )" + ranks + "}]";
    return values;
  };
  const std::pair<Values, const char*> cases[] = {
      {grouped("[[0, 1], [1, 2]]"), "\"s1\": its groups name rank 1 twice"},
      {grouped("[[0, 4]]"), "\"s1\": a group names rank 4"},
      {workload({receive, kSend}, "[0, 1, 0]"), "\"s0\": it runs 2 times"},
      {workload({receive, round_send}), "\"s0\": it can never finish"},
      {workload({receive, kSend, kAllreduce}, "[0, 2, 1]"), "\"s0\": it can never finish"},
      {workload({R"({"kind": "reduce", "size": 8, "root": 4})"}), "\"s0\": its root is member 4"},
      {workload({R"({"kind": "send", "size": 8, "offset": 4})"}), "\"s0\": an offset of 4"}};
  for (const auto& [values, expected] : cases) {
    EXPECT_NE(refusal_of(values).find(expected), std::string::npos) << refusal_of(values);
  }
  EXPECT_EQ(refusal_of(workload({receive, round_send, kAllreduce}, "[1, 2, 0]")), "");
}

}  // namespace
}  // namespace hear::sim::testing
