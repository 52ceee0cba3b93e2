// The two ways in which a rank can carry out a communicating operation. `start` is now.
#pragma once

#include "host/rank.hpp"

namespace hear::sim {

// Packet by packet.
std::unique_ptr<Activity> start_call(Rank& rank, const Scoreboard::Entry& entry,
                                     const Moment& start);

// From what an earlier run found. It takes that run's time, or longer where other operations hold
// the cores, engines and links that it used.
std::unique_ptr<Activity> start_replay(Rank& rank, const Scoreboard::Entry& entry,
                                       const Moment& start, const KnownCost& cost);

}  // namespace hear::sim
