// Chooses the algorithm that `best` stands for. The estimates ignore links that messages share, so
// algorithms with close estimates are compared in short simulations, the trials.
#pragma once

#include "hear/sim/run/model.hpp"

namespace hear::sim {

// For each step, the fastest host algorithm, or `hosts` where the estimates' own choice stands.
std::vector<Algorithm> try_host_algorithms(const Config& config,
                                           const std::shared_ptr<const Workload>& workload);

}  // namespace hear::sim
