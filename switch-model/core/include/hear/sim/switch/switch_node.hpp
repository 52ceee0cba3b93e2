#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "hear/sim/node/node.hpp"

namespace hear::sim {

// A store-and-forward switch that reduces what its children send and multicasts the result.
// It forwards what hosts send each other. The fabric must outlive it.
std::unique_ptr<Node> make_switch(const Fabric& fabric, NodeId id);

// What a switch has done so far, for an engine that publishes statistics during the run.
struct SwitchUsage {
  struct OfAlu {
    std::uint64_t operand_bytes = 0;
    Time busy_ps = 0;
  };

  std::array<OfAlu, kLaneOpNames.size()> alus;  // by lane operation
  std::uint64_t memory_bytes = 0;               // the memory of the slots that hold packets now
};

// `node` is one that `make_switch` made.
SwitchUsage usage_of_switch(Node& node);

}  // namespace hear::sim
