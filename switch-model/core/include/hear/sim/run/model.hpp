// A whole run, checked and ready for an engine. Nodes on any thread can read it.
#pragma once

#include <memory>

#include "hear/sim/host/host_node.hpp"

namespace hear::sim {

class Model {
 public:
  // Refuses a spec that cannot run, naming the key. `scheme` replaces those that the spec names.
  explicit Model(const Spec& spec, const std::shared_ptr<const Scheme>& scheme = nullptr);
  // For programs from any other source. `topology` may be that of another model of the same
  // network.
  Model(Config config, std::shared_ptr<const Workload> workload,
        std::shared_ptr<const Topology> topology = nullptr,
        const std::shared_ptr<const Scheme>& scheme = nullptr);

  const Fabric& fabric() const { return fabric_; }
  const Config& config() const { return fabric_.config; }
  const Topology& topology() const { return *fabric_.topology; }
  const Placement& placement() const { return placement_; }
  const Workload& workload() const { return *workload_; }
  const Programs& programs() const { return programs_; }
  const Planner& planner() const { return planner_; }

  // The communicators that run when this step is simulated alone.
  std::vector<std::uint32_t> communicators_of_only(std::uint32_t step) const;

  // The model must outlive its nodes.
  std::unique_ptr<Node> make_node(NodeId id) const;

 private:
  struct Source;
  Model(Source source, const std::shared_ptr<const Scheme>& scheme);

  Fabric fabric_;
  Placement placement_;
  std::shared_ptr<const Workload> workload_;
  Planner planner_;
  Programs programs_;
  Job job_;
};

}  // namespace hear::sim
