// A round that switches reduce: its packets, its ALU time and its share of their memory.
#pragma once

#include <cstdint>
#include <map>

#include "hear/sim/config/config.hpp"
#include "hear/sim/plan/packet_layout.hpp"
#include "hear/sim/topology/reduction_tree.hpp"

namespace hear::sim {

// Refuses a round whose lane operations the switches lack.
void require_alus(const SwitchConfig& switches, const Round& round);

struct TreePlan {
  // `tenants` counts the trees that cross each switch; they share its memory equally. Refuses a
  // round for which that leaves no slot. `alone` says that its call has no other round.
  TreePlan(const Config& config, const ReductionTree& tree, const Round& round, std::uint64_t count,
           const std::map<NodeId, std::uint32_t>& tenants, bool alone);

  // A slot holds the running total and, in port order, the other children's packets. Those of the
  // oldest slot wait in their ports' receive buffers.
  std::uint64_t memory_for(std::uint64_t slot_count, std::uint32_t children) const {
    if (slot_count == 0) return 0;
    return layout.largest_packet_bytes() *
           (1 + (slot_count - 1) * (port_order ? children : 1) + (shadowed ? slot_count : 0));
  }

  PacketLayout layout;
  bool shadowed;            // under loss, a slot also keeps its last result to send again
  bool port_order = false;  // children wait their turn; never needed on integer lanes
  double alu_rate = 0;      // over the round's mix of planes
  Time alu_latency_ps = 0;
  std::uint64_t slots = UINT64_MAX;  // in the switch that has the fewest
  // A member sends packet n + window when the result of packet n arrives. The window is never more
  // than the slots, so every child's packet finds its slot reserved: this is the back-pressure.
  std::uint64_t window = 0;
  std::uint64_t train_packets;  // that move as one event
  // The round before this one works up to this many packets ahead of the results that have come.
  std::uint64_t lead = 0;
  Time timeout_ps = 0;
};

// Fits two rounds that run at once into the switch memory that either would have had alone.
void share_switches(TreePlan& earlier, TreePlan& later);

}  // namespace hear::sim
