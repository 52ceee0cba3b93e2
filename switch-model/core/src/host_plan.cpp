#include "hear/sim/host_plan.hpp"

#include <algorithm>
#include <bit>

namespace hear::sim {

HostPlan::HostPlan(Pattern steps, const Round& round, std::uint64_t count, const Coverage& carried)
    : pattern_(steps), count_(count), granule_(round.granule) {
  // Small enough for the cache, unless the list of cells would grow large.
  const std::uint64_t largest = round_up(std::max<std::uint64_t>(4096, count >> 16), granule_);
  std::uint64_t block = 0;
  std::uint64_t bytes = 0;
  for (const Range& range : carried.ranges()) {
    for (std::uint64_t begin = range.begin; begin < range.end;) {
      while (elements({block, block + 1}).end <= begin) ++block;
      const std::uint64_t end =
          std::min({range.end, begin + largest, elements({block, block + 1}).end});
      cells_.push_back({{begin, end}, {bytes, bytes + round.bytes(end - begin)}});
      bytes = cells_.back().bytes.end;
      begin = end;
    }
  }
}

Range HostPlan::elements(Range blocks) const {
  const auto first_of = [&](std::uint64_t block) {
    return std::min(block * ceil_div(count_, granule_) / pattern_.blocks() * granule_, count_);
  };
  return {first_of(blocks.begin), first_of(blocks.end)};
}

// Trains on a shared link go one after the other, where their packets would alternate. So wherever
// messages can meet, a train is at most a small part of its message.
std::uint64_t HostPlan::train_packets(const NetworkConfig& network, bool contended,
                                      std::uint64_t message_packets) const {
  const bool is_ring = pattern_.schedule().algorithm() == HostAlgorithm::ring;
  const bool is_star = network.shape == Shape::star;
  const bool in_lockstep =
      std::has_single_bit(network.hosts) && (is_star || std::has_single_bit(network.radix));
  const bool full_bisection =
      is_star || (network.shape == Shape::fat_tree && network.oversubscription == 1);
  if (!contended && full_bisection && (in_lockstep || is_ring)) return network.segment_packets;
  return std::clamp<std::uint64_t>(message_packets / network.segment_parts, 1,
                                   network.segment_packets);
}

std::span<const Cell> HostPlan::cells(Range elements) const {
  const auto from = [&](std::uint64_t element) {
    return std::ranges::lower_bound(cells_, element, {},
                                    [](const Cell& cell) { return cell.elements.begin; });
  };
  return {from(elements.begin), from(elements.end)};
}

}  // namespace hear::sim
