// What switches are told about a run. It holds no workload and no key. Simulated keys follow from
// the public seed, but the switch library links nothing that could derive them.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <utility>

#include "hear/sim/plan/tree_plan.hpp"
#include "hear/sim/topology/topology.hpp"

namespace hear::sim {

class Fabric {
 public:
  explicit Fabric(Config own_config, std::shared_ptr<const Topology> own_topology = nullptr)
      : config(std::move(own_config)), topology(std::move(own_topology)) {}

  // Packets name their plan by its place in this table. It may grow while the run is under way.
  const TreePlan& tree_plan(std::uint32_t id) const {
    const std::lock_guard lock(mutex_);
    return tree_plans_[id];
  }
  TreePlan& add(TreePlan plan) {
    const std::lock_guard lock(mutex_);
    plan.id = static_cast<std::uint32_t>(tree_plans_.size());
    return tree_plans_.emplace_back(std::move(plan));
  }

  const Config config;
  std::shared_ptr<const Topology> topology;
  // Whether trees may be added during the run. A call under way keeps its share of a switch's
  // memory, so the calls together may briefly hold more memory than the switch has.
  bool trees_join_late = false;

 private:
  mutable std::mutex mutex_;
  std::deque<TreePlan> tree_plans_;
};

}  // namespace hear::sim
