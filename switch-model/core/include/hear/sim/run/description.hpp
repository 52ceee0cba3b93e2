// How a run's calls were planned, for its result.
#pragma once

#include <string>

#include "hear/sim/run/model.hpp"

namespace hear::sim {

// A JSON list: each step as its first communicator runs it, and as any other does in another way.
std::string describe_calls(const Model& model);

}  // namespace hear::sim
