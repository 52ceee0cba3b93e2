#pragma once

#include <string>
#include <vector>

#include "hear/sim/run/model.hpp"

namespace hear::sim {

// Runs the model to its end and returns the nodes' reports. SimGrid allows this once per process.
std::vector<Report> run_on_simgrid(const Model& model);

std::string simgrid_version();

}  // namespace hear::sim
