// Nodes, links, routes and the reduction tree. Hosts are nodes 0 to hosts - 1, and have port 0.
#pragma once

#include <cstdint>
#include <vector>

#include "hear/sim/config.hpp"

namespace hear::sim {

using NodeId = std::uint32_t;
using Port = std::uint32_t;

struct Endpoint {
  NodeId node;
  Port port;
};

// Ports 0 to `children` - 1 lead down, each to `hosts_per_child` hosts; the rest lead up.
// A switch of the reduction tree reaches its parent through the first of those.
struct SwitchPlace {
  std::uint32_t first_host;
  std::uint32_t hosts_per_child;
  std::uint32_t children;
  bool in_tree;
};

class Topology {
 public:
  // Without `all_paths`, only the reduction tree is built.
  Topology(const NetworkConfig& network, bool all_paths);

  std::uint32_t hosts() const { return hosts_; }
  std::uint32_t nodes() const { return static_cast<std::uint32_t>(peers_.size()); }
  std::size_t links() const { return links_; }
  // The far end of each of a node's ports.
  const std::vector<Endpoint>& peers(NodeId node) const { return peers_[node]; }
  const SwitchPlace& place(NodeId switch_node) const { return places_[switch_node - hosts_]; }

  // The most children of any tree switch, for each level from the hosts up.
  const std::vector<std::uint32_t>& fan_in() const { return fan_in_; }
  std::uint32_t height() const { return static_cast<std::uint32_t>(fan_in_.size()); }

  // Upward routes spread by destination, so that no two destinations share a link down.
  Port route(NodeId switch_node, std::uint32_t destination) const;

 private:
  void add_level(std::uint32_t fan_in, std::uint32_t parents_per_child);

  std::uint32_t hosts_;
  std::size_t links_ = 0;
  std::vector<std::vector<Endpoint>> peers_;
  std::vector<SwitchPlace> places_;
  std::vector<std::uint32_t> fan_in_;

  // The top level so far: groups of `width` nodes, each group above the same `span` hosts.
  struct {
    NodeId first = 0;
    std::uint32_t width = 1;
    std::uint32_t span = 1;
  } top_;
};

}  // namespace hear::sim
