#include "hear/sim/plan/tree_plan.hpp"

#include <string>

namespace hear::sim {
namespace {

// How many windows the first of two rounds runs ahead of the second. One window is under way, the
// first round's packets queue behind another, and the third leaves time to decrypt the first
// round's results and to encrypt with them.
constexpr std::uint64_t kLeadWindows = 3;

// A call of two rounds is cut into at least this many packet groups. The cores encrypt the whole
// lead before the first group of data, so longer groups would delay the call by over 2%.
constexpr std::uint64_t kFewestGroups = 128;

// Packet groups end with each stripe, so they do not line up with the groups one window earlier,
// and a group may have to wait for the start of another. Short groups keep that wait small where
// the window is tight.
constexpr std::uint64_t kFewestGroupsInTightWindow = 8;

void set_alu_costs(const SwitchConfig& switches, const Round& round, TreePlan& plan) {
  double seconds = 0;
  for (const Plane& plane : round.planes) {
    const Alu& alu = switches.alu(plane.lane_op);
    seconds += granule_seconds(alu, plane, round.granule);
    plan.alu_latency_ps = std::max(plan.alu_latency_ps, alu.latency_ps);
    const bool rounds_results = plane.lane_op == LaneOp::hfp_add ||
                                plane.lane_op == LaneOp::hfp_multiply ||
                                (plane.lane_op == LaneOp::native && info(plane.dtype).is_float());
    plan.port_order |= rounds_results && switches.port_order;
  }
  if (seconds > 0) plan.alu_rate = static_cast<double>(round.bytes(round.granule)) / seconds;
}

// NVLS makes an allreduce of a reduce-scatter and an all-gather in the switch, so a link carries
// the vector and one member's share more.
void choose_protocol(const Config& config, const Round& round, TreePlan& plan) {
  const Collective& collective = plan.collective;
  if (plan.tree->is_scale_up) {
    const double vectors =
        collective.action == Action::allreduce ? 1 + 1.0 / collective.members : 1;
    plan.link_stretch = static_cast<float>(vectors / config.host.scale_up->efficiency);
  } else if (!collective.is_multicast() && config.switches.streams(round.bytes(collective.count))) {
    plan.link_stretch = static_cast<float>(1 / config.switches.streaming->efficiency);
    plan.setup_ps = config.switches.streaming->setup_ps;
    plan.alu_rate = kIdeal;
  }
}

std::uint64_t slots_in(const SwitchConfig& switches, const TreePlan& plan, std::uint32_t children,
                       std::uint32_t trees) {
  const std::uint64_t memory = switches.memory_bytes / trees;
  const std::uint64_t first = std::max<std::uint64_t>(plan.memory_for(1, children), 1);
  const std::string each = trees > 1 ? " for each of " + std::to_string(trees) + " groups" : "";
  if (memory < first) {
    refuse(switches.table + ".memory: one slot needs " + std::to_string(first) + " B" + each +
           "; raise it, or lower network.packet");
  }
  const std::uint64_t further = std::max(plan.memory_for(2, children), first + 1) - first;
  const std::uint64_t fitting = 1 + (memory - first) / further;
  if (switches.slots == 0) return fitting;
  if (switches.slots < trees) refuse("switch.slots: one is needed" + each + "; raise it");
  return std::min(fitting, switches.slots / trees);
}

}  // namespace

double granule_seconds(const Alu& alu, const Plane& plane, std::size_t granule) {
  return alu.lanes_per_s > 0 ? static_cast<double>(plane.lanes(granule)) / alu.lanes_per_s
                             : static_cast<double>(plane.bytes(granule)) / alu.rate;
}

void require_alus(const SwitchConfig& switches, const Round& round) {
  for (const Plane& plane : round.planes) {
    const Alu& alu = switches.alu(plane.lane_op);
    const std::string key = switches.table + ".alu." + name(plane.lane_op);
    if (alu.rate == 0) {
      refuse(key +
             ": the scheme needs this ALU, and the switch lacks it; give it a rate, choose "
             "another scheme, or set switch.fallback");
    }
    if (plane.lane_bits > alu.widest_lane_bits) {
      refuse(key + ".lane_bits: the scheme needs lanes of " + std::to_string(plane.lane_bits) +
             " bits, and the switch has " + std::to_string(alu.widest_lane_bits) +
             "; raise it, choose another scheme, or set switch.fallback");
    }
  }
}

TreePlan::TreePlan(const Config& config, const ReductionTree& own_tree, const TreeLoad& load,
                   const Collective& own_collective, const Round& round, bool alone)
    : tree(&own_tree),
      collective(own_collective),
      layout(round, collective, config.network.packet_bytes),
      packets(layout.packets()),
      shadowed(config.faults.loss > 0 && !tree->is_scale_up),
      group_packets(config.network.segment_packets) {
  const SwitchConfig& switches = switches_of(config, tree->is_scale_up);
  if (!alone) group_packets = std::clamp<std::uint64_t>(packets / kFewestGroups, 1, group_packets);
  if (collective.blocks() > 1) {
    group_packets = std::clamp<std::uint64_t>(packets / collective.blocks(), 1, group_packets);
  }
  if (!collective.is_multicast()) set_alu_costs(switches, round, *this);
  choose_protocol(config, round, *this);
  std::uint32_t most_trees = 1;
  for (const auto& [node, place] : tree->switches) {
    slots = std::min(slots, slots_in(switches, *this, place.children(), load.on_switch(node)));
    most_trees = std::max(most_trees, load.on_switch(node));
  }

  const NetworkConfig& network = config.network;
  const auto payload = static_cast<double>(layout.largest_packet_bytes());
  Time round_trip = 0;
  Time slowest_link = 1;
  Time slowest_alu = 0;
  for (const TreeLevel& level : tree->levels) {
    const Time packet = std::max<Time>(duration(payload + static_cast<double>(network.header_bytes),
                                                level.link.rate / link_stretch),
                                       1);
    const Time combining = duration(payload * level.children, alu_rate);
    round_trip += 2 * (level.link.latency_ps + packet + switches.latency_ps) + alu_latency_ps +
                  std::min(combining, packet);
    slowest_link = std::max(slowest_link, packet);
    slowest_alu = std::max(slowest_alu, combining);
  }
  // By default, the bandwidth-delay product and room for two groups.
  const std::uint64_t in_flight = ceil_div(round_trip, slowest_link);
  // A stripe takes one member's link at the full rate. One that is longer than a round trip would
  // stall the other trees on that link, as single packets would not.
  if (collective.blocks() > 1) group_packets = std::min(group_packets, in_flight);
  const bool is_default = config.host.window_bytes == 0;
  window = std::min(slots, is_default ? in_flight + 2 * group_packets
                                      : std::max<std::uint64_t>(
                                            config.host.window_bytes / network.packet_bytes, 1));
  if (collective.blocks() > 1 && window < in_flight + 2 * group_packets) {
    group_packets =
        std::clamp<std::uint64_t>(window / kFewestGroupsInTightWindow, 1, group_packets);
  }
  // If the blocks went one after another, one member at a time would use its link at the full rate
  // and hold up other traffic on that link. So the blocks are interleaved, one packet group of
  // each.
  if (collective.blocks() > 1 && packets > 0) {
    const std::uint64_t units =
        std::max<std::uint64_t>(group_packets / layout.packets_of(0).size(), 1);
    collective.stripe = units * layout.unit_elements();
    layout = PacketLayout(round, collective, network.packet_bytes);
  }
  line_rate_slots = std::min(in_flight + 2, packets);
  reserved_slots = std::min(window, is_default ? line_rate_slots : packets);
  lead = kLeadWindows * window;

  // Twice the round trip of a packet that queues behind everybody's window.
  const double queued = static_cast<double>(std::min(window, packets)) *
                        std::max(most_trees, config.host.ranks) *
                        static_cast<double>(std::max(slowest_link, slowest_alu));
  const double default_timeout = 2 * std::max(static_cast<double>(round_trip), queued);
  timeout_ps =
      config.faults.timeout_ps > 0
          ? config.faults.timeout_ps
          : static_cast<Time>(std::min(default_timeout, static_cast<double>(kMaxTime >> 10)));
}

std::uint64_t TreePlan::switch_memory_for(std::uint64_t slot_count, const TreeLoad& load) const {
  std::uint64_t most = 0;
  for (const auto& [node, place] : tree->switches) {
    most = std::max(most, load.on_switch(node) * memory_for(slot_count, place.children()));
  }
  return most;
}

// Without stripes, every window is cut alike, so that one group of results frees the slots of
// exactly one group.
Range TreePlan::group_from(std::uint64_t packet) const {
  const std::uint64_t in_window = collective.stripe > 0 ? 0 : packet % window;
  const std::uint64_t length =
      std::min(group_packets - in_window % group_packets, window - in_window);
  return {packet, std::min({packet + length, layout.end_of_run(packet), packets})};
}

// A round's memory grows at least in proportion to its slots, so slots that fit for either round
// alone also fit when they are divided between the two. If there is only one slot, the rounds
// alternate in it: without a lead, the earlier round sends only while the later one waits for it.
void share_switches(TreePlan& earlier, TreePlan& later) {
  const std::uint64_t slots = std::min(earlier.slots, later.slots);
  const auto packets = static_cast<double>(earlier.layout.packets());
  const double part =
      packets / std::max(packets + static_cast<double>(later.layout.packets()), 1.0);
  const auto part_of = [&](std::uint64_t whole) {
    return std::max<std::uint64_t>(std::llround(std::ceil(part * static_cast<double>(whole))), 1);
  };
  const auto with_earlier = [&](std::uint64_t later_slots) {
    std::uint64_t both = later_slots;
    while (later_slots > 0 && both - std::min(part_of(both), both - 1) < later_slots) ++both;
    return both;
  };
  earlier.line_rate_slots = later.line_rate_slots = with_earlier(later.line_rate_slots);
  earlier.reserved_slots = later.reserved_slots =
      std::min(with_earlier(later.reserved_slots), slots);
  earlier.slots = slots == 1 ? 1 : std::min(part_of(slots), slots - 1);
  later.slots = slots == 1 ? 1 : slots - earlier.slots;
  earlier.window = std::min(earlier.window, earlier.slots);
  later.window = std::min(later.window, later.slots);
  later.lead = slots == 1 ? 0 : kLeadWindows * later.window;
  // The packet groups of both rounds cover about the same elements.
  earlier.group_packets = part_of(later.group_packets);
  earlier.timeout_ps = later.timeout_ps = std::max(earlier.timeout_ps, later.timeout_ps);
}

}  // namespace hear::sim
