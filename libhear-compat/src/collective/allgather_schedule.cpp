#include "collective/allgather_schedule.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

namespace hear::shim::gather {
namespace {

using Ranks = std::vector<int>;

int size_of(const auto& list) {
  return static_cast<int>(list.size());
}

int index_in(const Ranks& ranks, int rank) {
  return static_cast<int>(std::ranges::find(ranks, rank) - ranks.begin());
}

void append(Ranks& ranks, const Ranks& more) {
  ranks.insert(ranks.end(), more.begin(), more.end());
}

// One exchange: a member sends `count` of the shares that it holds, starting with number `first`,
// and receives as many.
struct Hop {
  int to;
  int from;
  int first;
  int count;
};

// A plain all-gather among the members 0 to size - 1. Doubling is Bruck's where the size is no
// power of two, which takes ceil(lg size) rounds and sends nothing twice.
struct Pattern {
  enum Kind { ring, doubling } kind;
  int size;

  // The member whose share is the `nth` that `member` comes to hold. Share 0 is its own.
  int held(int member, int nth) const {
    if (kind == ring) return (member - nth + size) % size;
    return in_pairs() ? member ^ nth : (member + nth) % size;
  }

  std::vector<Hop> hops(int member) const {
    std::vector<Hop> all;
    for (int have = 1; have < size; have += all.back().count) {
      if (kind == ring) {
        all.push_back({(member + 1) % size, held(member, 1), have - 1, 1});
      } else {
        const int to = in_pairs() ? member ^ have : (member - have + size) % size;
        all.push_back({to, held(member, have), 0, std::min(have, size - have)});
      }
    }
    return all;
  }

  bool in_pairs() const { return std::has_single_bit(static_cast<unsigned>(size)); }
};

// Channel i consists of local rank i of every node. There are as many channels as the smallest node
// has ranks. A larger node's further ranks are spares: local rank j is served by channel j modulo
// the number of channels.
class Planner {
 public:
  Planner(const Placement& placement, int rank)
      : placement_(placement),
        rank_(rank),
        node_(placement.node_of[rank]),
        nodes_(size_of(placement.nodes)),
        node_ranks_(placement.nodes[node_]),
        local_rank_(index_in(node_ranks_, rank)),
        channels_(placement.fewest) {}

  Schedule plan(Algorithm algorithm) && {
    switch (algorithm) {
      case Algorithm::naive: naive(); break;
      case Algorithm::o_ring: opportunistic_ring(); break;
      case Algorithm::o_rd: opportunistic_doubling(false); break;
      case Algorithm::o_rd2: opportunistic_doubling(true); break;
      case Algorithm::c_ring: concurrent(Pattern::ring); break;
      case Algorithm::c_rd: concurrent(Pattern::doubling); break;
      case Algorithm::hs1: hierarchical(true); break;
      case Algorithm::hs2: hierarchical(false); break;
    }
    return std::move(schedule_);
  }

 private:
  Run add(Payload payload) {
    schedule_.payloads.push_back(std::move(payload));
    return {size_of(schedule_.payloads) - 1, size_of(schedule_.payloads)};
  }
  Run pack(Run payloads) {
    schedule_.steps.push_back({.action = Action::pack, .out = payloads});
    return payloads;
  }
  void unpack(Run payloads) {
    schedule_.steps.push_back({.action = Action::unpack, .in = payloads});
  }
  void exchange(int to, Run out, int from, Run in) {
    schedule_.steps.push_back({Action::exchange, out, in, to, from});
  }
  void send(int to, Run out) { exchange(to, out, kNobody, {}); }
  void receive(int from, Run in) {
    exchange(kNobody, {}, from, in);
    unpack(in);
  }

  Ranks channel_ranks(int index) const {
    Ranks ranks;
    for (const Ranks& node : placement_.nodes) ranks.push_back(node[index]);
    return ranks;
  }

  // The ranks of a node that a channel serves.
  Ranks served(int node, int index) const {
    Ranks ranks;
    const Ranks& all = placement_.nodes[node];
    for (int local_rank = index; local_rank < size_of(all); local_rank += channels_)
      ranks.push_back(all[local_rank]);
    return ranks;
  }

  // Every member packs one payload, which the others pass on unchanged and also unpack.
  void allgather_among(Pattern::Kind kind, const Ranks& members,
                       const std::function<Payload(int)>& share) {
    const Pattern pattern{kind, size_of(members)};
    if (pattern.size == 1) return;
    const int self = index_in(members, rank_);
    const int base = pack(add(share(self))).first;
    for (int nth = 1; nth < pattern.size; ++nth) add(share(pattern.held(self, nth)));
    int next = base + 1;
    for (const Hop& hop : pattern.hops(self)) {
      exchange(members[hop.to], {base + hop.first, base + hop.first + hop.count}, members[hop.from],
               {next, next + hop.count});
      next += hop.count;
    }
    unpack({base + 1, next});
  }

  void naive() {
    const Ranks& all = placement_.order;
    allgather_among(Pattern::doubling, all, [&](int i) { return Payload{all[i], {all[i]}}; });
  }

  // The ring visits the nodes one after another. A node's last rank seals what leaves, except that
  // a rank alone on its node passes on the ciphertext that it got.
  void opportunistic_ring() {
    const Ranks& all = placement_.order;
    const Pattern pattern{Pattern::ring, size_of(all)};
    const int self = index_in(all, rank_);
    const auto behind = [&](int steps) { return all[pattern.held(self, steps)]; };
    const auto is_away = [&](int rank) { return placement_.node_of[rank] != node_; };
    // How many steps behind this rank the nearest rank that shares a node is.
    int sealer_steps_behind = 1;
    while (sealer_steps_behind < pattern.size &&
           placement_.nodes[placement_.node_of[behind(sealer_steps_behind)]].size() == 1) {
      ++sealer_steps_behind;
    }
    Run in;
    for (const Hop& hop : pattern.hops(self)) {
      const int to = all[hop.to];
      const int from = all[hop.from];
      const bool forwards_unchanged = hop.first > 0 && is_away(to) == is_away(from);
      const Run out =
          forwards_unchanged ? in : pack(add({is_away(to) ? rank_ : kNobody, {behind(hop.first)}}));
      const int sealer = behind(std::min(hop.first + 1, sealer_steps_behind));
      in = add({is_away(from) ? sealer : kNobody, {behind(hop.first + 1)}});
      exchange(to, out, from, in);
      unpack(in);
    }
  }

  void opportunistic_doubling(bool merging) {
    allgather_among(Pattern::doubling, node_ranks_,
                    [&](int i) { return Payload{kNobody, {node_ranks_[i]}}; });
    if (nodes_ == 1) return;
    if (local_rank_ < channels_) {
      const Ranks members = channel_ranks(local_rank_);
      if (merging) {
        double_and_merge(members);
      } else {
        allgather_among(Pattern::doubling, members,
                        [&](int node) { return Payload{members[node], placement_.nodes[node]}; });
      }
    }
    pass_to_spares();
  }

  // All that goes to a peer in one round is sealed anew as one payload.
  void double_and_merge(const Ranks& members) {
    const Pattern pattern{Pattern::doubling, nodes_};
    const auto merged = [&](int node, int count) {
      Payload payload{members[node], {}};
      for (int nth = 0; nth < count; ++nth)
        append(payload.owners, placement_.nodes[pattern.held(node, nth)]);
      return payload;
    };
    for (const Hop& hop : pattern.hops(node_)) {
      const Run out = pack(add(merged(node_, hop.count)));
      const Run in = add(merged(hop.from, hop.count));
      exchange(members[hop.to], out, members[hop.from], in);
      unpack(in);
    }
  }

  // The ranks that have the other nodes' blocks double in number each round.
  void pass_to_spares() {
    if (local_rank_ < channels_ && local_rank_ + channels_ >= size_of(node_ranks_)) return;
    Payload foreign{kNobody, placement_.order};
    std::erase_if(foreign.owners, [&](int rank) { return placement_.node_of[rank] == node_; });
    const Run payload = add(std::move(foreign));
    if (local_rank_ < channels_) pack(payload);
    for (int have = channels_; have < size_of(node_ranks_); have *= 2) {
      if (local_rank_ < have && local_rank_ + have < size_of(node_ranks_))
        send(node_ranks_[local_rank_ + have], payload);
      if (local_rank_ >= have && local_rank_ < 2 * have)
        receive(node_ranks_[local_rank_ - have], payload);
    }
  }

  void concurrent(Pattern::Kind kind) {
    if (local_rank_ >= channels_) {
      send(node_ranks_[local_rank_ % channels_], pack(add({kNobody, {rank_}})));
    } else {
      for (const int spare : served(node_, local_rank_)) {
        if (spare != rank_) receive(spare, add({kNobody, {spare}}));
      }
      const Ranks members = channel_ranks(local_rank_);
      allgather_among(kind, members,
                      [&](int node) { return Payload{members[node], served(node, local_rank_)}; });
    }
    allgather_among(kind, node_ranks_, [&](int local_rank) {
      Payload payload{kNobody, {}};
      for (int node = 0; local_rank < channels_ && node < nodes_; ++node)
        append(payload.owners, served(node, local_rank));
      return payload;
    });
  }

  void hierarchical(bool leader_seals) {
    schedule_.in_window = true;
    schedule_.steps.push_back({Action::publish});
    if (nodes_ > 1) exchange_through_leaders(leader_seals);
    schedule_.steps.push_back({Action::barrier});
    schedule_.steps.push_back({Action::collect});
  }

  void exchange_through_leaders(bool leader_seals) {
    const Pattern pattern{Pattern::doubling, nodes_};
    const Ranks leaders = channel_ranks(0);
    std::vector<int> starts{0};  // of the payloads of the nth node held
    for (int nth = 0; nth < nodes_; ++nth) {
      const Ranks& ranks = placement_.nodes[pattern.held(node_, nth)];
      if (leader_seals) {
        add({ranks.front(), ranks});
      } else {
        for (const int rank : ranks) add({rank, {rank}});
      }
      starts.push_back(size_of(schedule_.payloads));
    }
    if (!leader_seals) pack({local_rank_, local_rank_ + 1});
    schedule_.steps.push_back({Action::barrier});
    if (local_rank_ == 0) {
      if (leader_seals) pack({0, 1});
      int have = 1;
      for (const Hop& hop : pattern.hops(node_)) {
        exchange(leaders[hop.to], {0, starts[hop.count]}, leaders[hop.from],
                 {starts[have], starts[have + hop.count]});
        have += hop.count;
      }
    }
    schedule_.steps.push_back({Action::barrier});
    for (int i = starts[1] + local_rank_; i < starts.back(); i += size_of(node_ranks_))
      unpack({i, i + 1});
  }

  const Placement& placement_;
  int rank_;
  int node_;
  int nodes_;
  const Ranks& node_ranks_;  // the ranks of this node, including this one
  int local_rank_;           // this rank's index among them
  int channels_;
  Schedule schedule_;
};

}  // namespace

Placement::Placement(const std::vector<int>& labels) : fewest(size_of(labels)) {
  std::map<int, int> numbers;
  for (int rank = 0; rank < size_of(labels); ++rank) {
    const auto [entry, is_new] = numbers.try_emplace(labels[rank], size_of(nodes));
    if (is_new) nodes.emplace_back();
    nodes[entry->second].push_back(rank);
    node_of.push_back(entry->second);
  }
  for (const Ranks& node : nodes) {
    append(order, node);
    fewest = std::min(fewest, size_of(node));
    most = std::max(most, size_of(node));
  }
  by_block = std::ranges::is_sorted(order);
}

Placement Placement::apart(int ranks) {
  std::vector<int> labels(ranks);
  std::iota(labels.begin(), labels.end(), 0);
  return Placement(labels);
}

Schedule schedule_for(Algorithm algorithm, const Placement& placement, int rank) {
  return Planner(placement, rank).plan(algorithm);
}

// The limits follow the paper's Tables III to VI.
Algorithm fastest(const Placement& placement, std::size_t block_bytes, bool may_use_window) {
  constexpr std::size_t kKiB = 1024;
  constexpr int kCrowdedNode = 32;
  const std::size_t ranks = placement.order.size();
  if (placement.most == 1) {
    // Merging takes 2 lg p calls of the cipher in place of p, and twice the bytes.
    if (block_bytes < kKiB / 4 && ranks >= 8) return Algorithm::o_rd2;
    return block_bytes < 8 * kKiB ? Algorithm::naive : Algorithm::c_ring;
  }
  const bool crowded = placement.most >= kCrowdedNode;
  if (block_bytes < 2 * kKiB) {
    const bool regular = placement.fewest == placement.most && std::has_single_bit(ranks);
    return may_use_window && (crowded || !regular) ? Algorithm::hs1 : Algorithm::o_rd;
  }
  const bool ring_wins = !placement.by_block && block_bytes >= 64 * kKiB;
  if (may_use_window && !ring_wins && (crowded || block_bytes >= 16 * kKiB)) return Algorithm::hs2;
  return block_bytes < 8 * kKiB ? Algorithm::c_rd : Algorithm::c_ring;
}

}  // namespace hear::shim::gather
