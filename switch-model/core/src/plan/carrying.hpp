// Which elements of a call travel as real bytes, and how far their results may be off.
#pragma once

#include "hear/sim/plan/call_plan.hpp"

namespace hear::sim {

// Chooses the elements to check among the first `end` of a slice. The last round carries those, and
// each earlier round what the next one needs.
void choose_carried(const Config& config, Payload payload, std::uint64_t end, CallPlan& call);

// Of the scheme, and of the sums inside the hosts that come before it.
ErrorBound error_bound_of(const CallPlan& call);

// Refuses a fault that no call gives its packet.
void require_faults_to_strike(const Trouble& trouble, const std::vector<const CallPlan*>& calls);

}  // namespace hear::sim
