// How a run's calls were planned, for its result.
#pragma once

#include <string>

#include "hear/sim/run/model.hpp"

namespace hear::sim {

// A JSON list that describes each step's call on its first communicator, and on any other where the
// call is planned differently.
std::string describe_calls(const Model& model);

}  // namespace hear::sim
