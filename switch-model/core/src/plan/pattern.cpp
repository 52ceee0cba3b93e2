// A reduce is a broadcast run backwards, a reduce-scatter an all-gather, and a gather a scatter.
#include "hear/sim/plan/pattern.hpp"

#include <bit>
#include <utility>

namespace hear::sim {
namespace {

constexpr std::uint32_t kTreeSteps = 3;  // with the parent, and with each child

// One of the two trees of a double binary tree. Positions count from 1 in the order of a search
// tree, so the odd ones are leaves. The second tree moves every node on by one position, which
// makes the inner nodes of each tree leaves of the other.
class BinaryTree {
 public:
  BinaryTree(std::uint32_t nodes, std::uint32_t which) : nodes_(nodes), shift_(which) {}

  std::uint32_t root() const { return node_at(std::bit_floor(nodes_)); }

  std::optional<std::uint32_t> parent(std::uint32_t node) const {
    if (node == root()) return std::nullopt;
    std::uint32_t position = position_of(node);
    do {
      const std::uint32_t bit = lowest_bit(position);
      position = (position ^ bit) | bit << 1;
    } while (position > nodes_);
    return node_at(position);
  }

  // `side` is 0 for the left child and 1 for the right.
  std::optional<std::uint32_t> child(std::uint32_t node, std::uint32_t side) const {
    const std::uint32_t position = position_of(node);
    for (std::uint32_t step = lowest_bit(position) / 2; step > 0; step /= 2) {
      const std::uint32_t below = side == 0 ? position - step : position + step;
      if (below <= nodes_) return node_at(below);
    }
    return std::nullopt;
  }

  // The side of its parent that a node hangs on.
  std::uint32_t side(std::uint32_t node) const {
    return position_of(node) > position_of(parent(node).value_or(node)) ? 1 : 0;
  }

 private:
  static std::uint32_t lowest_bit(std::uint32_t value) { return value & (0 - value); }
  std::uint32_t position_of(std::uint32_t node) const { return (node + shift_) % nodes_ + 1; }
  std::uint32_t node_at(std::uint32_t position) const {
    return (position - 1 + nodes_ - shift_ % nodes_) % nodes_;
  }

  std::uint32_t nodes_;
  std::uint32_t shift_;
};

PatternStep backwards(PatternStep step, bool reduces, bool completes) {
  return {step.receive, step.send, reduces, completes};
}

HostAlgorithm as_scheduled(Algorithm algorithm) {
  if (algorithm == Algorithm::ring) return HostAlgorithm::ring;
  return algorithm == Algorithm::rabenseifner ? HostAlgorithm::rabenseifner
                                              : HostAlgorithm::recursive_doubling;
}

}  // namespace

std::vector<Algorithm> host_algorithms_for(Action action) {
  using enum Algorithm;
  switch (action) {
    case Action::allreduce: return {recursive_doubling, rabenseifner, ring, tree};
    case Action::reduce:
    case Action::broadcast: return {recursive_doubling, tree, ring};
    case Action::all_gather:
    case Action::reduce_scatter:
    case Action::all_to_all: return {ring, recursive_doubling};
    default: return {ring};
  }
}

Algorithm nearest_host_algorithm(Action action, Algorithm asked) {
  const std::vector<Algorithm> own = host_algorithms_for(action);
  if (std::ranges::count(own, asked) > 0) return asked;
  return own.size() > 1 ? Algorithm::recursive_doubling : own[0];
}

Pattern::Pattern(const Collective& collective, Algorithm algorithm, bool farthest_first)
    : collective_(collective),
      algorithm_(algorithm),
      schedule_(as_scheduled(algorithm), collective.members, farthest_first) {
  const bool is_ring = algorithm == Algorithm::ring;
  if (is_message(collective.action)) return;
  if (collective.action == Action::allreduce && algorithm != Algorithm::tree) {
    blocks_ = schedule_.blocks();
    steps_ = schedule_.steps();
  } else if (collective.action == Action::allreduce) {
    steps_ = 2 * kTreeSteps;
  } else if (is_rooted()) {
    steps_ = algorithm == Algorithm::tree ? kTreeSteps : is_ring ? 2 : levels();
  } else {
    blocks_ = collective.members;
    steps_ = is_ring ? collective.members - 1 : levels();
  }
  if (collective.members == 1) steps_ = 0;
}

bool Pattern::is_rooted() const {
  return collective_.action == Action::broadcast || collective_.action == Action::reduce;
}

std::uint32_t Pattern::levels() const {
  return std::bit_width(collective_.members - 1);
}

std::uint32_t Pattern::depth() const {
  if (algorithm_ == Algorithm::tree) return std::min(2 * levels(), collective_.members - 1);
  if (collective_.action == Action::allreduce) return schedule_.depth();
  return algorithm_ == Algorithm::ring ? collective_.members - 1 : levels();
}

std::uint32_t Pattern::pipeline_hops() const {
  const std::uint32_t members = collective_.members;
  if (algorithm_ == Algorithm::tree) {
    return is_rooted() ? levels() : 2 * (std::bit_width(members) - 1);
  }
  return is_rooted() && algorithm_ == Algorithm::ring ? members - 1 : 0;
}

std::uint32_t Pattern::lap_steps() const {
  const Action action = collective_.action;
  const bool has_laps = action == Action::allreduce || action == Action::all_gather ||
                        action == Action::reduce_scatter;
  return has_laps && algorithm_ == Algorithm::ring ? collective_.members - 1 : 0;
}

void Pattern::shorten_laps(std::uint32_t steps) {
  steps_ = steps_ / lap_steps() * steps;
  kept_lap_steps_ = steps;
}

PatternStep Pattern::step(std::uint32_t member, std::uint32_t range, std::uint32_t index) const {
  if (kept_lap_steps_ > 0) {
    const bool ends_lap = (index + 1) % kept_lap_steps_ == 0;
    index = index / kept_lap_steps_ * lap_steps() +
            (ends_lap ? lap_steps() - 1 : index % kept_lap_steps_);
  }
  const bool is_ring = algorithm_ == Algorithm::ring;
  const std::uint32_t from_the_end = steps_ - 1 - index;
  switch (collective_.action) {
    case Action::allreduce:
      return algorithm_ == Algorithm::tree ? tree_allreduce_step(member, range, index)
                                           : allreduce_step(member, index);
    case Action::all_gather:
      return is_ring ? ring_step(member, index) : doubling_step(member, index);
    case Action::reduce_scatter:
      return is_ring ? ring_step(member, index)
                     : backwards(doubling_step(member, from_the_end), true, from_the_end == 0);
    case Action::broadcast: return broadcast_step(member, range, index);
    case Action::reduce: {
      const bool is_last = algorithm_ != Algorithm::recursive_doubling || from_the_end == 0;
      return backwards(broadcast_step(member, range, from_the_end), true,
                       member == collective_.root && is_last);
    }
    case Action::scatter: return scatter_step(member, index);
    case Action::gather: return backwards(scatter_step(member, index), false, true);
    default: return all_to_all_step(member, index);
  }
}

PatternStep Pattern::allreduce_step(std::uint32_t member, std::uint32_t index) const {
  const Step step = schedule_.step(member, index);
  const auto transfer = [&](const std::optional<Leg>& leg) {
    return leg ? std::optional(Transfer{leg->peer, leg->blocks, index}) : std::nullopt;
  };
  return {transfer(step.send), transfer(step.receive), step.reduces, step.completes};
}

// An all-gather begins with each member's own block, and a reduce-scatter ends with it.
PatternStep Pattern::ring_step(std::uint32_t member, std::uint32_t index) const {
  const std::uint32_t members = collective_.members;
  const bool scatters = collective_.action == Action::reduce_scatter;
  const auto behind = [&](std::uint32_t places) {
    const std::uint64_t block = (member + 2 * members - places - (scatters ? 1 : 0)) % members;
    return Range{block, block + 1};
  };
  return {Transfer{(member + 1) % members, behind(index), index},
          Transfer{(member + members - 1) % members, behind(index + 1), index}, scatters,
          !scatters || index + 2 == members};
}

// An all-gather by recursive doubling, or by Bruck's algorithm unless the members are a power of
// two. Each step doubles the blocks that a member holds.
PatternStep Pattern::doubling_step(std::uint32_t member, std::uint32_t index) const {
  const std::uint32_t members = collective_.members;
  const std::uint32_t distance = 1U << index;
  const std::uint64_t moved = std::min(distance, members - distance);
  const auto from = [&](std::uint64_t first) { return Range{first, first + moved}; };
  if (std::has_single_bit(members)) {
    const std::uint32_t partner = member ^ distance;
    return {Transfer{partner, from(member >> index << index), index},
            Transfer{partner, from(partner >> index << index), index}, false, true};
  }
  const std::uint32_t ahead = (member + distance) % members;
  return {Transfer{(member + members - distance) % members, from(member), index},
          Transfer{ahead, from(ahead), index}, false, true};
}

// Pairwise, or by Bruck's algorithm, whose step i forwards every block whose remaining distance has
// bit i set. For Bruck's, only the number of blocks is right, which is enough because an all-to-all
// carries no bytes.
PatternStep Pattern::all_to_all_step(std::uint32_t member, std::uint32_t index) const {
  const std::uint32_t members = collective_.members;
  const std::uint32_t distance = algorithm_ == Algorithm::ring ? index + 1 : 1U << index;
  const std::uint32_t ahead = (member + distance) % members;
  const std::uint32_t behind = (member + members - distance) % members;
  if (algorithm_ == Algorithm::ring) {
    return {Transfer{ahead, {ahead, ahead + 1}, index},
            Transfer{behind, {member, member + 1}, index}, false, true};
  }
  const std::uint32_t period = 2 * distance;
  const Range blocks{0,
                     members / period * distance + std::max(members % period, distance) - distance};
  return {Transfer{ahead, blocks, index}, Transfer{behind, blocks, index}, false, true};
}

// The root sends each other member its block in turn.
PatternStep Pattern::scatter_step(std::uint32_t member, std::uint32_t index) const {
  const std::uint32_t owner = (collective_.root + 1 + index) % collective_.members;
  const Range block{owner, owner + 1};
  if (member == collective_.root) return {.send = Transfer{owner, block, index}};
  if (member != owner) return {};
  return {.receive = Transfer{collective_.root, block, index}, .completes = true};
}

// Down a chain, a binomial tree, or two binary trees that both hang from the root.
PatternStep Pattern::broadcast_step(std::uint32_t member, std::uint32_t range,
                                    std::uint32_t index) const {
  const std::uint32_t members = collective_.members;
  const std::uint32_t place = (member + members - collective_.root) % members;
  const auto with = [&](std::uint32_t other_place, std::uint32_t tag) {
    return whole_vector((other_place + collective_.root) % members, tag);
  };
  PatternStep step{.completes = true};
  if (algorithm_ == Algorithm::ring) {
    if (index == 0 && place > 0) step.receive = with(place - 1, 0);
    if (index == 1 && place + 1 < members) step.send = with(place + 1, 0);
  } else if (algorithm_ == Algorithm::recursive_doubling) {
    const std::uint32_t distance = 1U << (levels() - 1 - index);
    const std::uint32_t offset = place % (2 * distance);
    if (offset == distance) step.receive = with(place - distance, index);
    if (offset == 0 && place + distance < members) step.send = with(place + distance, index);
  } else if (const BinaryTree tree(members - 1, range % 2); place == 0) {
    if (index == 1) step.send = with(tree.root() + 1, 0);
  } else if (index == 0) {
    const std::optional<std::uint32_t> parent = tree.parent(place - 1);
    step.receive = with(parent ? *parent + 1 : 0, tree.side(place - 1));
  } else if (const auto child = tree.child(place - 1, index - 1)) {
    step.send = with(*child + 1, index - 1);
  }
  return step;
}

// Up one tree and down it again.
PatternStep Pattern::tree_allreduce_step(std::uint32_t member, std::uint32_t range,
                                         std::uint32_t index) const {
  constexpr std::uint32_t kDownTag = 2;
  const BinaryTree tree(collective_.members, range % 2);
  if (index < 2) {
    const bool is_last = index == 1 || !tree.child(member, 1);
    return {.receive = whole_vector(tree.child(member, index), index),
            .reduces = true,
            .completes = member == tree.root() && is_last};
  }
  if (index == 2) return {.send = whole_vector(tree.parent(member), tree.side(member))};
  if (index == 3)
    return {.receive = whole_vector(tree.parent(member), kDownTag), .completes = true};
  return {.send = whole_vector(tree.child(member, index - 4), kDownTag)};
}

}  // namespace hear::sim
