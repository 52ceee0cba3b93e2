// Programs that differ from rank to rank: scripted ones, which the core does not know, and a
// transformer's.
#include <gtest/gtest.h>

#include <functional>
#include <numeric>

#include "runs.hpp"

namespace hear::sim::testing {
namespace {

constexpr Time kMicrosecond = 1'000'000;

// Asks a function for each rank's operations, as they are needed.
class Scripted final : public Workload {
 public:
  using Script = std::function<std::optional<Operation>(std::uint32_t rank, std::uint32_t index)>;

  std::unique_ptr<Program> program(std::uint32_t rank) const override {
    return std::make_unique<Reader>(script, rank);
  }

  Script script;

 private:
  struct Reader final : Program {
    Reader(const Script& own_script, std::uint32_t own_rank) : script(own_script), rank(own_rank) {}
    std::optional<Operation> next() override { return script(rank, index++); }
    std::pair<double, double> progress() const override { return {0, 0}; }

    const Script& script;
    std::uint32_t rank;
    std::uint32_t index = 0;
  };
};

std::shared_ptr<Scripted> from_lists(std::deque<WorkStep> steps,
                                     const std::vector<std::vector<Operation>>& programs) {
  auto workload = std::make_shared<Scripted>();
  workload->steps = std::move(steps);
  workload->communicators = {{0, 1}};
  workload->script = [programs](std::uint32_t rank, std::uint32_t index) {
    return index < programs[rank].size() ? std::optional(programs[rank][index]) : std::nullopt;
  };
  return workload;
}

Outcome run_on_star(const std::shared_ptr<Scripted>& workload, int hosts, const Values& more = {}) {
  return run(
      Model(Config(spec_with(
                {{"network.topology", "star"}, {"network.hosts", std::to_string(hosts)}}, more)),
            workload));
}

TEST(Programs, FollowTheirDependencies) {
  const auto compute = [](Time microseconds, std::vector<std::uint64_t> after) {
    return Operation{.step = 0,
                     .blocks = false,
                     .compute_ps = microseconds * kMicrosecond,
                     .after = std::move(after)};
  };
  // Two streams that part after the first operation, and join in the last.
  const auto workload = from_lists(
      {{Action::compute}},
      {{compute(1, {}), compute(10, {0}), compute(3, {0}), compute(4, {2}), compute(100, {1, 3})},
       {}});
  EXPECT_EQ(run_on_star(workload, 2).time, 111 * kMicrosecond);
}

TEST(Programs, MatchMessagesByTagAndNotByOrder) {
  const std::deque<WorkStep> steps{
      {Action::send, "short", 8}, {Action::send, "long", 4096}, {Action::compute}};
  const std::vector<Operation> sender{{.step = 1, .tag = 7, .destination = 1, .blocks = false},
                                      {.step = 0, .tag = 9, .destination = 1}};
  const std::vector<Operation> receiver{{.step = 0, .member = 1, .tag = 9, .source = 0},
                                        {.step = 2, .compute_ps = kMicrosecond},
                                        {.step = 1, .member = 1, .tag = 7, .source = 0}};
  const Outcome outcome = run_on_star(from_lists(steps, {sender, receiver}), 2);
  EXPECT_TRUE(outcome.right());
  // The short message leaves behind the long one's first packet, and the rest arrive meanwhile.
  EXPECT_EQ(outcome.time, message_time(1024) + (8 + 64) * kBytePs + kMicrosecond);
}

TEST(Programs, ThatStallSayWhoWaitsForWhat) {
  const std::deque<WorkStep> steps{{Action::allreduce, "sum", 4, Dtype::int32, Op::sum},
                                   {Action::receive, "halo", 8}};
  const Outcome outcome = run_on_star(
      from_lists(steps, {{{.step = 0}}, {{.step = 1, .member = 1, .tag = 5, .source = 0}}}), 2);
  EXPECT_FALSE(outcome.right());
  EXPECT_EQ(outcome.all.waiting,
            (std::vector<std::string>{
                "rank 0 waits in step \"sum\" for its allreduce, call 0 on communicator 0",
                "rank 1 waits in step \"halo\" for message 0 with tag 5 from rank 0"}));
}

// The length of the second call is the result of the first, so nobody could have planned it before.
TEST(Programs, PlanCallsOnTheirOwnBuffersWhileTheyRun) {
  for (const Values& machine :
       {Values{},
        {{"network.hosts", "2"}, {"host.ranks", "2"}, {"allreduce.hierarchy", "always"}}}) {
    struct Buffer {
      std::vector<std::int32_t> send;
      std::vector<std::int32_t> receive;
    };
    std::array<std::array<Buffer, 4>, 3> buffers;  // by call and rank
    auto workload = std::make_shared<Scripted>();
    workload->communicators = {{0, 1, 2, 3}};
    workload->steps = {{Action::allreduce,
                        "length",
                        1,
                        Dtype::int32,
                        Op::sum,
                        "masked",
                        Algorithm::inc,
                        0,
                        {0, 1}}};
    workload->script = [&, &steps = workload->steps](
                           std::uint32_t rank, std::uint32_t index) -> std::optional<Operation> {
      if (index == 3) return std::nullopt;
      Buffer& own = buffers[index][rank];
      const std::size_t length = index == 0 ? 1 : buffers[0][rank].receive[0];
      if (index == 0) own = {{static_cast<std::int32_t>(100 * rank + 1)}, {0}};
      if (index == 1)
        own = {std::vector<std::int32_t>(4 * length), std::vector<std::int32_t>(length)};
      if (index == 1) std::iota(own.send.begin(), own.send.end(), rank);
      if (index == 2) own = {buffers[1][rank].receive, std::vector<std::int32_t>(4 * length)};
      if (steps.size() == 1 && index == 1) {
        steps.push_back({Action::reduce_scatter, "scatter", length, Dtype::int32, Op::sum, "masked",
                         Algorithm::inc});
        steps.push_back({.action = Action::all_gather,
                         .name = "gather",
                         .count = 4 * length,
                         .scheme = "sealed"});
      }
      return Operation{.step = index,
                       .member = rank,
                       .buffers = {reinterpret_cast<const std::byte*>(own.send.data()),
                                   reinterpret_cast<std::byte*>(own.receive.data())}};
    };
    EXPECT_TRUE(run_on_star(workload, 4, machine).right());
    std::vector<std::int32_t> expected(std::size_t{4} * 604);
    for (std::size_t i = 0; i < expected.size(); ++i)
      expected[i] = static_cast<std::int32_t>(4 * i + 6);
    for (const Buffer& last : buffers[2]) EXPECT_EQ(last.receive, expected);
  }
}

// Four layers of width 64 on 32 tokens, at 10^12 FLOP/s, so that a FLOP takes a picosecond.
constexpr Time kLayerParameters = Time{12} * 64 * 64;
constexpr Time kLayerForwardPs = kLayerParameters * 2 * 32 + Time{4} * 32 * 32 * 64;

Outcome train(int hosts, const std::string& keys, const Values& more = {}) {
  return run_with({{"network.topology", "star"},
                   {"network.hosts", std::to_string(hosts)},
                   {"allreduce.scheme", "plain"},
                   {"workload.transformer", "{" + keys + "}"}},
                  more);
}

TEST(Transformer, ComputesThreeForwardPassesWorth) {
  EXPECT_EQ(train(1, R"("micro_batches": 5)").time, kLayerForwardPs * 5 * 3 * 4);
  EXPECT_EQ(train(1, R"("batch": 6, "micro_batch": 2)").time, kLayerForwardPs * 6 * 3 * 4);
}

TEST(Transformer, TensorParallelismWaitsForFourAllreducesInEachLayer) {
  const Time allreduce = 2 * kLinkPs + kSwitchPs + (8 + 1) * kPacketPs;
  const Outcome outcome = train(4, R"("tensor_parallel": 4)");
  EXPECT_TRUE(outcome.right());
  EXPECT_EQ(outcome.time, 4 * (3 * kLayerForwardPs / 4 + 4 * allreduce));
}

TEST(Transformer, APipelineHasItsBubble) {
  const Values quick{
      {"network.bandwidth", "1e15"}, {"network.latency", "0"}, {"switch.latency", "0"}};
  for (const int micro_batches : {1, 2, 7}) {
    const Outcome outcome = train(
        4, R"("pipeline_parallel": 4, "micro_batches": )" + std::to_string(micro_batches), quick);
    EXPECT_TRUE(outcome.right());
    EXPECT_NEAR(outcome.time, kLayerForwardPs * (micro_batches + 3) * 3, 1000);
  }
}

TEST(Transformer, OverlapHidesAllButTheLastLayersGradients) {
  const Values fast{{"network.bandwidth", "1e11"}};
  const Time call = run_with(fast, Values{{"network.topology", "star"},
                                          {"network.hosts", "3"},
                                          {"allreduce.scheme", "plain"},
                                          {"allreduce.count", std::to_string(kLayerParameters)}})
                        .time;
  EXPECT_EQ(train(3, "", fast).time, 12 * kLayerForwardPs + call);
  EXPECT_EQ(train(3, R"("overlap": false)", fast).time, 12 * kLayerForwardPs + 4 * call);
}

TEST(Transformer, ShardedStateIsGatheredTwiceAndScatteredOnce) {
  const Outcome outcome = train(4, R"("sharded": true, "micro_batches": 2)");
  EXPECT_TRUE(outcome.right());
  // An all-gather is checked in bytes.
  EXPECT_EQ(outcome.elements, kLayerParameters * 2 * 4 * (2 * 4 + 1));
  EXPECT_LT(outcome.time,
            train(4, R"("sharded": true, "micro_batches": 2, "overlap": false)").time);
  // In a pipeline, once each.
  EXPECT_EQ(train(4, R"("sharded": true, "micro_batches": 2, "pipeline_parallel": 2)").elements,
            kLayerParameters * 4 * (4 + 1));
}

}  // namespace
}  // namespace hear::sim::testing
