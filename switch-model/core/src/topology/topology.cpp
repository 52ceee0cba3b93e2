// Graphs of any shape, with routes from a table of distances between switches.
#include "hear/sim/topology/topology.hpp"

#include <algorithm>
#include <numeric>
#include <string>
#include <tuple>

#include "hear/sim/config/random.hpp"

namespace hear::sim {
namespace {

// The table of distances takes the square of this number in bytes.
constexpr std::uint32_t kMaxSwitches = 16384;
constexpr std::uint8_t kUnreached = UINT8_MAX;

std::vector<Edge> dragonfly_edges(const NetworkConfig& network, std::uint32_t nics) {
  const DragonflyShape shape(network, nics);
  const std::uint32_t per_group = shape.switches_per_group;
  const std::uint32_t parallel = shape.links_between_groups;
  const std::uint32_t all_nics = network.hosts * nics;
  std::vector<Edge> edges;
  edges.reserve(all_nics);
  const auto node = [&](std::uint32_t group, std::uint32_t member) {
    return network.hosts + group * per_group + member;
  };
  for (std::uint32_t nic = 0; nic < all_nics; ++nic) {
    edges.push_back({node(0, nic / shape.nics_per_switch), nic / nics, network.tiers[0]});
  }
  for (std::uint32_t group = 0; group < shape.groups; ++group) {
    for (std::uint32_t member = 0; member < per_group; ++member) {
      for (std::uint32_t other = 0; other < member; ++other) {
        edges.push_back({node(group, member), node(group, other), network.tiers[1]});
      }
    }
    for (std::uint32_t other = 0; other < group; ++other) {
      for (std::uint32_t link = 0; link < parallel; ++link) {
        edges.push_back({node(group, (other * parallel + link) % per_group),
                         node(other, ((group - 1) * parallel + link) % per_group),
                         network.tiers[2]});
      }
    }
  }
  return edges;
}

std::vector<Edge> listed_edges(const NetworkConfig& network) {
  if (network.edges.empty()) refuse("network.edges: a custom topology needs a list of links");
  for (const Edge& edge : network.edges) {
    if (edge.higher == edge.lower || edge.higher < network.hosts) {
      refuse("network.edges: a link joins two hosts, or a node with itself");
    }
    if (edge.higher - network.hosts >= kMaxSwitches) {
      refuse("network.edges: a fabric has at most " + std::to_string(kMaxSwitches) + " switches");
    }
  }
  return network.edges;
}

}  // namespace

DragonflyShape::DragonflyShape(const NetworkConfig& network, std::uint32_t nics) {
  const auto given_or = [&](std::uint32_t given, std::uint32_t share_of_radix) {
    return given > 0 ? given : std::clamp(network.radix / share_of_radix, 1U, 1024U);
  };
  nics_per_switch = given_or(network.hosts_per_switch, 4);
  const std::uint32_t all_nics = network.hosts * nics;
  const auto leaves = static_cast<std::uint32_t>(ceil_div(all_nics, nics_per_switch));
  switches_per_group = std::min(given_or(network.switches_per_group, 2), leaves);
  groups = static_cast<std::uint32_t>(ceil_div(leaves, switches_per_group));
  const std::uint32_t global_ports = switches_per_group * given_or(network.global_links, 4);
  const std::uint32_t most_groups = std::min(global_ports + 1, kMaxSwitches / switches_per_group);
  if (groups > most_groups) {
    refuse(
        "network.hosts: this dragonfly holds " +
        std::to_string(std::uint64_t{most_groups} * switches_per_group * nics_per_switch / nics) +
        " hosts, not " + std::to_string(network.hosts) +
        "; raise network.radix or the network.dragonfly keys");
  }
  links_between_groups = groups > 1 ? global_ports / (groups - 1) : 0;
}

Topology::Topology(const Config& config, bool all_paths)
    : hosts_(config.network.hosts),
      nics_(config.host.nics),
      has_all_paths_(all_paths),
      peers_(hosts_) {
  switch (config.network.shape) {
    case Shape::dragonfly: build_graph(dragonfly_edges(config.network, nics_), all_paths); break;
    case Shape::custom: build_graph(listed_edges(config.network), all_paths); break;
    case Shape::star:
    case Shape::fat_tree: build_tree(config.network, all_paths); break;
  }
  network_nodes_ = nodes();
  for (std::uint32_t host = 0; config.host.scale_up && host < hosts_; ++host) {
    for (std::uint32_t rank = 0; rank < config.host.ranks; ++rank) {
      connect({network_nodes_ + host, host, config.host.scale_up->link});
    }
  }
}

void Topology::connect(const Edge& edge) {
  if (edge.higher >= nodes()) peers_.resize(edge.higher + 1);
  auto& higher = peers_[edge.higher];
  auto& lower = peers_[edge.lower];
  higher.push_back({edge.lower, static_cast<Port>(lower.size()), edge.link});
  lower.push_back({edge.higher, static_cast<Port>(higher.size() - 1), edge.link});
  ++links_;
}

Port Topology::route(NodeId switch_node, Address destination) const {
  if (is_scale_up_switch(switch_node)) return destination.port - nics_;
  return is_tree() ? route_in_tree(switch_node, destination)
                   : route_in_graph(switch_node, destination);
}

std::vector<Link> Topology::path(Address source, Address destination) const {
  const Endpoint* next = &peer_of(source);
  std::vector<Link> links{next->link};
  while (next->node >= hosts_) {
    next = &peers_[next->node][route(next->node, destination)];
    links.push_back(next->link);
  }
  return links;
}

void Topology::build_graph(const std::vector<Edge>& edges, bool all_paths) {
  // A host's links stay in the order given, which is that of its NICs.
  std::vector<std::size_t> order(edges.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) {
    const Edge& edge = edges[index];
    return edge.lower < hosts_
               ? std::tuple(NodeId{0}, edge.lower, 0.0, Time{0}, index)
               : std::tuple(edge.higher, edge.lower, edge.link.rate, edge.link.latency_ps, index);
  });
  for (const std::size_t index : order) connect(edges[index]);
  for (std::uint32_t host = 0; host < hosts_; ++host) {
    if (peers_[host].size() != nics_) {
      refuse("network.edges: every host needs one link for each NIC, but host.nics is " +
             std::to_string(nics_) + " and host " + std::to_string(host) + " has " +
             std::to_string(peers_[host].size()));
    }
  }
  // Without all paths, one row of distances is enough to show that the fabric is connected.
  const std::size_t switches = nodes() - hosts_;
  const std::size_t rows = all_paths ? switches : 1;
  distances_.resize(rows * switches);
  for (std::uint32_t row = 0; row < rows; ++row) {
    measure_from(hosts_ + row, &distances_[row * switches]);
  }
}

// Writes the distance from `first` to each switch, indexed from the first switch.
void Topology::measure_from(NodeId first, std::uint8_t* hops) const {
  std::fill_n(hops, nodes() - hosts_, kUnreached);
  hops[first - hosts_] = 0;
  std::vector<NodeId> queue{first};
  for (std::size_t next = 0; next < queue.size(); ++next) {
    for (const Endpoint& peer : peers_[queue[next]]) {
      if (peer.node < hosts_ || hops[peer.node - hosts_] != kUnreached) continue;
      hops[peer.node - hosts_] = hops[queue[next] - hosts_] + 1;
      if (hops[peer.node - hosts_] == kUnreached) {
        refuse("network.edges: some route crosses more than 254 switches");
      }
      queue.push_back(peer.node);
    }
  }
  if (queue.size() < nodes() - hosts_) {
    refuse("network.edges: the fabric falls into parts that no link joins");
  }
}

Port Topology::route_in_graph(NodeId switch_node, Address destination) const {
  const Endpoint& last = peer_of(destination);
  if (last.node == switch_node) return last.port;
  const std::vector<Endpoint>& peers = peers_[switch_node];
  const std::uint32_t hops_left = hops(switch_node, last.node);
  const auto is_nearer = [&](const Endpoint& peer) {
    return peer.node >= hosts_ && hops(peer.node, last.node) < hops_left;
  };
  const auto choices = std::max<std::size_t>(std::ranges::count_if(peers, is_nearer), 1);
  // Hashed, as in ECMP, so that one switch's choice does not decide the next one's.
  const std::uint32_t nic = destination.host * nics_ + destination.port;
  std::size_t skipped = mix(std::uint64_t{switch_node} << 32 | nic) % choices;
  Port port = 0;
  while (!is_nearer(peers[port]) || skipped-- > 0) ++port;
  return port;
}

}  // namespace hear::sim
