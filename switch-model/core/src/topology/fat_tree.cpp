// Stars and fat trees, whose routes follow from arithmetic.
#include <string>

#include "hear/sim/topology/topology.hpp"

namespace hear::sim {
namespace {

void require_valid(const NetworkConfig& network) {
  if (network.radix < 4 || network.radix % 2 != 0 || network.radix > 1024) {
    refuse("network.radix: a fat tree needs an even radix from 4 to 1024, not " +
           std::to_string(network.radix));
  }
  if (network.leaf_nics > network.radix / 2) {
    refuse("network.leaf_hosts: a leaf of radix " + std::to_string(network.radix) +
           " has room for " + std::to_string(network.radix / 2) + "; raise network.radix");
  }
  if (network.leaf_nics % network.oversubscription != 0) {
    refuse("network.oversubscription: it must divide the " + std::to_string(network.leaf_nics) +
           " hosts of a leaf");
  }
  if (network.levels == 1) refuse("network.levels: a fat tree has 2 or 3; one switch is a star");
}

std::uint32_t levels_for(const NetworkConfig& network, std::uint32_t nics,
                         std::uint64_t positions) {
  const std::uint64_t radix = network.radix;
  const std::uint64_t leaf = network.leaf_nics;
  const std::array<std::uint64_t, 4> capacity{0, leaf, leaf * radix, leaf * radix * radix / 2};
  std::uint32_t levels = network.levels;
  if (levels == 0) {
    for (levels = 1; levels < 3 && capacity[levels] < positions;) ++levels;
  }
  if (capacity[levels] < positions) {
    const std::uint64_t step = network.rails ? leaf : 1;
    refuse("network.hosts: a fat tree of " + std::to_string(levels) + " levels and radix " +
           std::to_string(radix) + " holds " +
           std::to_string(capacity[levels] / nics / step * step) + " hosts" +
           (nics > 1 ? " of " + std::to_string(nics) + " NICs" : "") + ", not " +
           std::to_string(network.hosts) + "; raise network.radix" +
           (levels < 3 ? " or network.levels" : ""));
  }
  return levels;
}

}  // namespace

// NICs fill the leaves host by host, or with rails NIC by NIC. Each rail begins on a new leaf.
void Topology::build_tree(const NetworkConfig& network, bool all_paths) {
  const bool is_star = network.shape == Shape::star;
  if (!is_star) require_valid(network);
  const std::uint32_t half = network.radix / 2;
  if (network.rails)
    rail_positions_ = static_cast<std::uint32_t>(round_up(hosts_, network.leaf_nics));
  const std::uint64_t all_positions =
      std::uint64_t{network.rails ? rail_positions_ : hosts_} * nics_;
  const std::uint32_t levels = is_star ? 1 : levels_for(network, nics_, all_positions);
  const auto positions = static_cast<std::uint32_t>(all_positions);
  const std::array<std::uint32_t, 3> uplinks{1, network.leaf_nics / network.oversubscription, half};

  // The level below: groups of `width` nodes from `first` on, each above the same `span` positions.
  NodeId first = 0;
  std::uint32_t width = 1;
  std::uint32_t span = 1;
  for (std::uint32_t level = 0; level < levels; ++level) {
    const auto groups = static_cast<std::uint32_t>(ceil_div(positions, span));
    const std::uint32_t fan_in = level + 1 == levels ? groups
                                 : level == 0        ? network.leaf_nics
                                                     : half;
    const std::uint32_t parents = all_paths ? uplinks[level] : 1;
    const NodeId first_parent = nodes();
    for (std::uint32_t group = 0; group < groups; group += fan_in) {
      std::uint32_t children = std::min(fan_in, groups - group);
      if (level == 0 && network.rails) {
        children = std::min(children, hosts_ - group % rail_positions_);
      }
      for (std::uint32_t member = 0; member < width * parents; ++member) {
        const NodeId parent = nodes();
        tree_places_.push_back({group * span, span, children});
        for (std::uint32_t child = group; child < group + children; ++child) {
          const NodeId host = network.rails ? child % rail_positions_ : child / nics_;
          connect({parent, level == 0 ? host : first + child * width + member / parents,
                   network.tiers[level]});
        }
      }
    }
    first = first_parent;
    width *= parents;
    span *= fan_in;
  }
}

// Upward routes spread by destination, so that the fewest destinations share a link down.
Port Topology::route_in_tree(NodeId switch_node, Address destination) const {
  const std::uint32_t position = rail_positions_ > 0
                                     ? destination.port * rail_positions_ + destination.host
                                     : destination.host * nics_ + destination.port;
  const TreePlace& here = tree_places_[switch_node - hosts_];
  const std::uint32_t below = (position - here.first_position) / here.span;
  if (position >= here.first_position && below < here.children) return below;
  const auto ports_up = static_cast<std::uint32_t>(peers_[switch_node].size()) - here.children;
  return here.children + position / here.span % ports_up;
}

}  // namespace hear::sim
