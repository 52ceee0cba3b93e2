// Which rank runs on which host. Ranks are numbered through the jobs, one job after another.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hear/sim/topology/topology.hpp"

namespace hear::sim {

class Placement {
 public:
  explicit Placement(const Config& config);

  std::uint32_t ranks() const { return static_cast<std::uint32_t>(slots_.size()); }
  std::uint32_t ranks_per_job() const { return ranks_per_job_; }
  std::uint32_t host_of(std::uint32_t rank) const { return slots_[rank] / per_host_; }
  // The rank's index in `ranks_on` of its host.
  std::uint32_t local_rank(std::uint32_t rank) const { return slots_[rank] % per_host_; }
  // Consecutive local ranks share a NIC.
  Address nic_of(std::uint32_t rank) const {
    return {host_of(rank), local_rank(rank) * nics_ / per_host_};
  }
  Address scale_up_port_of(std::uint32_t rank) const {
    return {host_of(rank), nics_ + local_rank(rank)};
  }
  std::span<const std::uint32_t> ranks_on(std::uint32_t host) const {
    return std::span(ranks_).subspan(std::size_t{host} * per_host_, per_host_);
  }
  bool straggles(std::uint32_t rank) const { return straggles_[rank]; }

 private:
  std::uint32_t per_host_;
  std::uint32_t nics_;
  std::uint32_t ranks_per_job_;
  std::vector<std::uint32_t> slots_;  // by rank
  std::vector<std::uint32_t> ranks_;  // by slot
  std::vector<bool> straggles_;
};

}  // namespace hear::sim
