// From a component's parameters to the run that it is part of.
#pragma once

#include "events.hpp"

// These need events.hpp first.
#include <sst/core/eli/elibase.h>
#include <sst/core/params.h>

#include <string>
#include <vector>

#include "hear/sim/run/model.hpp"

namespace hear::sim::sst {

struct Run {
  explicit Run(const std::string& spec);

  Model model;
  std::string name;  // a hash of the spec, the same in every process
};

// A run is immutable and follows from the parameters alone, so a process builds it only once.
const Run& run_of(const SST::Params& params);

// For `sst-info`.
std::vector<SST::ElementInfoParam> documented_parameters(bool of_switch);

}  // namespace hear::sim::sst
