#include "hear/sim/plan/host_plan.hpp"

#include <algorithm>
#include <numeric>

#include "hear/sim/config/real.hpp"

namespace hear::sim {
namespace {

// What a link could carry in the time that one message takes to reach the next host.
double bytes_in_a_latency(const Config& config) {
  constexpr double kLinksPerMessage = 4;
  const Link& link = config.network.tiers[0];
  const auto sealing = config.host.core_costs.find("sealed");
  const Time sealing_ps = sealing == config.host.core_costs.end() ? 0 : sealing->second.startup_ps;
  const double hop_ps = real(link.latency_ps + config.switches.latency_ps);
  const double host_ps = real(config.host.message_ps + config.host.gap_ps + 2 * sealing_ps);
  return kLinksPerMessage * real(config.network.packet_bytes) +
         (kLinksPerMessage * hop_ps + host_ps) * 1e-12 * link.rate;
}

// Chooses ranges so short that filling the pipeline adds little time, and enough of them at once to
// keep it full. In a double binary tree, a member may be at the top of one tree and at the bottom
// of the other, so each of its ranges is under way for all the hops. In a chain, each is under way
// for one hop.
Ranges pipelined_ranges(const Config& config, const Collective& collective, const Round& round,
                        std::uint64_t granule, const Pattern& pattern) {
  const std::uint32_t hops = pattern.pipeline_hops();
  constexpr double kRangesPerHop = 32;
  const double bytes = real(round.bytes(collective.count));
  const double range_bytes =
      std::max(real(config.network.packet_bytes), bytes / (kRangesPerHop * hops));
  const auto elements = static_cast<std::uint64_t>(real(collective.count) * range_bytes / bytes);
  const double per_hop = 2 + bytes_in_a_latency(config) / range_bytes;
  const double at_once =
      (pattern.algorithm() == Algorithm::tree ? std::max(hops, 2U) : 2) * per_hop;
  return {std::max(elements / granule * granule, granule),
          static_cast<std::uint32_t>(std::min(std::ceil(at_once), 65536.0))};
}

}  // namespace

// A round that runs alone takes the whole vector as one range. With two rounds, each range pays the
// latency of every step, so a range must be long enough for its bytes to outweigh that latency.
Ranges choose_ranges(const Config& config, const Collective& collective,
                     std::span<const Round> rounds, std::span<const Pattern* const> patterns) {
  constexpr std::uint32_t kAtOnce = 2;
  constexpr double kBytesOverLatency = 4;
  constexpr std::uint64_t kMostSteps = 1U << 30;
  const std::uint64_t count = collective.count;
  if (count == 0 || has_blocks(collective.action)) return {count, kAtOnce};
  std::uint64_t granule = 1;
  std::uint64_t blocks = 1;
  std::uint64_t steps = 1;
  for (std::size_t round = 0; round < rounds.size(); ++round) {
    granule = std::lcm(granule, rounds[round].granule);
    if (patterns[round] == nullptr) continue;
    blocks = std::max<std::uint64_t>(blocks, patterns[round]->blocks());
    steps = std::max<std::uint64_t>(steps, patterns[round]->steps());
    steps = std::max<std::uint64_t>(steps, patterns[round]->pipeline_hops());
  }
  const bool all_flow = std::ranges::all_of(patterns, [](const Pattern* pattern) {
    return pattern == nullptr || pattern->pipeline_hops() > 0;
  });
  if (all_flow && patterns.back() != nullptr) {
    return pipelined_ranges(config, collective, rounds.back(), granule, *patterns.back());
  }
  if (rounds.size() == 1) return {count, kAtOnce};
  const double step_elements =
      bytes_in_a_latency(config) * real(count) / real(rounds.back().bytes(count));
  const double least =
      std::max(kBytesOverLatency * step_elements * real(steps), real(granule * blocks));
  const std::uint64_t ranges = std::clamp<std::uint64_t>(
      static_cast<std::uint64_t>(real(count) / least), 1, kMostSteps / steps);
  return {round_up(ceil_div(count, ranges), granule * blocks), kAtOnce};
}

HostPlan::HostPlan(const Pattern& pattern, const Round& round, std::uint64_t count, Ranges ranges,
                   bool links_are_private)
    : pattern_(pattern),
      count_(count),
      cut_(ranges),
      ranges_(count == 0 ? 1 : static_cast<std::uint32_t>(ceil_div(count, ranges.elements))),
      granule_(round.granule),
      links_are_private_(links_are_private),
      pipelined_ranges_(pattern.pipeline_hops() > 0 ? ranges_ : 1) {}

void HostPlan::carry(const Round& round, const Coverage& carried) {
  // A chunk fits the cache, unless the list of chunks would then grow large.
  const std::uint64_t largest = round_up(std::max<std::uint64_t>(4096, count_ >> 16), granule_);
  std::uint64_t block = 0;  // counted through all the ranges
  const auto block_end = [&] {
    const std::uint64_t own = block % pattern_.blocks();
    return elements(static_cast<std::uint32_t>(block / pattern_.blocks()), {own, own + 1})[0].end;
  };
  std::uint64_t bytes = 0;
  for (const Range& range : carried.ranges()) {
    for (std::uint64_t begin = range.begin; begin < range.end;) {
      while (block_end() <= begin) ++block;
      const std::uint64_t end = std::min({range.end, begin + largest, block_end()});
      chunks_.push_back({{begin, end}, {bytes, bytes + round.bytes(end - begin)}});
      bytes = chunks_.back().bytes.end;
      begin = end;
    }
  }
}

Range HostPlan::elements(std::uint32_t range) const {
  return {range * cut_.elements, std::min((range + 1) * cut_.elements, count_)};
}

std::array<Range, 2> HostPlan::elements(std::uint32_t range, Range blocks) const {
  const Range whole = elements(range);
  const std::uint64_t all_blocks = pattern_.blocks();
  const std::uint64_t granules = ceil_div(whole.size(), granule_);
  const auto first_of = [&](std::uint64_t block) {
    return std::min(whole.begin + block * granules / all_blocks * granule_, whole.end);
  };
  if (blocks.end <= all_blocks)
    return {Range{first_of(blocks.begin), first_of(blocks.end)}, Range{0, 0}};
  return {Range{first_of(blocks.begin), whole.end},
          Range{whole.begin, first_of(blocks.end - all_blocks)}};
}

// On a shared link, packet groups go one after the other, whereas single packets would alternate.
// To keep that error small wherever messages can meet, a group is at most a small part of its
// message, or of a pipeline's vector.
std::uint64_t HostPlan::group_packets(const NetworkConfig& network,
                                      std::uint64_t message_packets) const {
  if (links_are_private_) return network.segment_packets;
  return std::clamp<std::uint64_t>(message_packets * pipelined_ranges_ / network.segment_parts, 1,
                                   network.segment_packets);
}

std::span<const Chunk> HostPlan::chunks(Range elements) const {
  const auto from = [&](std::uint64_t element) {
    return std::ranges::lower_bound(chunks_, element, {},
                                    [](const Chunk& chunk) { return chunk.elements.begin; });
  };
  return {from(elements.begin), from(elements.end)};
}

}  // namespace hear::sim
