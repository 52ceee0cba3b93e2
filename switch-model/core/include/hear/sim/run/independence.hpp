// Communicators that share no link, switch or memory cannot slow each other down, so one such set
// can stand for the rest.
#pragma once

#include <cstdint>
#include <vector>

#include "hear/sim/plan/planner.hpp"

namespace hear::sim {

// Of the independent sets among a step's communicators, the one whose links are the most crowded,
// and then the one that uses the most links.
std::vector<std::uint32_t> representative_communicators(const Fabric& fabric,
                                                        const Placement& placement,
                                                        const Planner& planner, std::uint32_t step);

}  // namespace hear::sim
