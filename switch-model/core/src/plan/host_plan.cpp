#include "hear/sim/plan/host_plan.hpp"

#include <algorithm>
#include <bit>

namespace hear::sim {

HostPlan::HostPlan(Pattern steps, const Round& round, std::uint64_t count,
                   std::uint64_t range_elements, const Coverage& carried)
    : pattern_(steps),
      count_(count),
      range_elements_(range_elements),
      ranges_(count == 0 ? 1 : static_cast<std::uint32_t>(ceil_div(count, range_elements))),
      granule_(round.granule) {
  // Small enough for the cache, unless the list of cells would grow large.
  const std::uint64_t largest = round_up(std::max<std::uint64_t>(4096, count >> 16), granule_);
  std::uint64_t block = 0;  // counted through all the ranges
  const auto block_end = [&] {
    const std::uint64_t own = block % pattern_.blocks();
    return elements(static_cast<std::uint32_t>(block / pattern_.blocks()), {own, own + 1}).end;
  };
  std::uint64_t bytes = 0;
  for (const Range& range : carried.ranges()) {
    for (std::uint64_t begin = range.begin; begin < range.end;) {
      while (block_end() <= begin) ++block;
      const std::uint64_t end = std::min({range.end, begin + largest, block_end()});
      cells_.push_back({{begin, end}, {bytes, bytes + round.bytes(end - begin)}});
      bytes = cells_.back().bytes.end;
      begin = end;
    }
  }
}

Range HostPlan::elements(std::uint32_t range) const {
  return {range * range_elements_, std::min((range + 1) * range_elements_, count_)};
}

Range HostPlan::elements(std::uint32_t range, Range blocks) const {
  const Range whole = elements(range);
  const auto first_of = [&](std::uint64_t block) {
    const std::uint64_t granules = block * ceil_div(whole.size(), granule_) / pattern_.blocks();
    return std::min(whole.begin + granules * granule_, whole.end);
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
