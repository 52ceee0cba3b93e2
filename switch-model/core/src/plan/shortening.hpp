// Cutting a long call short, so that two short runs of it give its time by extrapolation.
#pragma once

#include "hear/sim/plan/call_plan.hpp"

namespace hear::sim {

// None if the phase is short already, or if its time is not linear in any length.
std::optional<Shortening> shortening_of(const NetworkConfig& network, const PhasePlan& phase);

// Cuts the phase to `length`. Returns how many elements at the start of the vector still get the
// right result.
std::uint64_t shorten(PhasePlan& phase, std::uint64_t length);

}  // namespace hear::sim
