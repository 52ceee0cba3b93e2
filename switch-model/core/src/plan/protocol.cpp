#include "hear/sim/plan/protocol.hpp"

#include "hear/sim/plan/call_plan.hpp"

namespace hear::sim {
namespace {

// The share of a vector that misses the cache: none while the vectors of a host's ranks fit, and
// all from twice the cache's size on.
double uncached_share(const HostConfig& host, double vector_bytes) {
  if (!host.cache_bytes) return 0;
  return std::clamp(vector_bytes * host.ranks / static_cast<double>(*host.cache_bytes) - 1, 0.0,
                    1.0);
}

}  // namespace

Protocol::Protocol(const Config& config, const Group& group, const Collective& collective,
                   const Protection& protection, std::size_t round, const Pattern& pattern) {
  const LibraryConfig& library = config.library;
  const Round& scheme_round = protection.rounds()[round];
  encrypts_in_turn_ = library.block_bytes && collective.action == Action::allreduce &&
                      collective.members > 1 && protection.scheme->plan().encrypted &&
                      protection.rounds().size() == 1 && !scheme_round.sealed &&
                      pattern.pipeline_hops() == 0;
  if (encrypts_in_turn_) {
    blocks_ = std::max<std::uint64_t>(
        ceil_div(collective.count * protection.value_bytes(), *library.block_bytes), 1);
  }
  if (library.channels && group.fills_its_hosts && pattern.algorithm() == Algorithm::ring &&
      collective.action != Action::all_to_all && !is_message(collective.action)) {
    nics_ = config.host.nics;
  }
  if (pattern.algorithm() == Algorithm::tree)
    link_stretch_ = static_cast<float>(1 / library.tree_efficiency);
  uncached_share_ =
      uncached_share(config.host, static_cast<double>(scheme_round.bytes(collective.count)) /
                                      static_cast<double>(blocks_));
}

ProtocolCost Protocol::cost_of(const Config& config, std::uint64_t message_bytes) const {
  const LibraryConfig& library = config.library;
  const std::uint64_t each_bytes = ceil_div(message_bytes, blocks_);
  const bool is_rendezvous = library.eager_bytes && each_bytes > *library.eager_bytes;
  const bool is_inline = each_bytes <= library.inline_bytes;
  const auto bytes = static_cast<double>(message_bytes);
  const auto for_all_blocks = [&](Time each_ps) {
    return checked_time(static_cast<double>(each_ps) * static_cast<double>(blocks_));
  };
  return {
      .software_ps = for_all_blocks(config.host.message_ps + (is_inline ? 0 : library.buffer_ps) +
                                    (encrypts_in_turn_ ? library.block_ps : 0)),
      .copying_ps = (is_rendezvous ? 0 : duration(bytes, library.eager_rate)) +
                    duration(uncached_share_ * bytes, config.host.uncached_rate),
      .handshake_ps = is_rendezvous ? for_all_blocks(library.rendezvous_ps) : 0};
}

}  // namespace hear::sim
