// Everything about a run that the network may know. Immutable, and free of keys.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hear/plane.hpp"
#include "hear/sim/config.hpp"
#include "hear/sim/coverage.hpp"
#include "hear/sim/host_plan.hpp"
#include "hear/sim/packet_layout.hpp"
#include "hear/sim/topology.hpp"

namespace hear::sim {

// A round that switches reduce.
struct TreePlan {
  PacketLayout layout;
  bool port_order;  // children wait their turn; never needed on integer lanes
  double alu_rate;  // over the round's mix of planes
  Time alu_latency_ps;
  std::uint64_t slots = 0;  // in the switch that has the fewest
  // A host sends packet n + window when the result of packet n arrives. The window is never more
  // than the slots, so every child's packet finds its slot reserved: this is the back-pressure.
  std::uint64_t window = 0;

  // A slot holds the running total and, in port order, the other children's packets. Those of the
  // oldest slot wait in their ports' receive buffers.
  std::uint64_t memory_for(std::uint64_t slot_count, std::uint32_t children) const {
    return slot_count == 0
               ? 0
               : layout.largest_packet_bytes() * (1 + (slot_count - 1) * width(children));
  }
  std::uint64_t width(std::uint32_t children) const { return port_order ? children : 1; }
};

struct RoundPlan {
  Round round;
  Algorithm algorithm;
  std::optional<TreePlan> tree;  // one of these two
  std::optional<HostPlan> hosts;
  Coverage carried;
};

struct Fabric {
  Fabric(const Config& settings, const std::vector<Round>& scheme_rounds);

  // Calls visit(place, packet index) for each packet of a train that carries real bytes. The
  // train's data is those packets in turn.
  void for_each_carried(std::size_t round, Range packets, auto visit) const {
    const RoundPlan& plan = rounds[round];
    const PacketLayout& layout = plan.tree->layout;
    if (!plan.carried.touches({layout.place(packets.begin).elements.begin,
                               layout.place(packets.end - 1).elements.end})) {
      return;
    }
    for (std::uint64_t packet = packets.begin; packet < packets.end; ++packet) {
      const PacketLayout::Place place = layout.place(packet);
      if (plan.carried.touches(place.elements)) visit(place, packet);
    }
  }

  Config config;
  Topology topology;
  std::vector<RoundPlan> rounds;
};

}  // namespace hear::sim
