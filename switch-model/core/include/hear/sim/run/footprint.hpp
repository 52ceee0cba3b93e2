// The memory and events that simulating a run will take, and the resources that the run treats as
// ideal.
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

struct RunFootprint : Footprint {
  std::vector<double> events_per_pass;  // by step, on all its communicators that run as packets
};

RunFootprint estimate_footprint(const Model& model);

// The resources that the run uses but does not charge for.
std::vector<std::string> ideal_resources(const Model& model);

}  // namespace hear::sim
