#include "program/sources.hpp"

namespace hear::sim {

void WorkStep::refuse_because(const std::string& reason) const {
  refuse(name.empty() ? reason : "workload: step \"" + name + "\": " + reason);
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

std::unique_ptr<Workload> read_workload(const Spec& spec, const Config& config) {
  const auto algorithm = [&](const std::string& key) {
    return static_cast<Algorithm>(spec.choice(key, kAlgorithmNames));
  };
  const WorkloadKeys keys{.repeat = spec.count("workload.repeat", 1, INT32_MAX),
                          .message_scheme = spec.flag("workload.seal") ? "sealed" : "plain",
                          .algorithm = spec.optional("workload.algorithm", algorithm),
                          .job_ranks = config.network.hosts / config.jobs * config.host.ranks};
  if (spec.is_set("workload.trace")) refuse("workload.trace: this build reads no traces");
  if (!spec.is_set("workload.transformer")) return read_step_list(spec, config, keys);
  if (spec.length("workload.step") + spec.length("workload.group") +
          spec.numbers("workload.order").size() >
      0) {
    refuse("workload.transformer: it makes its own steps and groups; remove it or them");
  }
  return read_transformer(spec, config, keys);
}

}  // namespace hear::sim
