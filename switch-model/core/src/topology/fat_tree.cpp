// Stars and fat trees, whose routes follow from arithmetic.
#include <string>

#include "hear/sim/topology/topology.hpp"

namespace hear::sim {
namespace {

// Ports 0 to `children` - 1 lead down, each to `hosts_per_child` hosts; the rest lead up.
struct SwitchPlace {
  std::uint32_t first_host;
  std::uint32_t hosts_per_child;
  std::uint32_t children;
};

std::uint32_t fat_tree_levels(const NetworkConfig& network) {
  const std::uint64_t radix = network.radix;
  if (radix < 4 || radix % 2 != 0 || radix > 1024) {
    refuse("network.radix: a fat tree needs an even radix from 4 to 1024, not " +
           std::to_string(radix));
  }
  if (radix / 2 % network.oversubscription != 0) {
    refuse("network.oversubscription: it must divide the " + std::to_string(radix / 2) +
           " hosts of a leaf");
  }
  if (network.levels == 1) refuse("network.levels: a fat tree has 2 or 3; one switch is a star");
  const std::array<std::uint64_t, 4> capacity{0, radix / 2, radix * radix / 2,
                                              radix * radix * radix / 4};
  std::uint32_t levels = network.levels;
  if (levels == 0) {
    for (levels = 1; levels < 3 && capacity[levels] < network.hosts;) ++levels;
  }
  if (capacity[levels] < network.hosts) {
    refuse("network.hosts: a fat tree of " + std::to_string(levels) + " levels and radix " +
           std::to_string(radix) + " holds " + std::to_string(capacity[levels]) + " hosts, not " +
           std::to_string(network.hosts) + "; raise network.radix" +
           (levels < 3 ? " or network.levels" : ""));
  }
  return levels;
}

}  // namespace

void Topology::build_tree(const NetworkConfig& network, bool all_paths) {
  const std::uint32_t levels = network.shape == Shape::star ? 1 : fat_tree_levels(network);
  const std::uint32_t half = network.radix / 2;
  const std::array<std::uint32_t, 3> uplinks{1, half / network.oversubscription, half};
  std::vector<SwitchPlace> places;

  // The level below: groups of `width` nodes from `first` on, each above the same `span` hosts.
  NodeId first = 0;
  std::uint32_t width = 1;
  std::uint32_t span = 1;
  for (std::uint32_t level = 0; level < levels; ++level) {
    const auto groups = static_cast<std::uint32_t>(ceil_div(hosts_, span));
    const std::uint32_t fan_in = level + 1 == levels ? groups : half;
    const std::uint32_t parents = all_paths ? uplinks[level] : 1;
    top_ = nodes();
    for (std::uint32_t group = 0; group < groups; group += fan_in) {
      const std::uint32_t children = std::min(fan_in, groups - group);
      for (std::uint32_t member = 0; member < width * parents; ++member) {
        const NodeId parent = nodes();
        places.push_back({group * span, span, children});
        for (Port port = 0; port < children; ++port) {
          connect(
              {parent, first + (group + port) * width + member / parents, network.tiers[level]});
        }
      }
    }
    first = *top_;
    width *= parents;
    span *= fan_in;
  }

  // Upward routes spread by destination, so that the fewest destinations share a link down.
  route_ = [this, places = std::move(places)](NodeId switch_node, std::uint32_t host) {
    const SwitchPlace& here = places[switch_node - hosts_];
    const std::uint32_t below = (host - here.first_host) / here.hosts_per_child;
    if (host >= here.first_host && below < here.children) return below;
    const auto ports_up = static_cast<std::uint32_t>(peers_[switch_node].size()) - here.children;
    return here.children + host / here.hosts_per_child % ports_up;
  };
}

}  // namespace hear::sim
