// The switches that reduce for some members, along shortest paths to a root in their middle.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "hear/sim/topology/topology.hpp"

namespace hear::sim {

struct TreeSwitch {
  std::vector<Port> child_ports;  // in order; the members on one NIC repeat its port
  std::optional<Port> parent_port;
  NodeId parent = 0;
  std::uint32_t place = 0;  // among its parent's children

  std::uint32_t children() const { return static_cast<std::uint32_t>(child_ports.size()); }
};

// The worst of the switches at one distance from the root, and of their links down.
struct TreeLevel {
  std::uint32_t children;
  Link link;
};

// How many trees use each switch, and each link towards their roots.
class TreeLoad {
 public:
  std::uint32_t on_switch(NodeId node) const { return count(switches_, node); }
  std::uint32_t on_link(NodeId node, Port port) const { return count(links_, link(node, port)); }
  void add(const Topology& topology, NodeId node, std::optional<Port> parent_port);

 private:
  using Counts = std::unordered_map<std::uint64_t, std::uint32_t>;

  static std::uint64_t link(NodeId node, Port port) { return std::uint64_t{node} << 32 | port; }
  static std::uint32_t count(const Counts& counts, std::uint64_t key) {
    const auto found = counts.find(key);
    return found == counts.end() ? 0 : found->second;
  }

  Counts switches_;
  Counts links_;
};

struct ReductionTree {
  // A member's switch, and its place among that switch's children.
  struct Leaf {
    NodeId node;
    std::uint32_t place;
  };

  // Of the roots and links that serve as well, it takes those that carry the fewest other trees.
  // It adds itself to `load`.
  ReductionTree(const Topology& topology, const std::vector<Address>& members, TreeLoad& load);

  // The port of a switch that leads down to a member, if one does.
  std::optional<Port> port_towards(NodeId node, std::uint32_t member) const;

  std::map<NodeId, TreeSwitch> switches;
  std::vector<Leaf> leaves;  // by member
  std::vector<TreeLevel> levels;
  bool is_scale_up;
};

}  // namespace hear::sim
