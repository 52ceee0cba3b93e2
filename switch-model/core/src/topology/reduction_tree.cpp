#include "hear/sim/topology/reduction_tree.hpp"

#include <set>
#include <tuple>

namespace hear::sim {
namespace {

using Switches = std::set<NodeId>;
using ParentPorts = std::map<NodeId, std::optional<Port>>;  // the root has none

// Every switch of a level takes the same uplink, which is what makes their paths meet.
ParentPorts climb_tree(const Topology& topology, Switches level, bool to_the_top,
                       const TreeLoad& load) {
  ParentPorts ports;
  while (true) {
    const NodeId first = *level.begin();
    const auto uplinks =
        static_cast<Port>(topology.peers(first).size()) - topology.first_uplink(first);
    if (uplinks == 0 || (level.size() == 1 && !to_the_top)) {
      ports[first];
      return ports;
    }
    const auto cost_of = [&](Port uplink) {
      std::uint32_t busiest_link = 0;
      std::uint32_t busiest_parent = 0;
      for (const NodeId node : level) {
        const Port port = topology.first_uplink(node) + uplink;
        busiest_link = std::max(busiest_link, load.on_link(node, port));
        busiest_parent = std::max(busiest_parent, load.on_switch(topology.peers(node)[port].node));
      }
      return std::tuple(busiest_link, busiest_parent, uplink);
    };
    auto best = cost_of(0);
    for (Port uplink = 1; uplink < uplinks && std::get<1>(best) > 0; ++uplink) {
      best = std::min(best, cost_of(uplink));
    }
    Switches parents;
    for (const NodeId node : level) {
      const Port port = topology.first_uplink(node) + std::get<2>(best);
      ports[node] = port;
      parents.insert(topology.peers(node)[port].node);
    }
    level = std::move(parents);
  }
}

// A breadth-first search over the switches, which stops once it has reached all the leaves.
struct Search {
  struct Reached {
    std::uint32_t hops;
    Port back;
  };

  Search(const Topology& topology, NodeId from, const Switches& leaves) : farthest(from) {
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

// The switch halfway between two leaves that are far apart.
NodeId middle_of(const Topology& topology, const Switches& leaves) {
  const Search search(topology, Search(topology, *leaves.begin(), leaves).farthest, leaves);
  NodeId node = search.farthest;
  for (std::uint32_t left = search.reached.at(node).hops / 2; left > 0; --left) {
    node = topology.peers(node)[search.reached.at(node).back].node;
  }
  return node;
}

// The seconds that a link takes for one byte of each tree on it, the new tree included.
double time_on(const Topology& topology, const TreeLoad& load, NodeId node, Port port) {
  return (load.on_link(node, port) + 1) / topology.peers(node)[port].link.rate;
}

// Where a path has a choice, it avoids links that are slow or carry other trees.
ParentPorts paths_to(const Topology& topology, NodeId root, const Switches& leaves,
                     const TreeLoad& load) {
  const Search search(topology, root, leaves);
  ParentPorts ports{{root, std::nullopt}};
  for (NodeId node : leaves) {
    while (!ports.contains(node)) {
      const std::vector<Endpoint>& peers = topology.peers(node);
      const Search::Reached& here = search.reached.at(node);
      Port best = here.back;
      for (Port port = 0; port < peers.size(); ++port) {
        const auto there = search.reached.find(peers[port].node);
        if (there != search.reached.end() && there->second.hops < here.hops &&
            time_on(topology, load, node, port) < time_on(topology, load, node, best)) {
          best = port;
        }
      }
      ports[node] = best;
      node = peers[best].node;
    }
  }
  return ports;
}

// The candidates for the root: switches no farther from the leaves than `middle` is. The least used
// come first, and `middle` wins a tie.
std::vector<NodeId> idlest_roots(const Topology& topology, NodeId middle, const Switches& leaves,
                                 const TreeLoad& load) {
  constexpr std::size_t kMostTried = 32;
  const auto height_at = [&](NodeId root) {
    std::uint32_t height = 0;
    for (const NodeId leaf : leaves) height = std::max(height, topology.hops(root, leaf));
    return height;
  };
  const std::uint32_t height = height_at(middle);
  std::vector<NodeId> roots{middle};
  for (NodeId node = topology.hosts(); !topology.is_scale_up_switch(node); ++node) {
    if (node != middle && topology.hops(node, *leaves.begin()) <= height &&
        height_at(node) <= height) {
      roots.push_back(node);
    }
  }
  std::ranges::sort(roots, {}, [&](NodeId node) {
    return std::tuple(load.on_switch(node), node != middle, node);
  });
  roots.resize(std::min(roots.size(), kMostTried));
  return roots;
}

ParentPorts span_graph(const Topology& topology, const Switches& leaves, const TreeLoad& load) {
  const NodeId middle = middle_of(topology, leaves);
  if (!topology.has_all_paths()) return paths_to(topology, middle, leaves, load);
  ParentPorts best;
  double best_time = INFINITY;
  for (const NodeId root : idlest_roots(topology, middle, leaves, load)) {
    ParentPorts ports = paths_to(topology, root, leaves, load);
    double slowest = 0;
    for (const auto& [node, port] : ports) {
      if (port) slowest = std::max(slowest, time_on(topology, load, node, *port));
    }
    if (slowest < best_time) std::tie(best, best_time) = std::pair(std::move(ports), slowest);
  }
  return best;
}

ParentPorts choose_paths(const Topology& topology, const std::vector<Address>& members,
                         const TreeLoad& load) {
  Switches leaves;
  std::vector<std::uint32_t> hosts;
  for (const Address& member : members) {
    leaves.insert(leaves.end(), topology.peer_of(member).node);
    hosts.push_back(member.host);
  }
  if (topology.is_scale_up_switch(*leaves.begin())) return {{*leaves.begin(), std::nullopt}};
  if (!topology.is_tree()) return span_graph(topology, leaves, load);
  // A tree over all hosts climbs to the top, even where `network.levels` asks for more levels than
  // the hosts need.
  std::ranges::sort(hosts);
  hosts.erase(std::ranges::unique(hosts).begin(), hosts.end());
  const bool has_every_nic = hosts.size() == topology.hosts() && topology.nics() == 1;
  return climb_tree(topology, std::move(leaves), has_every_nic, load);
}

}  // namespace

// A tree's results come down the link that its operands go up, so both directions count as used.
void TreeLoad::add(const Topology& topology, NodeId node, std::optional<Port> parent_port) {
  ++switches_[node];
  if (!parent_port) return;
  const Endpoint& parent = topology.peers(node)[*parent_port];
  ++links_[link(node, *parent_port)];
  ++links_[link(parent.node, parent.port)];
}

ReductionTree::ReductionTree(const Topology& topology, const std::vector<Address>& members,
                             TreeLoad& load)
    : leaves(members.size()),
      is_scale_up(topology.is_scale_up_link(members[0].host, members[0].port)) {
  // For each switch, the port of each child and where to write the child's place.
  std::map<NodeId, std::vector<std::pair<Port, std::uint32_t*>>> children;
  for (std::size_t member = 0; member < members.size(); ++member) {
    const Endpoint& leaf = topology.peer_of(members[member]);
    leaves[member].node = leaf.node;
    children[leaf.node].emplace_back(leaf.port, &leaves[member].place);
  }
  for (const auto& [node, port] : choose_paths(topology, members, load)) {
    load.add(topology, node, port);
    TreeSwitch& here = switches[node];
    here.parent_port = port;
    if (!port) continue;
    const Endpoint& parent = topology.peers(node)[*port];
    here.parent = parent.node;
    children[parent.node].emplace_back(parent.port, &here.place);
  }

  for (auto& [node, list] : children) {
    std::ranges::sort(list);  // by port, and on one NIC by member
    TreeSwitch& here = switches.at(node);
    std::size_t depth = 0;
    for (const TreeSwitch* up = &here; up->parent_port; up = &switches.at(up->parent)) ++depth;
    if (depth >= levels.size()) levels.resize(depth + 1, {0, {kIdeal, 0}});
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

std::optional<Port> ReductionTree::port_towards(NodeId node, std::uint32_t member) const {
  for (Leaf child = leaves[member];;) {
    const TreeSwitch& here = switches.at(child.node);
    if (child.node == node) return here.child_ports[child.place];
    if (!here.parent_port) return std::nullopt;
    child = {here.parent, here.place};
  }
}

}  // namespace hear::sim
