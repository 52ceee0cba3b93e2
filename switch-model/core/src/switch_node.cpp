#include "hear/sim/switch_node.hpp"

#include <deque>
#include <map>
#include <stdexcept>
#include <utility>

namespace hear::sim {
namespace {

class Switch final : public Node {
 public:
  Switch(const Fabric& fabric, NodeId id)
      : Node(fabric.config.network, fabric.topology.peers(id).size()),
        fabric_(fabric),
        id_(id),
        children_(fabric.topology.place(id).children),
        is_root_(fabric.topology.peers(id).size() == children_) {}

  Record report() const override {
    return traffic()
        .set("switch", std::uint64_t{id_ - fabric_.topology.hosts()})
        .set("peak_memory_bytes", peak_memory_bytes_);
  }

 private:
  // The slots of one train.
  struct Slots {
    Time tail = 0;
    std::uint32_t arrived = 0;
    std::uint32_t combined = 0;
    std::map<Port, std::shared_ptr<const Bytes>> waiting;
    std::shared_ptr<Bytes> total;
  };

  struct Release {
    Time time;
    std::uint64_t slots;
  };

  void receive(Time now, Port port, Train train, Outbox& out) override {
    if (train.header.direction == Direction::up) return reduce(now, port, std::move(train), out);
    const Ready ready = train.arrival(now) + fabric_.config.switches.latency_ps;
    if (train.header.direction == Direction::down) return multicast(ready, std::move(train), out);
    const Port next = fabric_.topology.route(id_, train.header.destination);
    transmit(next, ready, std::move(train), out);
  }

  void reduce(Time now, Port port, Train train, Outbox& out) {
    const Train::Header header = train.header;
    const TreePlan& plan = *fabric_.rounds[header.round].tree;
    const auto [entry, is_new] = open_.try_emplace({header.round, header.packets.begin});
    Slots& slots = entry->second;
    if (is_new) occupy(now, plan, header.packets.size());
    slots.tail = std::max(slots.tail, train.arrival(now).tail);

    if (train.data) slots.waiting[plan.port_order ? port : slots.arrived] = std::move(train.data);
    for (; !slots.waiting.empty() && slots.waiting.begin()->first == slots.combined;
         slots.waiting.erase(slots.waiting.begin()), ++slots.combined) {
      combine(header, slots, *slots.waiting.begin()->second);
    }
    if (++slots.arrived < children_) return;

    const std::uint64_t operands = children_ - 1;
    const Load work{header.payload.head * operands, header.payload.total * operands,
                    header.payload.tail * operands};
    const Ready ready = alu_.pass({now, slots.tail}, work, plan.alu_rate) +
                        (operands > 0 ? plan.alu_latency_ps : 0) +
                        fabric_.config.switches.latency_ps;
    releases_.push_back({ready.head, header.packets.size()});
    if (is_root_ && slots.total) corrupt_if_asked(header, *slots.total);
    Train result{header, std::move(slots.total)};
    open_.erase(entry);
    if (is_root_) return multicast(ready, std::move(result), out);
    transmit(children_, ready, std::move(result), out);
  }

  void combine(const Train::Header& header, Slots& slots, const Bytes& operand) const {
    if (!slots.total) {
      slots.total = std::make_shared<Bytes>(operand);
      return;
    }
    const PacketLayout& layout = fabric_.rounds[header.round].tree->layout;
    std::size_t done = 0;
    fabric_.for_each_carried(header.round, header.packets, [&](const auto& place, std::uint64_t) {
      layout.combine(place, slots.total->data() + done, operand.data() + done);
      done += place.bytes.size();
    });
  }

  void multicast(Ready ready, Train train, Outbox& out) {
    train.header.direction = Direction::down;
    for (Port port = 0; port < children_; ++port) transmit(port, ready, train, out);
  }

  void occupy(Time now, const TreePlan& plan, std::uint64_t slots) {
    for (; !releases_.empty() && releases_.front().time <= now; releases_.pop_front()) {
      slots_in_use_ -= releases_.front().slots;
    }
    slots_in_use_ += slots;
    peak_memory_bytes_ = std::max(peak_memory_bytes_, plan.memory_for(slots_in_use_, children_));
    if (peak_memory_bytes_ > fabric_.config.switches.memory_bytes) {
      throw std::logic_error("a switch was sent more packets than it has slots");
    }
  }

  void corrupt_if_asked(const Train::Header& header, Bytes& data) const {
    const auto& target = fabric_.config.corrupt_packet;
    if (!target || header.round + 1 != fabric_.rounds.size()) return;
    std::size_t done = 0;
    fabric_.for_each_carried(header.round, header.packets, [&](const auto& place, auto packet) {
      for (std::size_t i = 0; packet == *target && i < place.bytes.size(); ++i) {
        data[done + i] ^= std::byte{0xa5};
      }
      done += place.bytes.size();
    });
  }

  const Fabric& fabric_;
  NodeId id_;
  std::uint32_t children_;
  bool is_root_;
  Stage alu_;
  std::map<std::pair<std::uint32_t, std::uint64_t>, Slots> open_;  // by round and first packet
  std::deque<Release> releases_;
  std::uint64_t slots_in_use_ = 0;
  std::uint64_t peak_memory_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Node> make_switch(const Fabric& fabric, NodeId id) {
  return std::make_unique<Switch>(fabric, id);
}

}  // namespace hear::sim
