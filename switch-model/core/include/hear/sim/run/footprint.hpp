// What a run will ask of the machine that simulates it, and what it leaves out.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hear/sim/run/model.hpp"

namespace hear::sim {

struct Footprint {
  double memory_bytes = 0;  // an estimate of an engine's peak
  double events = 0;        // packet groups times the links that they cross
  // The bytes of packets on their way up a tree, which take memory only on an engine that fills
  // them as they leave.
  double in_flight_bytes = 0;
};

// Of one pass through a call.
Footprint estimate_footprint(const NetworkConfig& network, const CallPlan& call);
Footprint estimate_footprint(const Model& model);

// The resources that the run uses but does not charge for.
std::vector<std::string> ideal_resources(const Model& model);

}  // namespace hear::sim
