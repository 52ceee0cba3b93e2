// The two ways in which a rank can carry out a communicating operation. `start` is now.
#pragma once

#include "host/rank.hpp"

namespace hear::sim {

// Simulates the operation packet by packet.
std::unique_ptr<Activity> start_call(Rank& rank, const Scoreboard::Entry& entry,
                                     const Moment& start);

// Charges the cost that an earlier run found. The operation takes that run's time, or longer if
// other operations hold the cores, engines and links that it used.
std::unique_ptr<Activity> start_known_cost_call(Rank& rank, const Scoreboard::Entry& entry,
                                                const Moment& start, const KnownCost& cost);

}  // namespace hear::sim
