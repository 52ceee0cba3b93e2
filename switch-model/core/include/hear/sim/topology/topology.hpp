// Nodes, links and routes. Hosts are the first nodes, then come the network's switches, and last
// the scale-up switch of each host. A node's first ports lead to nodes with lower numbers. A host's
// ports are its NICs, and then each rank's link to the scale-up switch.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hear/sim/config/config.hpp"

namespace hear::sim {

using NodeId = std::uint32_t;
using Port = std::uint32_t;

struct Endpoint {
  NodeId node;
  Port port;
  Link link;
};

// A port of a host, to which packets are addressed.
struct Address {
  std::uint32_t host;
  Port port;

  auto operator<=>(const Address&) const = default;
};

// A dragonfly's groups are fully connected inside, and every two groups have as many links as their
// ports allow. A group's global links are ordered by the group that they lead to, and go to its
// switches round-robin.
struct DragonflyShape {
  DragonflyShape(const NetworkConfig& network, std::uint32_t nics);

  std::uint32_t nics_per_switch;
  std::uint32_t switches_per_group;
  std::uint32_t groups;
  std::uint32_t links_between_groups;
};

class Topology {
 public:
  // Without `all_paths`, links and routes that one reduction tree does not need are left out.
  Topology(const Config& config, bool all_paths);

  std::uint32_t hosts() const { return hosts_; }
  std::uint32_t nodes() const { return static_cast<std::uint32_t>(peers_.size()); }
  std::uint32_t nics() const { return nics_; }
  std::size_t links() const { return links_; }
  bool has_all_paths() const { return has_all_paths_; }
  bool is_scale_up_switch(NodeId node) const { return node >= network_nodes_; }
  bool is_scale_up_link(NodeId node, Port port) const {
    return is_scale_up_switch(node) || (node < hosts_ && port >= nics_);
  }
  // The far end of each of a node's ports.
  const std::vector<Endpoint>& peers(NodeId node) const { return peers_[node]; }
  const Endpoint& peer_of(Address address) const { return peers_[address.host][address.port]; }

  // A shortest route. Where there are several, destinations spread over them.
  Port route(NodeId switch_node, Address destination) const;
  // The links from one port to another.
  std::vector<Link> path(Address source, Address destination) const;

  bool is_tree() const { return !tree_places_.empty(); }
  // The first port that leads up, if any does, of a switch in a star or a fat tree.
  Port first_uplink(NodeId node) const { return tree_places_[node - hosts_].children; }
  // The distance between two switches. Only for a topology that has all its paths and is not a
  // tree.
  std::uint32_t hops(NodeId from, NodeId to) const {
    return distances_[std::size_t{to - hosts_} * (network_nodes_ - hosts_) + (from - hosts_)];
  }

 private:
  // Where a switch is in a star or a fat tree. A position is the number of a leaf port, counted
  // from the left. Ports 0 to `children` - 1 of the switch lead down, each to `span` positions.
  struct TreePlace {
    std::uint32_t first_position;
    std::uint32_t span;
    std::uint32_t children;
  };

  void connect(const Edge& edge);
  void build_tree(const NetworkConfig& network, bool all_paths);
  void build_graph(const std::vector<Edge>& edges, bool all_paths);
  void measure_from(NodeId first, std::uint8_t* hops) const;
  Port route_in_tree(NodeId switch_node, Address destination) const;
  Port route_in_graph(NodeId switch_node, Address destination) const;

  std::uint32_t hosts_;
  std::uint32_t nics_;
  bool has_all_paths_;
  std::uint32_t network_nodes_ = 0;
  std::size_t links_ = 0;
  std::vector<std::vector<Endpoint>> peers_;
  std::uint32_t rail_positions_ = 0;  // 0 without rails
  std::vector<TreePlace> tree_places_;
  std::vector<std::uint8_t> distances_;
};

}  // namespace hear::sim
