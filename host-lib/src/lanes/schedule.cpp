#include "hear/schedule.hpp"

#include <bit>
#include <utility>

namespace hear {

Schedule::Schedule(HostAlgorithm algorithm, std::uint32_t ranks, bool farthest_first)
    : algorithm_(algorithm),
      farthest_first_(farthest_first),
      ranks_(ranks),
      levels_(std::bit_width(ranks) - 1),
      extra_(ranks - std::bit_floor(ranks)) {}

std::uint32_t Schedule::blocks() const {
  if (algorithm_ == HostAlgorithm::ring) return ranks_;
  return algorithm_ == HostAlgorithm::rabenseifner ? ranks_ - extra_ : 1;
}

std::uint32_t Schedule::steps() const {
  if (algorithm_ == HostAlgorithm::ring) return 2 * (ranks_ - 1);
  return 2 + (algorithm_ == HostAlgorithm::rabenseifner ? 2 : 1) * levels_;
}

std::uint32_t Schedule::depth() const {
  return algorithm_ == HostAlgorithm::ring ? ranks_ - 1 : levels_ + (extra_ > 0 ? 1 : 0);
}

Step Schedule::step(std::uint32_t rank, std::uint32_t index) const {
  if (algorithm_ == HostAlgorithm::ring) return ring_step(rank, index);
  if (index == 0 || index + 1 == steps()) return fold_step(rank, index > 0);
  const bool paired = rank < 2 * extra_;
  if (paired && rank % 2 == 0) return {};
  return core_step(paired ? rank / 2 : rank - extra_, index - 1);
}

Step Schedule::ring_step(std::uint32_t rank, std::uint32_t index) const {
  const auto behind = [&](std::uint32_t places) {
    const std::uint64_t block = (rank + 2 * ranks_ - places) % ranks_;
    return Range{block, block + 1};
  };
  return {Leg{(rank + 1) % ranks_, behind(index)},
          Leg{(rank + ranks_ - 1) % ranks_, behind(index + 1)}, index + 1 < ranks_,
          index + 2 >= ranks_};
}

Step Schedule::fold_step(std::uint32_t rank, bool unfolding) const {
  if (rank >= 2 * extra_) return {};
  const Leg whole{rank ^ 1, {0, blocks()}};
  if ((rank % 2 == 1) == unfolding) return {.send = whole};
  return {.receive = whole, .reduces = !unfolding, .completes = unfolding};
}

Step Schedule::core_step(std::uint32_t member, std::uint32_t index) const {
  const bool gathering = index >= levels_;
  const std::uint32_t level = gathering ? 2 * levels_ - 1 - index : index;
  const auto bit_of = [&](std::uint32_t nth) { return farthest_first_ ? levels_ - 1 - nth : nth; };
  const std::uint32_t partner = member ^ 1U << bit_of(level);
  // Each level so far has halved a member's share.
  const auto share = [&](std::uint32_t of) {
    Range kept{0, blocks()};
    for (std::uint32_t nth = 0; algorithm_ == HostAlgorithm::rabenseifner && nth <= level; ++nth) {
      const std::uint64_t middle = kept.begin + kept.size() / 2;
      ((of >> bit_of(nth) & 1) != 0 ? kept.begin : kept.end) = middle;
    }
    return kept;
  };
  const std::uint32_t peer = partner < extra_ ? 2 * partner + 1 : partner + extra_;
  return {Leg{peer, share(gathering ? member : partner)},
          Leg{peer, share(gathering ? partner : member)}, !gathering, index + 1 >= levels_};
}

}  // namespace hear
