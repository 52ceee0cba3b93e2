// A round that runs in switches: its packets, its ALU time and its share of their memory. This is
// all that a switch knows of a call.
//
// For each packet of the round, every member sends one packet up and gets one back. If the member
// has no data to send or to receive there, its packet is a bare header. All collectives thus share
// one flow control.
#pragma once

#include <cstdint>

#include "hear/sim/config/config.hpp"
#include "hear/sim/plan/collective.hpp"
#include "hear/sim/plan/coverage.hpp"
#include "hear/sim/plan/packet_layout.hpp"
#include "hear/sim/topology/reduction_tree.hpp"

namespace hear::sim {

// Refuses a round whose lane operations the switches lack.
void require_alus(const SwitchConfig& switches, const Round& round);

// How long an ALU takes to combine one granule of a plane.
double granule_seconds(const Alu& alu, const Plane& plane, std::size_t granule);

inline const SwitchConfig& switches_of(const Config& config, bool is_scale_up) {
  return is_scale_up ? config.host.scale_up->switches : config.switches;
}

struct TreePlan {
  // The trees that cross a switch share its memory equally. Refuses a round for which that leaves
  // no slot. `alone` says that the round is its phase's only one.
  TreePlan(const Config& config, const ReductionTree& own_tree, const TreeLoad& load,
           const Collective& own_collective, const Round& round, bool alone);

  // The memory of `slot_count` slots. A slot holds the running total and, under `port_order`, the
  // other children's packets. Those of the oldest slot take no memory, as they wait in their ports'
  // receive buffers.
  std::uint64_t memory_for(std::uint64_t slot_count, std::uint32_t children) const {
    if (slot_count == 0) return 0;
    return layout.largest_packet_bytes() *
           (1 + (slot_count - 1) * (port_order ? children : 1) + (shadowed ? slot_count : 0));
  }
  // The least memory of every switch that gives this round so many slots.
  std::uint64_t switch_memory_for(std::uint64_t slot_count, const TreeLoad& load) const;

  // The packet group that begins with this packet. All members cut the same groups.
  Range group_from(std::uint64_t packet) const;

  // Calls visit(place, packet index) for each packet of a group that carries real bytes. The
  // group's data holds just those packets, one after another.
  void for_each_carried(Range group, auto visit) const {
    if (carried.size() == 0 || !carried.touches({layout.place(group.begin).elements.begin,
                                                 layout.place(group.end - 1).elements.end})) {
      return;
    }
    for (std::uint64_t packet = group.begin; packet < group.end; ++packet) {
      const PacketLayout::Place place = layout.place(packet);
      if (carried.touches(place.elements)) visit(place, packet);
    }
  }

  std::uint32_t id = 0;  // in the fabric's table
  const ReductionTree* tree;
  Collective collective;
  PacketLayout layout;
  std::uint64_t packets;  // the layout's, unless the run is abridged
  Coverage carried;
  bool gives_result = false;  // it is the main phase's last round, where faults are injected
  bool shadowed;              // under loss, a slot also keeps its last result to send again
  bool port_order = false;    // operands are combined in port order; only floats need this
  double alu_rate = kIdeal;   // averaged over the round's planes
  Time alu_latency_ps = 0;
  float link_stretch = 1;            // see PacketGroup::Header
  Time setup_ps = 0;                 // before the first packet leaves
  std::uint64_t slots = UINT64_MAX;  // in the switch that has the fewest
  // A member sends packet n + window when the result of packet n arrives. The window is never more
  // than the slots, so every child's packet finds its slot reserved: this is the back-pressure.
  std::uint64_t window = 0;
  std::uint64_t group_packets;  // the most packets that move as one event
  // The round before this one works up to this many packets ahead of the results that have come.
  std::uint64_t lead = 0;
  Time timeout_ps = 0;
  // The slots that the call needs to keep its links busy, and the slots that it holds. Neither
  // counts the extra slots for packet groups, which exist only in the simulation.
  std::uint64_t line_rate_slots = 0;
  std::uint64_t reserved_slots = 0;
};

// Fits two rounds that run at once into the switch memory that either would have had alone.
void share_switches(TreePlan& earlier, TreePlan& later);

}  // namespace hear::sim
