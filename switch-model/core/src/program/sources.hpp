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

WorkloadKeys read_workload_keys(const Spec& spec, const Config& config);

// Each refuses a workload that is inconsistent, naming the step or the key.
std::unique_ptr<Workload> read_step_list(const Spec& spec, const Config& config,
                                         const WorkloadKeys& keys);
std::unique_ptr<Workload> read_transformer(const Spec& spec, const Config& config,
                                           const WorkloadKeys& keys);
std::unique_ptr<Workload> read_trace(const Spec& spec, const Config& config,
                                     const WorkloadKeys& keys);

// What a step says of its data. Whatever is unset follows from the scenario.
struct StepData {
  std::uint64_t bytes;
  std::optional<Algorithm> algorithm;
  std::optional<std::string> scheme;
};

// Sets the count, algorithm and scheme of a step whose action, type and operation are already set.
void resolve_step_data(const StepData& data, const CallConfig& calls, const WorkloadKeys& keys,
                       WorkStep& step);

// Adds disjoint communicators to every job, which together hold its ranks, and returns their
// numbers.
Range add_strided_communicators(Workload& workload, std::uint32_t jobs, std::uint32_t job_ranks,
                                std::uint32_t size, std::uint32_t stride);

// A rank's communicator, counted through all jobs, and its number in that communicator.
struct Membership {
  std::uint32_t communicator;
  std::uint32_t member;
};
inline Membership strided_membership(std::uint32_t rank, std::uint32_t size, std::uint32_t stride) {
  return {rank / (size * stride) * stride + rank % stride, rank / stride % size};
}

struct Deadlock {
  std::uint32_t rank;
  std::uint64_t index;  // of the operation in the rank's program
  Operation operation;
};

// The earliest operation in which one of the first `ranks` would wait for ever, if there is one.
std::optional<Deadlock> find_deadlock(const Workload& workload, std::uint32_t ranks);

}  // namespace hear::sim
