// Graphs of any shape, with routes from a table of distances between switches.
#include "hear/sim/topology/topology.hpp"

#include <sstream>
#include <string>
#include <tuple>

#include "hear/sim/plan/coverage.hpp"

namespace hear::sim {
namespace {

// The table of distances takes this squared, in bytes.
constexpr std::uint32_t kMaxSwitches = 16384;
constexpr std::uint8_t kUnreached = UINT8_MAX;

// Hops from one switch to each, by their numbers among the switches.
void measure_from(const Topology& topology, NodeId first, std::uint8_t* hops) {
  const std::uint32_t hosts = topology.hosts();
  std::fill_n(hops, topology.nodes() - hosts, kUnreached);
  hops[first - hosts] = 0;
  std::vector<NodeId> queue{first};
  for (std::size_t next = 0; next < queue.size(); ++next) {
    for (const Endpoint& peer : topology.peers(queue[next])) {
      if (peer.node < hosts || hops[peer.node - hosts] != kUnreached) continue;
      hops[peer.node - hosts] = hops[queue[next] - hosts] + 1;
      if (hops[peer.node - hosts] == kUnreached) {
        refuse("network.edges: some route crosses more than 254 switches");
      }
      queue.push_back(peer.node);
    }
  }
  if (queue.size() < topology.nodes() - hosts) {
    refuse("network.edges: the fabric falls into parts that no link joins");
  }
}

}  // namespace

Topology::Topology(const NetworkConfig& network, bool all_paths)
    : hosts_(network.hosts), peers_(network.hosts) {
  switch (network.shape) {
    case Shape::dragonfly: build_graph(dragonfly_edges(network), all_paths); break;
    case Shape::custom: build_graph(listed_edges(network), all_paths); break;
    default: build_tree(network, all_paths);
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

// Each group is fully connected, and every two groups by as many links as their ports allow.
std::vector<Topology::Edge> Topology::dragonfly_edges(const NetworkConfig& network) {
  const auto given_or = [&](std::uint32_t given, std::uint32_t share_of_radix) {
    return given > 0 ? given : std::clamp(network.radix / share_of_radix, 1U, 1024U);
  };
  const std::uint32_t per_switch = given_or(network.hosts_per_switch, 4);
  const std::uint32_t global_ports = given_or(network.global_links, 4);
  const auto leaves = static_cast<std::uint32_t>(ceil_div(network.hosts, per_switch));
  const std::uint32_t per_group = std::min(given_or(network.switches_per_group, 2), leaves);
  const auto groups = static_cast<std::uint32_t>(ceil_div(leaves, per_group));
  const std::uint32_t most_groups =
      std::min(per_group * global_ports + 1, kMaxSwitches / per_group);
  if (groups > most_groups) {
    refuse("network.hosts: this dragonfly holds " +
           std::to_string(std::uint64_t{most_groups} * per_group * per_switch) + " hosts, not " +
           std::to_string(network.hosts) + "; raise network.radix or the network.dragonfly keys");
  }

  std::vector<Edge> edges;
  edges.reserve(network.hosts);
  const auto node = [&](std::uint32_t group, std::uint32_t member) {
    return network.hosts + group * per_group + member;
  };
  for (std::uint32_t host = 0; host < network.hosts; ++host) {
    edges.push_back({node(0, host / per_switch), host, network.tiers[0]});
  }
  const std::uint32_t parallel = groups > 1 ? per_group * global_ports / (groups - 1) : 0;
  for (std::uint32_t group = 0; group < groups; ++group) {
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

std::vector<Topology::Edge> Topology::listed_edges(const NetworkConfig& network) {
  std::vector<Edge> edges;
  std::istringstream words(network.edges);
  for (Edge edge{}; words >> edge.higher >> edge.lower >> edge.link.rate >> edge.link.latency_ps;) {
    if (edge.higher < edge.lower) std::swap(edge.higher, edge.lower);
    if (edge.higher == edge.lower || edge.higher < network.hosts) {
      refuse("network.edges: a link joins two hosts, or a node with itself");
    }
    if (edge.higher - network.hosts >= kMaxSwitches) {
      refuse("network.edges: a fabric has at most " + std::to_string(kMaxSwitches) + " switches");
    }
    if (!(edge.link.rate > 0) || edge.link.latency_ps < 0 ||
        edge.link.latency_ps > kMaxTime / 1024) {
      refuse("network.edges: a link's bandwidth or latency is out of range");
    }
    edges.push_back(edge);
  }
  if (!words.eof() || edges.empty())
    refuse("network.edges: a custom topology needs a list of links");
  return edges;
}

void Topology::build_graph(std::vector<Edge> edges, bool all_paths) {
  std::ranges::sort(edges, {}, [](const Edge& edge) {
    return std::tuple(edge.higher, edge.lower, edge.link.rate, edge.link.latency_ps);
  });
  for (const Edge& edge : edges) connect(edge);
  for (std::uint32_t host = 0; host < hosts_; ++host) {
    if (peers_[host].size() != 1) refuse("network.edges: every host needs exactly one link");
  }
  if (all_paths) return route_by_distance();
  std::vector<std::uint8_t> hops(nodes() - hosts_);
  measure_from(*this, hosts_, hops.data());
}

void Topology::route_by_distance() {
  const std::size_t switches = nodes() - hosts_;
  std::vector<std::uint8_t> table(switches * switches);
  for (NodeId to = hosts_; to < nodes(); ++to) {
    measure_from(*this, to, &table[(to - hosts_) * switches]);
  }
  route_ = [this, switches, table = std::move(table)](NodeId here, std::uint32_t host) {
    const Endpoint& last = peers_[host][0];
    if (last.node == here) return last.port;
    const std::uint8_t* hops = &table[(last.node - hosts_) * switches];
    const auto is_nearer = [&](const Endpoint& peer) {
      return peer.node >= hosts_ && hops[peer.node - hosts_] < hops[here - hosts_];
    };
    const auto choices = std::max<std::size_t>(std::ranges::count_if(peers_[here], is_nearer), 1);
    // Hashed, as in ECMP, so that one switch's choice does not decide the next one's.
    std::size_t skipped = mix(std::uint64_t{here} << 32 | host) % choices;
    Port port = 0;
    while (!is_nearer(peers_[here][port]) || skipped-- > 0) ++port;
    return port;
  };
}

}  // namespace hear::sim
