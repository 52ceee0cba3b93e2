#include "program/sources.hpp"

namespace hear::sim {
namespace {

bool is_defined(Dtype dtype, Op op) {
  try {
    require_defined(dtype, op);
  } catch (const Error&) {
    return false;
  }
  return true;
}

}  // namespace

void WorkStep::refuse_because(const std::string& reason) const {
  refuse(name.empty() ? reason : "workload: step \"" + name + "\": " + reason);
}

// An all-gather or a reduce-scatter stays on the hosts unless the step or the workload asks for the
// switches. There, a reduce-scatter is sealed like any message unless it names a scheme.
void resolve_step_data(const StepData& data, const CallConfig& calls, const WorkloadKeys& keys,
                       WorkStep& step) {
  const bool follows_allreduce = !has_blocks(step.action) && step.action != Action::all_to_all;
  Algorithm inherited = calls.algorithm;
  if (!follows_allreduce && inherited != Algorithm::ring) inherited = Algorithm::hosts;
  if (step.action != Action::allreduce) inherited = keys.algorithm.value_or(inherited);
  step.algorithm = data.algorithm.value_or(inherited);

  const bool is_like_message =
      !reduces(step.action) ||
      (step.action == Action::reduce_scatter && step.algorithm != Algorithm::inc && !data.scheme);
  step.scheme = is_like_message ? keys.message_scheme : data.scheme.value_or(calls.request.scheme);

  const std::uint64_t width = info(step.dtype).bytes;
  if (!is_like_message && data.bytes % width != 0) {
    step.refuse_because(std::to_string(data.bytes) + " B is not a whole number of " +
                        name(step.dtype) + " elements");
  }
  if (!reduces(step.action) || data.bytes % width != 0 ||
      (is_like_message && !is_defined(step.dtype, step.op))) {
    step.dtype = Dtype::uint8;
    step.op = Op::bxor;
  }
  step.count = data.bytes / info(step.dtype).bytes;
}

Range add_strided_communicators(Workload& workload, std::uint32_t jobs, std::uint32_t job_ranks,
                                std::uint32_t size, std::uint32_t stride) {
  const std::size_t first = workload.communicators.size();
  workload.communicators.resize(first + std::size_t{jobs} * job_ranks / size);
  for (std::uint32_t rank = 0; rank < jobs * job_ranks; ++rank) {
    workload.communicators[first + strided_membership(rank, size, stride).communicator].push_back(
        rank);
  }
  return {first, workload.communicators.size()};
}

WorkloadKeys read_workload_keys(const Spec& spec, const Config& config) {
  const auto algorithm = [&](const std::string& key) {
    return static_cast<Algorithm>(spec.choice(key, kAlgorithmNames));
  };
  return {.repeat = spec.count("workload.repeat", 1, INT32_MAX),
          .message_scheme = spec.flag("workload.seal") ? "sealed" : "plain",
          .algorithm = spec.optional("workload.algorithm", algorithm),
          .job_ranks = config.network.hosts / config.jobs * config.host.ranks};
}

std::unique_ptr<Workload> read_workload(const Spec& spec, const Config& config) {
  const WorkloadKeys keys = read_workload_keys(spec, config);
  const bool is_trace = spec.is_set("workload.trace");
  const bool is_transformer = spec.is_set("workload.transformer");
  if (!is_trace && !is_transformer) return read_step_list(spec, config, keys);
  if (is_trace && is_transformer) refuse("workload.trace: remove it or workload.transformer");
  if (spec.length("workload.step") + spec.length("workload.group") +
          spec.numbers("workload.order").size() >
      0) {
    refuse(std::string(is_trace ? "workload.trace" : "workload.transformer") +
           ": it makes its own steps and groups; remove it or them");
  }
  return (is_trace ? read_trace : read_transformer)(spec, config, keys);
}

}  // namespace hear::sim
