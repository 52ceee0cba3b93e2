#include "hear/sim/switch/switch_node.hpp"

#include <map>
#include <queue>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "switch/tampering.hpp"

namespace hear::sim {
namespace {

// The slots of one train.
struct Slots {
  Ready ready;
  std::vector<bool> present;  // by child, so that a packet sent twice counts once
  std::uint32_t arrived = 0;
  std::uint32_t combined = 0;
  std::map<std::uint32_t, std::shared_ptr<const Bytes>> waiting;
  std::shared_ptr<Bytes> total;
  // Under loss: the total that went up, and then the result that came down, to send again.
  std::optional<Train> shadow;
};

using SlotKey = std::tuple<std::uint32_t, std::uint8_t, std::uint64_t>;  // turn, round, packet

SlotKey key_of(const Train::Header& header) {
  return {header.turn, header.round, header.packets.begin};
}

// The memory that one round of a tree holds.
struct Usage {
  const TreePlan* plan = nullptr;
  std::uint32_t children = 0;
  std::uint64_t slots = 0;
  std::uint64_t bytes = 0;
};

// What a switch keeps for one reduction tree.
struct Tenant {
  const TreeSwitch* place = nullptr;
  std::map<SlotKey, Slots> slots;
  std::map<std::uint8_t, Usage> usage;  // by round
  Tampering tampering;
};

struct Release {
  Time time;
  Usage* usage;
  std::uint64_t slots;
  bool operator>(const Release& other) const { return time > other.time; }
};

class Switch final : public Node {
 public:
  using Node::Node;

  Record report() const override {
    return traffic()
        .set("switch", std::uint64_t{id() - fabric().topology().hosts()})
        .set("peak_memory_bytes", peak_memory_bytes_);
  }

 private:
  void receive(Train train) override {
    const Train::Header& header = train.header;
    const Ready arrival = train.arrival(now());
    if (header.direction == Direction::up) return reduce(arrival, std::move(train));
    if (header.direction == Direction::down) return pass_down(crossed(arrival), train);
    const Port next = fabric().topology().route(id(), header.destination);
    transmit(next, crossed(arrival), std::move(train));
  }

  Ready crossed(const Ready& ready) const {
    return ready.after(fabric().config.switches.latency_ps, Cause::in_switch);
  }

  const RoundPlan& plan_of(const Train::Header& header) const {
    return fabric().calls()[header.call].rounds[header.round];
  }

  Tenant& tenant_of(const Train::Header& header) {
    const Team* team = fabric().calls()[header.call].team;
    Tenant& tenant = tenants_[team];
    if (tenant.place == nullptr) tenant.place = &team->tree->switches.at(id());
    return tenant;
  }

  void reduce(const Ready& arrival, Train train) {
    const Train::Header& header = train.header;
    const TreePlan& plan = *plan_of(header).tree;
    Tenant& tenant = tenant_of(header);
    const auto [entry, is_new] = tenant.slots.try_emplace(key_of(header));
    Slots& slots = entry->second;
    if (is_new) {
      slots.present.resize(tenant.place->children());
      occupy(tenant, header);
    }
    if (slots.present[header.place]) return answer_again(tenant, slots, header);
    slots.present[header.place] = true;
    slots.ready = later(arrival, slots.ready);

    if (train.data) {
      slots.waiting[plan.port_order ? header.place : slots.arrived] = std::move(train.data);
    }
    for (; !slots.waiting.empty() && slots.waiting.begin()->first == slots.combined;
         slots.waiting.erase(slots.waiting.begin()), ++slots.combined) {
      combine(header, slots, *slots.waiting.begin()->second);
    }
    if (++slots.arrived < tenant.place->children()) return;
    complete(tenant, slots, header);
    if (!plan.shadowed) return static_cast<void>(tenant.slots.erase(entry));
    // Every child has now shown that it holds the results of earlier calls, and of a window ago.
    tenant.slots.erase(tenant.slots.begin(), tenant.slots.lower_bound({header.turn, 0, 0}));
    tenant.slots.erase({header.turn, header.round, header.packets.begin - plan.window});
  }

  void combine(const Train::Header& header, Slots& slots, const Bytes& operand) const {
    if (!slots.total) {
      slots.total = std::make_shared<Bytes>(operand);
      return;
    }
    const RoundPlan& plan = plan_of(header);
    std::size_t done = 0;
    plan.for_each_carried(header.packets, [&](const auto& place, std::uint64_t) {
      plan.tree->layout.combine(place, slots.total->data() + done, operand.data() + done);
      done += place.bytes.size();
    });
  }

  void complete(Tenant& tenant, Slots& slots, const Train::Header& header) {
    const RoundPlan& round = plan_of(header);
    const TreePlan& plan = *round.tree;
    const TreeSwitch& place = *tenant.place;
    const std::uint64_t operands = place.children() - 1;
    const Load work{header.payload.head * operands, header.payload.total * operands,
                    header.payload.tail * operands};
    const Ready summed = (fabric().contended ? alu_.share(slots.ready, work, plan.alu_rate)
                                             : alu_.pass(slots.ready, work, plan.alu_rate))
                             .after(operands > 0 ? plan.alu_latency_ps : 0, Cause::in_switch);
    slots.ready = crossed(summed);
    releases_.push({slots.ready.head.time, &tenant.usage[header.round], header.packets.size()});

    if (!place.parent_port && slots.total &&
        &round == &fabric().calls()[header.call].rounds.back()) {
      tenant.tampering.apply(fabric().config.trouble, round, header.packets, *slots.total);
    }
    Train total{header, std::move(slots.total)};
    total.header.place = place.place;
    total.header.direction = place.parent_port ? Direction::up : Direction::down;
    if (plan.shadowed) slots.shadow = total;
    // Every train is put on a link one switch latency ahead, which keeps the link's order.
    if (!fabric().contended || summed.head.time <= now()) return send_on(place, slots.ready, total);
    at(summed.head.time,
       [this, &place, ready = slots.ready, total] { send_on(place, ready, total); });
  }

  void send_on(const TreeSwitch& place, const Ready& ready, const Train& train) {
    if (train.header.direction == Direction::up) {
      return static_cast<void>(transmit(*place.parent_port, ready, train));
    }
    const auto& ports = place.child_ports;
    for (std::size_t child = 0; child < ports.size(); ++child) {
      if (child == 0 || ports[child] != ports[child - 1]) transmit(ports[child], ready, train);
    }
  }

  void pass_down(const Ready& ready, const Train& train) {
    Tenant& tenant = tenant_of(train.header);
    if (plan_of(train.header).tree->shadowed) {
      const auto entry = tenant.slots.find(key_of(train.header));
      if (entry == tenant.slots.end()) return;
      Slots& slots = entry->second;
      if (slots.shadow->header.direction == Direction::down) return;
      slots.shadow = train;
      slots.ready = ready;
    }
    send_on(*tenant.place, ready, train);
  }

  // A child that repeats itself lacks the result. Either that, or the total, may have been lost.
  void answer_again(const Tenant& tenant, Slots& slots, const Train::Header& header) {
    if (!slots.shadow || now() < slots.ready.head.time) return;
    const Ready ready = crossed(slots.ready.until(now()));
    if (slots.shadow->header.direction == Direction::down) {
      transmit(tenant.place->child_ports[header.place], ready, *slots.shadow);
    } else {
      // All the children time out together, and one copy serves them.
      if (now() < slots.ready.head.time + plan_of(header).tree->timeout_ps / 2) return;
      slots.ready = ready;
      send_on(*tenant.place, ready, *slots.shadow);
    }
    count_retransmission();
  }

  void occupy(Tenant& tenant, const Train::Header& header) {
    const auto set_slots = [&](Usage& usage, std::uint64_t count) {
      memory_bytes_ -= usage.bytes;
      usage.slots = count;
      usage.bytes = usage.plan->memory_for(count, usage.children);
      memory_bytes_ += usage.bytes;
    };
    for (; !releases_.empty() && releases_.top().time <= now(); releases_.pop()) {
      const Release& release = releases_.top();
      set_slots(*release.usage, release.usage->slots - release.slots);
    }
    Usage& usage = tenant.usage[header.round];
    usage.plan = &*plan_of(header).tree;
    usage.children = tenant.place->children();
    set_slots(usage, usage.slots + header.packets.size());
    peak_memory_bytes_ = std::max(peak_memory_bytes_, memory_bytes_);
    if (peak_memory_bytes_ > fabric().config.switches.memory_bytes) {
      throw std::logic_error("a switch was sent more packets than it has slots");
    }
  }

  Stage alu_{Cause::in_switch};
  std::map<const Team*, Tenant> tenants_;
  std::priority_queue<Release, std::vector<Release>, std::greater<>> releases_;
  std::uint64_t memory_bytes_ = 0;
  std::uint64_t peak_memory_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Node> make_switch(const Fabric& fabric, NodeId id) {
  return std::make_unique<Switch>(fabric, id);
}

}  // namespace hear::sim
