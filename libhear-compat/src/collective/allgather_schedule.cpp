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
        mates_(placement.nodes[node_]),
        seat_(index_in(mates_, rank)),
        lanes_(placement.fewest) {}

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
  Run add(Parcel parcel) {
    schedule_.parcels.push_back(std::move(parcel));
    return {size_of(schedule_.parcels) - 1, size_of(schedule_.parcels)};
  }
  Run wrap(Run parcels) {
    schedule_.steps.push_back({.action = Action::wrap, .out = parcels});
    return parcels;
  }
  void unwrap(Run parcels) { schedule_.steps.push_back({.action = Action::unwrap, .in = parcels}); }
  void exchange(int to, Run out, int from, Run in) {
    schedule_.steps.push_back({Action::exchange, out, in, to, from});
  }
  void send(int to, Run out) { exchange(to, out, kNobody, {}); }
  void receive(int from, Run in) {
    exchange(kNobody, {}, from, in);
    unwrap(in);
  }

  Ranks lane(int index) const {
    Ranks ranks;
    for (const Ranks& node : placement_.nodes) ranks.push_back(node[index]);
    return ranks;
  }

  // The ranks of a node that a lane serves.
  Ranks served(int node, int index) const {
    Ranks ranks;
    const Ranks& all = placement_.nodes[node];
    for (int seat = index; seat < size_of(all); seat += lanes_) ranks.push_back(all[seat]);
    return ranks;
  }

  // Every member wraps one parcel, which the others pass on as it is, and unwrap.
  void spread(Pattern::Kind kind, const Ranks& members, const std::function<Parcel(int)>& share) {
    const Pattern pattern{kind, size_of(members)};
    if (pattern.size == 1) return;
    const int self = index_in(members, rank_);
    const int base = wrap(add(share(self))).first;
    for (int nth = 1; nth < pattern.size; ++nth) add(share(pattern.held(self, nth)));
    int next = base + 1;
    for (const Hop& hop : pattern.hops(self)) {
      exchange(members[hop.to], {base + hop.first, base + hop.first + hop.count}, members[hop.from],
               {next, next + hop.count});
      next += hop.count;
    }
    unwrap({base + 1, next});
  }

  void naive() {
    const Ranks& all = placement_.order;
    spread(Pattern::doubling, all, [&](int i) { return Parcel{all[i], {all[i]}}; });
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
    int last_in_company = 1;
    while (last_in_company < pattern.size &&
           placement_.nodes[placement_.node_of[behind(last_in_company)]].size() == 1) {
      ++last_in_company;
    }
    Run in;
    for (const Hop& hop : pattern.hops(self)) {
      const int to = all[hop.to];
      const int from = all[hop.from];
      const bool as_it_came = hop.first > 0 && is_away(to) == is_away(from);
      const Run out =
          as_it_came ? in : wrap(add({is_away(to) ? rank_ : kNobody, {behind(hop.first)}}));
      const int sealer = behind(std::min(hop.first + 1, last_in_company));
      in = add({is_away(from) ? sealer : kNobody, {behind(hop.first + 1)}});
      exchange(to, out, from, in);
      unwrap(in);
    }
  }

  void opportunistic_doubling(bool merging) {
    spread(Pattern::doubling, mates_, [&](int i) { return Parcel{kNobody, {mates_[i]}}; });
    if (nodes_ == 1) return;
    if (seat_ < lanes_) {
      const Ranks members = lane(seat_);
      if (merging) {
        double_and_merge(members);
      } else {
        spread(Pattern::doubling, members,
               [&](int node) { return Parcel{members[node], placement_.nodes[node]}; });
      }
    }
    pass_to_spares();
  }

  // All that goes to a peer in one round is sealed anew as one parcel.
  void double_and_merge(const Ranks& members) {
    const Pattern pattern{Pattern::doubling, nodes_};
    const auto merged = [&](int node, int count) {
      Parcel parcel{members[node], {}};
      for (int nth = 0; nth < count; ++nth)
        append(parcel.owners, placement_.nodes[pattern.held(node, nth)]);
      return parcel;
    };
    for (const Hop& hop : pattern.hops(node_)) {
      const Run out = wrap(add(merged(node_, hop.count)));
      const Run in = add(merged(hop.from, hop.count));
      exchange(members[hop.to], out, members[hop.from], in);
      unwrap(in);
    }
  }

  // The ranks that have the other nodes' blocks double in number each round.
  void pass_to_spares() {
    if (seat_ < lanes_ && seat_ + lanes_ >= size_of(mates_)) return;
    Parcel foreign{kNobody, placement_.order};
    std::erase_if(foreign.owners, [&](int rank) { return placement_.node_of[rank] == node_; });
    const Run parcel = add(std::move(foreign));
    if (seat_ < lanes_) wrap(parcel);
    for (int have = lanes_; have < size_of(mates_); have *= 2) {
      if (seat_ < have && seat_ + have < size_of(mates_)) send(mates_[seat_ + have], parcel);
      if (seat_ >= have && seat_ < 2 * have) receive(mates_[seat_ - have], parcel);
    }
  }

  void concurrent(Pattern::Kind kind) {
    if (seat_ >= lanes_) {
      send(mates_[seat_ % lanes_], wrap(add({kNobody, {rank_}})));
    } else {
      for (const int spare : served(node_, seat_)) {
        if (spare != rank_) receive(spare, add({kNobody, {spare}}));
      }
      const Ranks members = lane(seat_);
      spread(kind, members, [&](int node) { return Parcel{members[node], served(node, seat_)}; });
    }
    spread(kind, mates_, [&](int seat) {
      Parcel parcel{kNobody, {}};
      for (int node = 0; seat < lanes_ && node < nodes_; ++node)
        append(parcel.owners, served(node, seat));
      return parcel;
    });
  }

  void hierarchical(bool leader_seals) {
    schedule_.in_window = true;
    schedule_.steps.push_back({Action::publish});
    if (nodes_ > 1) exchange_through_leaders(leader_seals);
    schedule_.steps.push_back({Action::meet});
    schedule_.steps.push_back({Action::collect});
  }

  void exchange_through_leaders(bool leader_seals) {
    const Pattern pattern{Pattern::doubling, nodes_};
    const Ranks leaders = lane(0);
    std::vector<int> starts{0};  // of the parcels of the nth node held
    for (int nth = 0; nth < nodes_; ++nth) {
      const Ranks& ranks = placement_.nodes[pattern.held(node_, nth)];
      if (leader_seals) {
        add({ranks.front(), ranks});
      } else {
        for (const int rank : ranks) add({rank, {rank}});
      }
      starts.push_back(size_of(schedule_.parcels));
    }
    if (!leader_seals) wrap({seat_, seat_ + 1});
    schedule_.steps.push_back({Action::meet});
    if (seat_ == 0) {
      if (leader_seals) wrap({0, 1});
      int have = 1;
      for (const Hop& hop : pattern.hops(node_)) {
        exchange(leaders[hop.to], {0, starts[hop.count]}, leaders[hop.from],
                 {starts[have], starts[have + hop.count]});
        have += hop.count;
      }
    }
    schedule_.steps.push_back({Action::meet});
    for (int i = starts[1] + seat_; i < starts.back(); i += size_of(mates_)) unwrap({i, i + 1});
  }

  const Placement& placement_;
  int rank_;
  int node_;
  int nodes_;
  const Ranks& mates_;  // the ranks of this node, including this one
  int seat_;  // this rank's index among them
  int lanes_;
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
