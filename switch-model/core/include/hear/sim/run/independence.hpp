// Communicators that share no link, switch or memory cannot slow each other down, so one such set
// can stand for the rest.
#pragma once

#include <cstdint>
#include <vector>

#include "hear/sim/plan/planner.hpp"

namespace hear::sim {

// Splits a step's communicators into independent sets, and returns the set whose busiest link has
// the most users. A tie goes to the set that uses the most links.
std::vector<std::uint32_t> representative_communicators(const Fabric& fabric,
                                                        const Placement& placement,
                                                        const Planner& planner, std::uint32_t step);

}  // namespace hear::sim
