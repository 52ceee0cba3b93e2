#include "hear/sim/run/model.hpp"

#include <utility>

#include "hear/sim/run/independence.hpp"
#include "hear/sim/switch/switch_node.hpp"
#include "run/trials.hpp"

namespace hear::sim {
namespace {

// Each run of a single step within an abridged run counts its calls from zero, so each needs keys
// of its own.
Secret job_secret(const Config& config) {
  Secret secret = Secret::from_seed(config.seed);
  const Abridgement& abridged = config.run.abridged;
  if (!abridged.only_step) return secret;
  return secret.derive("probe", {std::uint64_t{*abridged.only_step}, abridged.length.value_or(0)});
}

}  // namespace

struct Model::Source {
  explicit Source(const Spec& spec) : config(spec), workload(read_workload(spec, config)) {
    spec.require_all_read();
    if (config.calls.wants_best && !config.run.host_algorithms) {
      config.run.host_algorithms = try_host_algorithms(config, workload);
    }
  }

  Config config;
  std::shared_ptr<const Workload> workload;
};

Model::Model(const Spec& spec, const std::shared_ptr<const Scheme>& scheme)
    : Model(Source(spec), scheme) {}

Model::Model(Source source, const std::shared_ptr<const Scheme>& scheme)
    : Model(std::move(source.config), std::move(source.workload), nullptr, scheme) {}

Model::Model(Config config, std::shared_ptr<const Workload> workload,
             std::shared_ptr<const Topology> topology, const std::shared_ptr<const Scheme>& scheme)
    : fabric_(std::move(config), std::move(topology)),
      placement_(fabric_.config),
      workload_(std::move(workload)),
      planner_(fabric_, *workload_, placement_, scheme),
      programs_(*workload_, fabric_.config.run.abridged,
                communicators_of_only(fabric_.config.run.abridged.only_step.value_or(UINT32_MAX))),
      job_{fabric_, placement_, *workload_, programs_, planner_, job_secret(fabric_.config)} {
  fabric_.trees_join_late = workload_->is_live;
}

std::vector<std::uint32_t> Model::communicators_of_only(std::uint32_t step) const {
  return representative_communicators(fabric_, placement_, planner_, step);
}

std::unique_ptr<Node> Model::make_node(NodeId id) const {
  return id < topology().hosts() ? make_host(job_, id) : make_switch(fabric_, id);
}

}  // namespace hear::sim
