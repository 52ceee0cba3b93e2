// Nodes, links and routes. Hosts are nodes 0 to hosts - 1, and have port 0. A node's first ports
// lead to nodes with lower numbers.
#pragma once

#include <cstdint>
#include <functional>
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

class Topology {
 public:
  // Without `all_paths`, links and routes that no reduction tree needs may be left out.
  Topology(const NetworkConfig& network, bool all_paths);
  Topology(const Topology&) = delete;
  Topology& operator=(const Topology&) = delete;

  std::uint32_t hosts() const { return hosts_; }
  std::uint32_t nodes() const { return static_cast<std::uint32_t>(peers_.size()); }
  std::size_t links() const { return links_; }
  // The far end of each of a node's ports.
  const std::vector<Endpoint>& peers(NodeId node) const { return peers_[node]; }

  // A shortest route. Where there are several, destinations spread over them.
  Port route(NodeId switch_node, std::uint32_t host) const { return route_(switch_node, host); }
  // The first switch of a tree's top level; other shapes have none.
  std::optional<NodeId> top() const { return top_; }

 private:
  struct Edge {
    NodeId higher;
    NodeId lower;
    Link link;
  };

  void connect(const Edge& edge);
  void build_tree(const NetworkConfig& network, bool all_paths);
  static std::vector<Edge> dragonfly_edges(const NetworkConfig& network);
  static std::vector<Edge> listed_edges(const NetworkConfig& network);
  void build_graph(std::vector<Edge> edges, bool all_paths);
  void route_by_distance();

  std::uint32_t hosts_;
  std::size_t links_ = 0;
  std::vector<std::vector<Endpoint>> peers_;
  std::function<Port(NodeId, std::uint32_t)> route_;
  std::optional<NodeId> top_;
};

}  // namespace hear::sim
