// What a run will ask of the machine that simulates it, and what it leaves out.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hear/sim/run/model.hpp"

namespace hear::sim {

struct Footprint {
  double memory_bytes = 0;  // an estimate of an engine's peak
  double events = 0;        // trains times the links that they cross
};

Footprint estimate_footprint(const Model& model);

// The resources that the run uses but does not charge for.
std::vector<std::string> ideal_resources(const Model& model);

}  // namespace hear::sim
