#include "collective/allgather_schedule.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <map>
#include <random>
#include <set>
#include <stdexcept>
#include <string>
#include <tuple>

namespace hear::shim::gather {
namespace {

// Rounds and blocks of communication, encryption and decryption, as in the paper's Table II.
using Counts = std::array<int, 6>;

void require(bool holds, const char* fault) {
  if (!holds) throw std::logic_error(fault);
}

// Runs all ranks' schedules without MPI. A send waits for its receive, as a long one does in MPI.
// What a rank puts in the window reaches the node's other ranks only at a barrier.
class DryRun {
 public:
  DryRun(Algorithm algorithm, const Placement& placement)
      : placement_(placement), ranks_(placement.order.size()) {
    for (int rank = 0; rank < size(); ++rank) {
      ranks_[rank].schedule = schedule_for(algorithm, placement, rank);
      if (!uses_window(algorithm)) ranks_[rank].blocks.insert(rank);
    }
    for (bool moved = true; moved;) {
      moved = false;
      for (int rank = 0; rank < size(); ++rank) moved |= advance(rank);
    }
    for (const Rank& rank : ranks_) {
      require(rank.step() == nullptr, "deadlock");
      require(std::ssize(rank.blocks) == size(), "a block is missing");
    }
  }

  // Each is the largest over the ranks.
  Counts counts() const {
    Counts most{};
    for (const Rank& rank : ranks_) {
      for (std::size_t i = 0; i < most.size(); ++i) most[i] = std::max(most[i], rank.counts[i]);
    }
    return most;
  }

 private:
  struct Rank {
    const Step* step() const {
      return next < schedule.steps.size() ? &schedule.steps[next] : nullptr;
    }

    Schedule schedule;
    std::size_t next = 0;
    bool sent = false;
    bool received = false;
    std::set<int> blocks;
    std::set<int> payloads;
    Counts counts{};
  };

  int size() const { return static_cast<int>(ranks_.size()); }

  static int blocks_in(const Rank& rank, Run run) {
    std::size_t blocks = 0;
    for (int i = run.first; i < run.end; ++i) blocks += rank.schedule.payloads.at(i).owners.size();
    return static_cast<int>(blocks);
  }

  bool advance(int self) {
    Rank& rank = ranks_[self];
    const Step* step = rank.step();
    if (step == nullptr) return false;
    switch (step->action) {
      case Action::pack: pack(self, step->out); break;
      case Action::unpack: unpack(rank, step->in); break;
      case Action::publish: rank.blocks.insert(self); break;
      case Action::collect: require(std::ssize(rank.blocks) == size(), "collected early"); break;
      case Action::barrier: return node_barrier(placement_.nodes[placement_.node_of[self]]);
      case Action::exchange:
        if (step->to != kNobody && !rank.sent) return deliver(self, step->to);
        if (step->from != kNobody && !rank.received) return false;
        rank.sent = rank.received = false;
        ++rank.counts[0];
        rank.counts[1] += std::max(blocks_in(rank, step->out), blocks_in(rank, step->in));
    }
    ++rank.next;
    return true;
  }

  void pack(int self, Run run) {
    Rank& rank = ranks_[self];
    for (int i = run.first; i < run.end; ++i) {
      const Payload& payload = rank.schedule.payloads.at(i);
      for (const int owner : payload.owners) require(rank.blocks.contains(owner), "packed early");
      rank.payloads.insert(i);
      if (payload.sealer == kNobody) continue;
      require(payload.sealer == self, "sealed in another's name");
      const std::tuple envelope{self, payload.owners.at(0), payload.owners.size()};
      require(envelopes_.emplace(envelope, payload).first->second == payload,
              "different payloads share an envelope");
      ++rank.counts[2];
      rank.counts[3] += blocks_in(rank, {i, i + 1});
    }
  }

  static void unpack(Rank& rank, Run run) {
    for (int i = run.first; i < run.end; ++i) {
      const Payload& payload = rank.schedule.payloads.at(i);
      require(rank.payloads.contains(i), "unpacked early");
      for (const int owner : payload.owners)
        require(rank.blocks.insert(owner).second || payload.sealer == kNobody, "opened twice");
      if (payload.sealer == kNobody) continue;
      ++rank.counts[4];
      rank.counts[5] += blocks_in(rank, {i, i + 1});
    }
  }

  bool deliver(int from, int to) {
    Rank& sender = ranks_[from];
    Rank& receiver = ranks_.at(to);
    if (receiver.step() == nullptr || receiver.step()->from != from || receiver.received)
      return false;
    const Run out = sender.step()->out;
    const Run in = receiver.step()->in;
    require(out.end - out.first == in.end - in.first, "the lengths differ");
    for (int i = 0; i < out.end - out.first; ++i) {
      const Payload& payload = sender.schedule.payloads.at(out.first + i);
      require(sender.payloads.contains(out.first + i), "sent early");
      require(payload == receiver.schedule.payloads.at(in.first + i),
              "another payload was expected");
      require(payload.sealer != kNobody || placement_.node_of[from] == placement_.node_of[to],
              "plaintext left its node");
      require(receiver.payloads.insert(in.first + i).second, "a payload was overwritten");
    }
    return sender.sent = receiver.received = true;
  }

  bool node_barrier(const std::vector<int>& node) {
    Rank all;
    for (const int neighbour : node) {
      const Rank& rank = ranks_[neighbour];
      if (rank.step() == nullptr || rank.step()->action != Action::barrier) return false;
      require(rank.schedule.payloads == ranks_[node[0]].schedule.payloads, "the windows differ");
      all.blocks.insert(rank.blocks.begin(), rank.blocks.end());
      all.payloads.insert(rank.payloads.begin(), rank.payloads.end());
    }
    for (const int neighbour : node) {
      ranks_[neighbour].blocks = all.blocks;
      ranks_[neighbour].payloads = all.payloads;
      ++ranks_[neighbour].next;
    }
    return true;
  }

  const Placement& placement_;
  std::vector<Rank> ranks_;
  std::map<std::tuple<int, int, std::size_t>, Payload> envelopes_;
};

void dry_run_all(const std::vector<int>& labels) {
  const Placement placement(labels);
  for (std::size_t i = 0; i < kAlgorithmNames.size(); ++i) {
    ASSERT_NO_THROW(DryRun(static_cast<Algorithm>(i), placement))
        << kAlgorithmNames[i] << " on " << testing::PrintToString(labels);
  }
}

// Returns the number of ways to place the remaining ranks.
int dry_run_partitions(std::vector<int> labels, int nodes, int remaining) {
  if (remaining == 0) {
    dry_run_all(labels);
    return 1;
  }
  int ways = 0;
  labels.push_back(0);
  for (; labels.back() <= nodes; ++labels.back())
    ways += dry_run_partitions(labels, std::max(nodes, labels.back() + 1), remaining - 1);
  return ways;
}

Placement regular(int nodes, int per_node, bool cyclic = false) {
  std::vector<int> labels(static_cast<std::size_t>(nodes) * per_node);
  for (int rank = 0; rank < std::ssize(labels); ++rank)
    labels[rank] = cyclic ? rank % nodes : rank / per_node;
  return Placement(labels);
}

int lg(int number) {
  return static_cast<int>(std::bit_width(static_cast<unsigned>(number - 1)));
}

TEST(AllgatherSchedule, WorksForEveryMappingOfUpToSevenRanks) {
  constexpr int kBellNumbers[] = {1, 1, 2, 5, 15, 52, 203, 877};
  for (int ranks = 1; ranks <= 7; ++ranks)
    EXPECT_EQ(dry_run_partitions({}, 0, ranks), kBellNumbers[ranks]);
}

TEST(AllgatherSchedule, WorksForLargerRandomMappings) {
  std::mt19937 random(8);
  for (int trial = 0; trial < 60; ++trial) {
    std::vector<int> labels(8 + random() % 40);
    const auto nodes = 1 + random() % 14;
    for (int& label : labels) label = static_cast<int>(random() % nodes);
    dry_run_all(labels);
  }
}

// The paper's table gives lg N rounds of communication for O-RD2, and p - l rounds of decryption
// for O-RD. The values expected here are those of the paper's text.
TEST(AllgatherSchedule, CountsAreThoseOfTableTwo) {
  for (const int n : {2, 4, 8, 16}) {
    for (const int l : {2, 4, 8}) {
      const int p = n * l;
      const std::map<Algorithm, Counts> table{
          {Algorithm::naive, {lg(p), p - 1, 1, 1, p - 1, p - 1}},
          {Algorithm::o_ring, {p - 1, p - 1, p - 1, p - 1, p - 1, p - 1}},
          {Algorithm::o_rd, {lg(p), p - 1, 1, l, n - 1, p - l}},
          {Algorithm::o_rd2, {lg(p), p - 1, lg(n), p - l, lg(n), p - l}},
          {Algorithm::c_ring, {n + l - 2, p - 1, 1, 1, n - 1, n - 1}},
          {Algorithm::c_rd, {lg(p), p - 1, 1, 1, n - 1, n - 1}},
          {Algorithm::hs1, {lg(n), p - l, 1, l, (n + l - 1) / l, std::max(n, l)}},
          {Algorithm::hs2, {lg(n), p - l, 1, 1, n - 1, n - 1}}};
      for (const auto& [algorithm, expected] : table) {
        for (const bool cyclic : {false, true}) {
          EXPECT_EQ(DryRun(algorithm, regular(n, l, cyclic)).counts(), expected)
              << kAlgorithmNames[static_cast<int>(algorithm)] << ", N = " << n << ", l = " << l;
        }
      }
    }
  }
}

TEST(AllgatherSchedule, OtherSizesRoundTheLogarithmsUp) {
  EXPECT_EQ(DryRun(Algorithm::c_rd, regular(7, 13)).counts(), (Counts{3 + 4, 90, 1, 1, 6, 6}));
  EXPECT_EQ(DryRun(Algorithm::hs1, regular(7, 13)).counts(), (Counts{3, 78, 1, 13, 1, 13}));
}

TEST(AllgatherSchedule, ALoneRankPassesCiphertextOn) {
  EXPECT_EQ(DryRun(Algorithm::o_ring, Placement::apart(6)).counts(), (Counts{5, 5, 1, 1, 5, 5}));
}

TEST(AllgatherSchedule, AutoPicksThePapersWinners) {
  const auto best = [](const Placement& placement, std::size_t bytes) {
    return kAlgorithmNames[static_cast<int>(fastest(placement, bytes, true))];
  };
  EXPECT_EQ(best(regular(8, 16), 64), "o-rd");
  EXPECT_EQ(best(regular(8, 16), 4 << 10), "c-rd");
  EXPECT_EQ(best(regular(8, 16), 8 << 10), "c-ring");
  EXPECT_EQ(best(regular(8, 16), 2 << 20), "hs2");
  EXPECT_EQ(best(regular(8, 16, true), 32 << 10), "hs2");
  EXPECT_EQ(best(regular(8, 16, true), 2 << 20), "c-ring");
  EXPECT_EQ(best(regular(7, 13), 32), "hs1");
  EXPECT_EQ(best(regular(16, 64), 64), "hs1");
  EXPECT_EQ(best(regular(16, 64), 2 << 10), "hs2");
}

TEST(AllgatherSchedule, AutoCanDoWithoutAWindow) {
  for (std::size_t bytes = 1; bytes < 1 << 24; bytes *= 2) {
    EXPECT_FALSE(uses_window(fastest(regular(7, 64), bytes, false)));
    EXPECT_FALSE(uses_window(fastest(Placement::apart(16), bytes, true)));
  }
}

}  // namespace
}  // namespace hear::shim::gather
