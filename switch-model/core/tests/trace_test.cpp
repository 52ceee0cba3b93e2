// Recorded programs, as the spec holds them.
#include <gtest/gtest.h>

#include "runs.hpp"

namespace hear::sim::testing {
namespace {

constexpr Time kMicrosecond = 1'000'000;

// Both ranks run one program: they exchange 4 KiB, beside computations of 1 and 2 us.
std::string exchange(const std::string& from = "", const std::string& to = "") {
  std::string trace = R"({
      "type": [
        {"name": "work", "kind": "compute", "dtype": "uint8", "op": "bxor", "scheme": null},
        {"name": "out", "kind": "send", "dtype": "uint8", "op": "bxor", "scheme": null},
        {"name": "in", "kind": "receive", "dtype": "uint8", "op": "bxor", "scheme": null}],
      "calls": "0 0 0 1 4096 0 2 4096 0",
      "communicator": ["0 1"],
      "program": [{"call": "1 2 0 0", "channel": "0 0 1 1", "value": "7 7 1000000 2000000",
                   "blocks": "0 0 0 0", "waits": "0 0 1 0", "after": "1"}],
      "rank": ["0 0 0 1", "0 0 1 0"]})";
  return trace.replace(trace.find(from), from.size(), to);
}

Values on_two_hosts(const std::string& trace) {
  return {{"network.topology", "star"},
          {"network.hosts", "2"},
          {"workload.seal", "false"},
          {"workload.trace", trace}};
}

TEST(Traces, ShareAProcessorInTheOrderOfBecomingReady) {
  ASSERT_LT(message_time(4096), 2 * kMicrosecond);
  EXPECT_EQ(run_with(on_two_hosts(exchange())).time, 3 * kMicrosecond);
  const Outcome apart = run_with(on_two_hosts(exchange("0 0 1 1", "0 0 1 2")));
  EXPECT_EQ(apart.time, message_time(4096) + kMicrosecond);
}

TEST(Traces, RepeatInEveryJob) {
  const Outcome outcome =
      run_with(on_two_hosts(exchange()),
               Values{{"network.hosts", "6"}, {"jobs.count", "3"}, {"workload.repeat", "2"}});
  EXPECT_TRUE(outcome.right());
  EXPECT_EQ(outcome.time, 6 * kMicrosecond);
  EXPECT_EQ(outcome.wire_bytes, 6 * 2 * 2 * (4096 + 4 * 64));
}

TEST(Traces, ThatWereEditedOutOfShapeAreRefused) {
  const std::vector<std::array<std::string, 3>> edits{
      {"1 2 0 0", "1 2 0 9", "program.0"},
      {"1 2 0 0", "1 2 0", "program.0"},
      {"1 2 0 0", "1 2 x 0", "program.0.call"},
      {R"("after": "1")", R"("after": "2")", "program.0"},
      {"0 0 1 1", "3 0 1 1", "rank.0"},
      {R"("0 0 1 0"])", R"("0 0 1 2"])", "rank.1"},
      {R"(["0 1"])", R"(["0 2"])", "communicator.0"},
      {"7 7", "7 8", "rank 0 waits in its operation 2 (in from rank 1 with tag 8)"}};
  for (const auto& [from, to, named] : edits) {
    const std::string refusal = refusal_of(on_two_hosts(exchange(from, to)));
    EXPECT_NE(refusal.find(named), std::string::npos) << to << ": " << refusal;
  }
}

}  // namespace
}  // namespace hear::sim::testing
