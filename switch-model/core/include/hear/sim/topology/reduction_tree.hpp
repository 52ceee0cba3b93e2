// A reduction tree: the switches that reduce for a group of ranks, its members. They lie on
// shortest paths from the members to a central root.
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
  std::vector<Port> child_ports;  // in order; a NIC's port appears once for each member on it
  std::optional<Port> parent_port;
  NodeId parent = 0;
  std::uint32_t place = 0;  // its index among its parent's children

  std::uint32_t children() const { return static_cast<std::uint32_t>(child_ports.size()); }
};

// The worst case among the switches at one distance from the root: the most children, and the
// lowest rate and highest latency of a link down.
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
  // A member's switch, and the member's index among that switch's children.
  struct Leaf {
    NodeId node;
    std::uint32_t place;
  };

  // Among equally good roots and links, the tree takes those that carry the fewest other trees. It
  // adds itself to `load`.
  ReductionTree(const Topology& topology, const std::vector<Address>& members, TreeLoad& load);

  // The port of a switch that leads down to a member, if one does.
  std::optional<Port> port_towards(NodeId node, std::uint32_t member) const;

  std::map<NodeId, TreeSwitch> switches;
  std::vector<Leaf> leaves;  // by member
  std::vector<TreeLevel> levels;
  bool is_scale_up;
};

}  // namespace hear::sim
