#pragma once

#include <memory>

#include "hear/sim/node/node.hpp"

namespace hear::sim {

// A store-and-forward switch that reduces what its children send and multicasts the result.
// It forwards what hosts send each other. The fabric must outlive it.
std::unique_ptr<Node> make_switch(const Fabric& fabric, NodeId id);

}  // namespace hear::sim
