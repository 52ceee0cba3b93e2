// What `best` stands for. Closed forms know nothing of the links that messages share, so where they
// leave a doubt, the algorithms are tried on the machine itself.
#pragma once

#include "hear/sim/run/model.hpp"

namespace hear::sim {

// For each step, the fastest host algorithm, or `hosts` where the estimates' own choice stands.
std::vector<Algorithm> try_host_algorithms(const Config& config,
                                           const std::shared_ptr<const Workload>& workload);

}  // namespace hear::sim
