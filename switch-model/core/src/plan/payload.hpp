// Which elements of a call travel as real bytes, and how far their results may be off.
#pragma once

#include "hear/sim/plan/call_plan.hpp"

namespace hear::sim {

// Chooses the elements to check among the first `end` of a slice. The last round carries those, and
// each earlier round what the next one needs.
void choose_carried(const Config& config, Payload payload, std::uint64_t end, CallPlan& call);

// The error bound of the scheme, together with that of the sums inside the hosts that precede it.
ErrorBound error_bound_of(const CallPlan& call);

// Refuses a fault whose packet does not exist in any call, or carries no bytes.
void require_faults_can_occur(const FaultConfig& faults, const std::vector<const CallPlan*>& calls);

}  // namespace hear::sim
