#pragma once

#include <cstdint>
#include <memory>

#include "hear/secret.hpp"
#include "hear/sim/node/node.hpp"
#include "hear/sim/plan/planner.hpp"
#include "hear/sim/program/programs.hpp"

namespace hear::sim {

// What all hosts know of a run. It must outlive them.
struct Job {
  const Fabric& fabric;
  const Placement& placement;
  const Workload& workload;
  const Programs& programs;
  const Planner& planner;
  Secret secret;
};

// A host with its ranks, its memory and its NICs.
std::unique_ptr<Node> make_host(const Job& job, std::uint32_t host);

}  // namespace hear::sim
