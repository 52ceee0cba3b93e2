#include "hear/sim/topology/reduction_tree.hpp"

#include <set>
#include <tuple>
#include <unordered_map>

namespace hear::sim {
namespace {

// Shortest paths between switches, from one until all the leaves are reached.
struct Search {
  struct Reached {
    std::uint32_t hops;
    Port back;
  };

  Search(const Topology& topology, NodeId from, const std::set<NodeId>& leaves) : farthest(from) {
    std::vector<NodeId> queue{from};
    reached[from] = {0, 0};
    std::size_t found = leaves.count(from);
    for (std::size_t next = 0; found < leaves.size(); ++next) {
      const std::uint32_t hops = reached.at(queue[next]).hops + 1;
      for (const Endpoint& peer : topology.peers(queue[next])) {
        if (peer.node < topology.hosts() || reached.contains(peer.node)) continue;
        reached[peer.node] = {hops, peer.port};
        queue.push_back(peer.node);
        if (!leaves.contains(peer.node)) continue;
        farthest = peer.node;
        ++found;
      }
    }
  }

  std::unordered_map<NodeId, Reached> reached;
  NodeId farthest;
};

// Halfway between two leaves that are far apart.
NodeId middle_of(const Topology& topology, const std::set<NodeId>& leaves) {
  const Search search(topology, Search(topology, *leaves.begin(), leaves).farthest, leaves);
  NodeId node = search.farthest;
  for (std::uint32_t left = search.reached.at(node).hops / 2; left > 0; --left) {
    node = topology.peers(node)[search.reached.at(node).back].node;
  }
  return node;
}

}  // namespace

ReductionTree::ReductionTree(const Topology& topology, const std::vector<std::uint32_t>& hosts)
    : places(hosts.size()) {
  // For each switch, the port of each child and where to write the child's place.
  std::map<NodeId, std::vector<std::pair<Port, std::uint32_t*>>> children;
  std::set<NodeId> leaves;
  for (std::size_t member = 0; member < hosts.size(); ++member) {
    const Endpoint& leaf = topology.peers(hosts[member])[0];
    leaves.insert(leaf.node);
    children[leaf.node].emplace_back(leaf.port, &places[member]);
  }
  const bool spans_all = std::set(hosts.begin(), hosts.end()).size() == topology.hosts();
  const NodeId root = spans_all && topology.top() ? *topology.top() : middle_of(topology, leaves);

  const Search search(topology, root, leaves);
  for (NodeId node : leaves) {
    while (!switches.contains(node)) {
      TreeSwitch& here = switches[node];
      if (node == root) break;
      here.parent_port = search.reached.at(node).back;
      const Endpoint& parent = topology.peers(node)[*here.parent_port];
      children[parent.node].emplace_back(parent.port, &here.place);
      node = parent.node;
    }
  }

  for (auto& [node, list] : children) {
    std::ranges::sort(list);  // by port, and within a host by member
    TreeSwitch& here = switches.at(node);
    const std::uint32_t depth = search.reached.at(node).hops;
    if (depth >= levels.size()) levels.resize(depth + 1, {0, {INFINITY, 0}});
    TreeLevel& level = levels[depth];
    for (const auto& [port, place] : list) {
      *place = here.children();
      here.child_ports.push_back(port);
      const Link& link = topology.peers(node)[port].link;
      level = {
          std::max(level.children, here.children()),
          {std::min(level.link.rate, link.rate), std::max(level.link.latency_ps, link.latency_ps)}};
    }
  }
}

}  // namespace hear::sim
