// The switches that reduce for some members, along shortest paths to a root in their middle.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "hear/sim/topology/topology.hpp"

namespace hear::sim {

struct TreeSwitch {
  std::vector<Port> child_ports;  // in order; the members of one host repeat its port
  std::optional<Port> parent_port;
  std::uint32_t place = 0;  // among its parent's children

  std::uint32_t children() const { return static_cast<std::uint32_t>(child_ports.size()); }
};

// The worst of the switches at one distance from the root, and of their links down.
struct TreeLevel {
  std::uint32_t children;
  Link link;
};

struct ReductionTree {
  // `hosts` has the host of each member.
  ReductionTree(const Topology& topology, const std::vector<std::uint32_t>& hosts);

  std::map<NodeId, TreeSwitch> switches;
  std::vector<std::uint32_t> places;  // of each member among its switch's children
  std::vector<TreeLevel> levels;
};

}  // namespace hear::sim
