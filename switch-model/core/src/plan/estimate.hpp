// Closed forms for the time of one allreduce, good enough to choose a scheme before a run.
#pragma once

#include "hear/sim/run/model.hpp"

namespace hear::sim {

// Picoseconds on an idle network, with the rounds one after another. It is infinite if the switches
// cannot serve the scheme and the hosts may not. `topology` has all its paths.
double estimate_time(const Config& config, const Topology& topology, const Team& team,
                     Algorithm asked, const Reduction& reduction);

}  // namespace hear::sim
