#pragma once

#include <string>
#include <vector>

#include "hear/sim/run/model.hpp"

namespace hear::sim {

// Runs the model to its end and returns each node's report. SimGrid allows this once per process.
std::vector<Record> run_on_simgrid(const Model& model);

std::string simgrid_version();

}  // namespace hear::sim
