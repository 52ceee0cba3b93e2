#include "hear/sim/switch/switch_node.hpp"

#include <array>
#include <map>
#include <queue>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "switch/tampering.hpp"

namespace hear::sim {
namespace {

using Header = PacketGroup::Header;

// The slots of one packet group.
struct GroupSlots {
  Ready ready;
  Load payload;
  std::uint32_t arrived = 0;
  std::uint32_t operands = 0;  // children that brought more than a header
  std::uint32_t combined = 0;
  // Operands that came ahead of their place in the port order, by child.
  std::map<std::uint32_t, std::shared_ptr<const Bytes>> waiting;
  std::shared_ptr<Bytes> total;
  // Used only under loss. `present` marks the children whose packet has arrived, so that a repeated
  // packet counts once. `shadow` is the copy to send again: first the total that went up, and then
  // the result that came down.
  std::vector<bool> present;
  Packets shadow;
};

// The collective's sequence number, its phase, the round and the first packet.
using SlotKey = std::tuple<std::uint32_t, std::uint32_t, std::uint8_t, std::uint64_t>;

SlotKey key_of(const Header& header) {
  return {header.key.sequence, header.key.tag, header.round, header.packets.begin};
}

// The memory that one round of a tree holds.
struct Usage {
  const TreePlan* plan = nullptr;
  std::uint32_t children = 0;
  std::uint64_t slots = 0;
  std::uint64_t bytes = 0;
};

// What the switch holds for one reduction tree.
struct TreeState {
  const TreeSwitch* place = nullptr;
  std::map<SlotKey, GroupSlots> slots;
  std::array<Usage, 2> usage;  // by round
  Tampering tampering;
};

// What a packet in a tree refers to.
struct Flow {
  const TreePlan* plan;
  TreeState* state;
};

// Splits a round's ALU work among its planes: the bytes by the planes' widths, and the time by
// their cost.
void add_by_plane(const SwitchConfig& design, const Round& round, SwitchUsage::OfAlu work,
                  SwitchUsage& usage) {
  const auto seconds_of = [&](const Plane& plane) {
    return granule_seconds(design.alu(plane.lane_op), plane, round.granule);
  };
  double seconds = 0;
  for (const Plane& plane : round.planes) seconds += seconds_of(plane);
  for (const Plane& plane : round.planes) {
    SwitchUsage::OfAlu& alu = usage.alus[static_cast<std::size_t>(plane.lane_op)];
    alu.operand_bytes +=
        work.operand_bytes * plane.bytes(round.granule) / round.bytes(round.granule);
    if (seconds > 0) {
      alu.busy_ps += std::llround(static_cast<double>(work.busy_ps) * seconds_of(plane) / seconds);
    }
  }
}

struct Release {
  Time time;
  Usage* usage;
  std::uint64_t slots;
  bool operator>(const Release& other) const { return time > other.time; }
};

class Switch final : public Node {
 public:
  Switch(const Fabric& fabric, NodeId id)
      : Node(fabric, id), design_(switches_of(config(), fabric.topology->is_scale_up_switch(id))) {}

  Report report() const override {
    Report report = traffic_report();
    report.number = id() - fabric().topology->hosts();
    if (!fabric().topology->is_scale_up_switch(id())) report.peak_memory_bytes = peak_memory_bytes_;
    return report;
  }

  SwitchUsage usage() {
    release_slots();
    SwitchUsage usage{.memory_bytes = memory_bytes_};
    for (const auto& [plan, work] : alu_work_) {
      add_by_plane(design_, fabric().tree_plan(plan).layout.round(), work, usage);
    }
    return usage;
  }

 private:
  void receive(Port, Packets packets) override {
    Header& header = packets->header;
    if (header.direction == Direction::up) return reduce(flow_of(header), std::move(packets));
    cross(header.ready);
    if (header.direction == Direction::down) return pass_down(flow_of(header), std::move(packets));
    const Port next = fabric().topology->route(id(), header.destination);
    transmit(next, std::move(packets));
  }

  void cross(Ready& ready) const {
    ready.head.advance(design_.latency_ps, Cause::in_switch);
    ready.tail.advance(design_.latency_ps, Cause::in_switch);
  }

  Flow flow_of(const Header& header) {
    Flow& flow = flows_[header.tree_plan];
    if (flow.plan != nullptr) return flow;
    const TreePlan& plan = fabric().tree_plan(header.tree_plan);
    flow = {&plan, &trees_[plan.tree]};
    flow.state->place = &plan.tree->switches.at(id());
    return flow;
  }

  void reduce(Flow flow, Packets packets) {
    const Header& header = packets->header;
    const TreePlan& plan = *flow.plan;
    TreeState& state = *flow.state;
    const auto [entry, is_new] = state.slots.try_emplace(key_of(header));
    GroupSlots& slots = entry->second;
    if (is_new) occupy(flow, header);
    if (plan.shadowed) {
      slots.present.resize(state.place->children());
      if (slots.present[header.child]) return resend(flow, slots, header);
      slots.present[header.child] = true;
    }
    slots.ready = later(header.ready, slots.ready);
    if (header.payload.total > 0) {
      slots.payload = header.payload;
      ++slots.operands;
    }
    if (packets->data) take_operand(plan, slots, *packets);
    if (++slots.arrived < state.place->children()) return;

    const auto [sequence, phase, round, first] = entry->first;
    complete(flow, slots, std::move(packets));
    if (!plan.shadowed) return static_cast<void>(state.slots.erase(entry));
    // By sending this group, every child has shown that it holds the results of earlier phases and
    // of the group one window earlier. Their shadow copies can go.
    state.slots.erase(state.slots.begin(), state.slots.lower_bound({sequence, phase, 0, 0}));
    state.slots.erase({sequence, phase, round, first - plan.window});
  }

  static void take_operand(const TreePlan& plan, GroupSlots& slots, PacketGroup& group) {
    if (plan.port_order && group.header.child != slots.combined) {
      slots.waiting[group.header.child] = std::move(group.data);
      return;
    }
    combine(plan, group.header.packets, slots, *std::exchange(group.data, nullptr));
    while (const auto next = slots.waiting.extract(slots.combined)) {
      combine(plan, group.header.packets, slots, *next.mapped());
    }
  }

  static void combine(const TreePlan& plan, Range packets, GroupSlots& slots,
                      const Bytes& operand) {
    if (slots.combined++ == 0) {
      slots.total = std::make_shared<Bytes>(operand);
      return;
    }
    std::size_t done = 0;
    plan.for_each_carried(packets, [&](const auto& place, std::uint64_t) {
      plan.layout.combine(place, slots.total->data() + done, operand.data() + done);
      done += place.bytes.size();
    });
  }

  // `total` is the last child's packet group, which is reused to carry the sum.
  void complete(Flow flow, GroupSlots& slots, Packets total) {
    const TreePlan& plan = *flow.plan;
    const TreeSwitch& place = *flow.state->place;
    Header& header = total->header;
    header.ready = slots.ready;
    if (slots.operands > 1) {
      const Load operands = slots.payload.times(slots.operands - 1);
      const Time busy_before_ps = alu_.busy_ps();
      header.ready = alu_.book(slots.ready, operands, plan.alu_rate)
                         .after(plan.alu_latency_ps, Cause::in_switch);
      SwitchUsage::OfAlu& work = alu_work_[plan.id];
      work.operand_bytes += operands.total;
      work.busy_ps += alu_.busy_ps() - busy_before_ps;
    }
    slots.ready = header.ready;
    cross(slots.ready);
    releases_.push(
        {slots.ready.head.time, &flow.state->usage[header.round], header.packets.size()});

    if (!place.parent_port && slots.total && plan.gives_result) {
      flow.state->tampering.apply(config().faults, plan, header.packets, *slots.total);
    }
    total->data = std::move(slots.total);
    header.payload = slots.payload;
    header.child = place.place;
    header.direction = place.parent_port ? Direction::up : Direction::down;
    if (plan.shadowed) slots.shadow = make_packets(*total);
    // Every group is booked on its link one switch latency before it leaves, so bookings stay in
    // the order of time.
    const auto leave = [this](Packets summed) {
      cross(summed->header.ready);
      const Flow own_flow = flow_of(summed->header);
      send_on(own_flow, std::move(summed));
    };
    if (header.ready.head.time <= now()) return leave(std::move(total));
    when_ready(std::move(total), leave);
  }

  void send_on(Flow flow, Packets packets) {
    const TreeSwitch& place = *flow.state->place;
    if (packets->header.direction == Direction::up) {
      transmit(*place.parent_port, std::move(packets));
      return;
    }
    const std::optional<Port> only = only_port_with_data(*flow.plan, packets->header);
    const auto& ports = place.child_ports;
    for (std::size_t child = 0; child < ports.size(); ++child) {
      if (child == 0 || ports[child] != ports[child - 1]) send_down(ports[child], only, *packets);
    }
  }

  // Where a result is for one member, the others get bare headers.
  std::optional<Port> only_port_with_data(const TreePlan& plan, const Header& header) const {
    if (header.payload.total == 0 || !plan.collective.sole_receiver(0)) return std::nullopt;
    const std::uint64_t element = plan.layout.place(header.packets.begin).elements.begin;
    return plan.tree->port_towards(id(), *plan.collective.sole_receiver(element));
  }

  void send_down(Port port, std::optional<Port> only_with_data, const PacketGroup& result) {
    Packets copy = make_packets(result);
    if (only_with_data.value_or(port) != port) {
      copy->header.payload = {};
      copy->data = nullptr;
    }
    transmit(port, std::move(copy));
  }

  void pass_down(Flow flow, Packets result) {
    if (flow.plan->shadowed) {
      const auto entry = flow.state->slots.find(key_of(result->header));
      if (entry == flow.state->slots.end()) return;
      GroupSlots& slots = entry->second;
      if (slots.shadow->header.direction == Direction::down) return;
      *slots.shadow = *result;
      slots.ready = result->header.ready;
    }
    send_on(flow, std::move(result));
  }

  // A child that repeats a packet lacks the result. Either the result or this switch's total may
  // have been lost.
  void resend(Flow flow, GroupSlots& slots, const Header& repeat) {
    if (!slots.shadow || now() < slots.ready.head.time) return;
    PacketGroup& shadow = *slots.shadow;
    shadow.header.ready = slots.ready.until(now());
    cross(shadow.header.ready);
    if (shadow.header.direction == Direction::down) {
      send_down(flow.state->place->child_ports[repeat.child],
                only_port_with_data(*flow.plan, shadow.header), shadow);
    } else {
      // All the children time out together, and one copy serves them.
      if (now() < slots.ready.head.time + flow.plan->timeout_ps / 2) return;
      slots.ready = shadow.header.ready;
      send_on(flow, make_packets(shadow));
    }
    count_retransmission();
  }

  void set_slots(Usage& usage, std::uint64_t count) {
    memory_bytes_ -= usage.bytes;
    usage.slots = count;
    usage.bytes = usage.plan->memory_for(count, usage.children);
    memory_bytes_ += usage.bytes;
  }

  void release_slots() {
    for (; !releases_.empty() && releases_.top().time <= now(); releases_.pop()) {
      const Release& release = releases_.top();
      set_slots(*release.usage, release.usage->slots - release.slots);
    }
  }

  void occupy(Flow flow, const Header& header) {
    release_slots();
    Usage& usage = flow.state->usage[header.round];
    usage.plan = flow.plan;
    usage.children = flow.state->place->children();
    set_slots(usage, usage.slots + header.packets.size());
    peak_memory_bytes_ = std::max(peak_memory_bytes_, memory_bytes_);
    if (peak_memory_bytes_ > design_.memory_bytes && !fabric().trees_join_late) {
      throw std::logic_error("a switch was sent more packets than it has slots");
    }
  }

  const SwitchConfig& design_;
  Resource alu_{Cause::in_switch};
  std::map<const ReductionTree*, TreeState> trees_;
  std::map<std::uint32_t, Flow> flows_;                   // by tree plan
  std::map<std::uint32_t, SwitchUsage::OfAlu> alu_work_;  // by tree plan
  std::priority_queue<Release, std::vector<Release>, std::greater<>> releases_;
  std::uint64_t memory_bytes_ = 0;
  std::uint64_t peak_memory_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Node> make_switch(const Fabric& fabric, NodeId id) {
  return std::make_unique<Switch>(fabric, id);
}

SwitchUsage usage_of_switch(Node& node) {
  return dynamic_cast<Switch&>(node).usage();
}

}  // namespace hear::sim
