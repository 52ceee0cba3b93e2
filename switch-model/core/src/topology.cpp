#include "hear/sim/topology.hpp"

#include <string>

namespace hear::sim {
namespace {

std::uint32_t fat_tree_levels(const NetworkConfig& network) {
  const std::uint64_t radix = network.radix;
  if (radix < 4 || radix % 2 != 0 || radix > 1024) {
    refuse("network.radix: a fat tree needs an even radix from 4 to 1024, not " +
           std::to_string(radix));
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

Topology::Topology(const NetworkConfig& network, bool all_paths)
    : hosts_(network.hosts), peers_(network.hosts) {
  const std::uint32_t levels = network.shape == Shape::star ? 1 : fat_tree_levels(network);
  const std::uint32_t half = network.radix / 2;
  for (std::uint32_t level = 1; level <= levels; ++level) {
    const auto groups = static_cast<std::uint32_t>(ceil_div(hosts_, top_.span));
    add_level(level == levels ? groups : half, level > 1 && all_paths ? half : 1);
  }
}

void Topology::add_level(std::uint32_t fan_in, std::uint32_t parents_per_child) {
  const auto groups = static_cast<std::uint32_t>(ceil_div(hosts_, top_.span));
  const std::uint32_t width = top_.width * parents_per_child;
  const NodeId first = nodes();
  for (std::uint32_t group = 0; group < groups; group += fan_in) {
    const std::uint32_t children = std::min(fan_in, groups - group);
    for (std::uint32_t member = 0; member < width; ++member) {
      const NodeId parent = nodes();
      peers_.emplace_back();
      places_.push_back({group * top_.span, top_.span, children, member == 0});
      for (Port port = 0; port < children; ++port, ++links_) {
        const NodeId child = top_.first + (group + port) * top_.width + member / parents_per_child;
        peers_[parent].push_back({child, static_cast<Port>(peers_[child].size())});
        peers_[child].push_back({parent, port});
      }
    }
  }
  fan_in_.push_back(std::min(fan_in, groups));
  top_ = {first, width, top_.span * fan_in};
}

Port Topology::route(NodeId switch_node, std::uint32_t destination) const {
  const SwitchPlace& here = place(switch_node);
  const std::uint32_t below = (destination - here.first_host) / here.hosts_per_child;
  if (destination >= here.first_host && below < here.children) return below;
  const auto uplinks = static_cast<std::uint32_t>(peers_[switch_node].size()) - here.children;
  return here.children + destination / here.hosts_per_child % uplinks;
}

}  // namespace hear::sim
