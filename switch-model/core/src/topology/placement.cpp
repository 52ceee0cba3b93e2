#include "hear/sim/topology/placement.hpp"

#include <numeric>
#include <string>

#include "hear/sim/config/random.hpp"

namespace hear::sim {
namespace {

// Returns a slot for each of `count` items. Runs of consecutive slots form `bins` equal bins.
std::vector<std::uint32_t> assign_slots(Spread spread, std::uint32_t count, std::uint32_t bins,
                                        std::uint64_t seed) {
  std::vector<std::uint32_t> slots(count);
  std::iota(slots.begin(), slots.end(), 0);
  for (std::uint32_t i = 0; i < count; ++i) {
    if (spread == Spread::cyclic) slots[i] = i % bins * (count / bins) + i / bins;
    if (spread == Spread::random) std::swap(slots[i], slots[mix(seed + i * kGolden) % (i + 1)]);
  }
  return slots;
}

}  // namespace

Placement::Placement(const Config& config)
    : per_host_(config.host.ranks),
      nics_(config.host.nics),
      ranks_per_job_(config.network.hosts / config.jobs * per_host_),
      slots_(std::size_t{config.network.hosts} * per_host_),
      ranks_(slots_.size()),
      straggles_(slots_.size()) {
  if (config.faults.stragglers > ranks()) {
    refuse("fault.stragglers: there are only " + std::to_string(ranks()) + " ranks");
  }
  const std::uint32_t job_hosts = config.network.hosts / config.jobs;
  const auto in_jobs =
      assign_slots(config.job_placement, config.network.hosts, config.jobs, mix(config.seed));
  std::vector<std::uint32_t> hosts(in_jobs.size());
  for (std::uint32_t host = 0; host < hosts.size(); ++host) hosts[in_jobs[host]] = host;

  const auto in_job =
      assign_slots(config.host.placement, ranks_per_job_, job_hosts, mix(config.seed + 1));
  const auto random_order = assign_slots(Spread::random, ranks(), 1, mix(config.seed + 2));
  for (std::uint32_t rank = 0; rank < ranks(); ++rank) {
    const std::uint32_t slot = in_job[rank % ranks_per_job_];
    const std::uint32_t host = hosts[rank / ranks_per_job_ * job_hosts + slot / per_host_];
    slots_[rank] = host * per_host_ + slot % per_host_;
    ranks_[slots_[rank]] = rank;
    straggles_[rank] = random_order[rank] < config.faults.stragglers;
  }
}

}  // namespace hear::sim
