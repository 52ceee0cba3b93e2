// The workloads that a spec can describe.
#pragma once

#include "hear/sim/program/workload.hpp"

namespace hear::sim {

// The `workload` keys that all sources share.
struct WorkloadKeys {
  std::uint64_t repeat;
  std::string message_scheme;          // for data that is moved and not reduced
  std::optional<Algorithm> algorithm;  // for collectives other than allreduce
  std::uint32_t job_ranks;
};

// Each refuses a workload that is inconsistent, naming the step or the key.
std::unique_ptr<Workload> read_step_list(const Spec& spec, const Config& config,
                                         const WorkloadKeys& keys);
std::unique_ptr<Workload> read_transformer(const Spec& spec, const Config& config,
                                           const WorkloadKeys& keys);

// Adds disjoint communicators to every job, which together hold its ranks, and returns their
// numbers.
Range add_strided_communicators(Workload& workload, std::uint32_t jobs, std::uint32_t job_ranks,
                                std::uint32_t size, std::uint32_t stride);

// Where a rank is among such communicators, counted through all jobs.
struct Membership {
  std::uint32_t communicator;
  std::uint32_t member;
};
inline Membership strided_membership(std::uint32_t rank, std::uint32_t size, std::uint32_t stride) {
  return {rank / (size * stride) * stride + rank % stride, rank / stride % size};
}

// Refuses a workload in which one of the first `ranks` would wait for ever.
void require_no_deadlock(const Workload& workload, std::uint32_t ranks);

}  // namespace hear::sim
