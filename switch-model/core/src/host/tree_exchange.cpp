// A round in switches, as a member sees it: encrypt, send within the window, decrypt what returns.
#include <map>
#include <stdexcept>
#include <utility>

#include "host/host.hpp"
#include "host/phase.hpp"
#include "host/small_queue.hpp"

namespace hear::sim {
namespace {

// When one of a group's packets is ready, taking them to be evenly spaced.
Moment moment_of(std::uint64_t packet, Range packets, const Ready& ready) {
  if (packet == packets.begin) return ready.head;
  if (packet + 1 == packets.end) return ready.tail;
  const double share =
      static_cast<double>(packet - packets.begin) / static_cast<double>(packets.size() - 1);
  return ready.head.after(
      static_cast<Time>(share * static_cast<double>(ready.tail.time - ready.head.time)),
      Cause::wire);
}

class TreeExchange final : public Exchange, private DataSource {
 public:
  TreeExchange(Phase& phase, std::uint8_t round)
      : phase_(phase),
        tree_(*phase.plan().rounds[round].tree),
        round_(round),
        finish_(phase.start) {
    if (tree_.shadowed) recovery_ = std::make_shared<Recovery>();
    ask_earlier_round();
  }

  void proceed() override {
    while (admitted_ < tree_.packets) {
      const Range packets = tree_.group_from(admitted_);
      if (packets.end > received_ + tree_.window || !other_round_allows(packets)) return;
      admitted_ = packets.end;
      admit(packets);
    }
  }

  // Results are taken in order, so the window slides past a packet only once it has come back.
  void receive_result(const PacketGroup& result) override {
    if (result.header.tree_plan != tree_.id) return;
    if (!recovery_) {
      take(result.header.ready, result);
    } else if (recovery_->unanswered.erase(result.header.packets.begin) > 0) {
      recovery_->ahead.emplace(result.header.packets.begin, result);
      while (const auto next = recovery_->ahead.extract(received_))
        take(result.header.ready, next.mapped());
    }
    phase_.proceed();
  }

  std::optional<Moment> finish() const override {
    return received_ == tree_.packets ? std::optional(finish_) : std::nullopt;
  }

  double progress() const override {
    return static_cast<double>(received_) /
           static_cast<double>(std::max<std::uint64_t>(tree_.packets, 1));
  }

 private:
  // Under loss, a packet's ciphertext stays until its result is back. It is never made anew.
  struct Recovery {
    std::map<std::uint64_t, PacketGroup> unanswered;
    std::map<std::uint64_t, PacketGroup> ahead;
  };

  // Results that have freed slots which no group has taken yet.
  struct Returned {
    Range packets;
    Ready arrival;
  };

  Host& host() const { return phase_.call.rank.host; }
  const RoundPlan& plan() const { return phase_.plan().rounds[round_]; }
  const CipherCost& cost() const {
    return plan().round->sealed ? phase_.plan().protection->sealing : plan().cost;
  }
  Range elements_of(std::uint64_t packet) const { return tree_.layout.place(packet).elements; }
  Load values_of(Range packets) const {
    return tree_.layout.values(packets, phase_.plan().protection->value_bytes());
  }

  void ask_earlier_round() {
    Handover* earlier = phase_.from_earlier(round_);
    if (earlier == nullptr || received_ == tree_.packets) return;
    earlier->wanted = elements_of(std::min(received_ + tree_.lead, tree_.packets - 1)).end;
  }

  bool other_round_allows(Range packets) const {
    const Handover* earlier = phase_.from_earlier(round_);
    const Handover* next = phase_.to_later(round_);
    return (next == nullptr || elements_of(packets.begin).begin < next->wanted) &&
           (earlier == nullptr || earlier->has(elements_of(packets.end - 1).end));
  }

  // When the slots for these packets became free, which is when the results one window earlier
  // arrived.
  Ready slots_free_for(Range packets) {
    if (packets.begin < tree_.window)
      return Ready::at(phase_.start.after(tree_.setup_ps, Cause::in_switch));
    const auto arrival_of = [&](std::uint64_t packet) {
      while (returned_.front().packets.end <= packet) returned_.pop();
      return moment_of(packet, returned_.front().packets, returned_.front().arrival);
    };
    Ready free{.head = arrival_of(packets.begin - tree_.window)};
    free.tail = later(free.head, arrival_of(packets.end - 1 - tree_.window));
    return free;
  }

  bool brings_data(Range packets) const {
    return tree_.collective.sends(phase_.member(), elements_of(packets.begin).begin);
  }

  // Schedules a group that the window allows. Its encryption may lie earlier in simulated time, but
  // is booked only now. No group overtakes an earlier one that waits for encryption.
  void admit(Range packets) {
    Ready ready = slots_free_for(packets);
    if (brings_data(packets)) ready = later(ready, encrypt_in_time(packets));
    if (!waiting_.empty()) ready = later(ready, Ready::at(waiting_.back().head));
    waiting_.push(ready);
    host().at(ready.head.time, [this] { send_next(); });
  }

  void send_next() {
    const Placement& placement = host().job.placement;
    const std::uint32_t rank = phase_.call.rank.number();
    const Range packets = tree_.group_from(sent_);
    Packets group =
        make_packets({{.direction = Direction::up,
                       .round = round_,
                       .key = phase_.send_key(),
                       .tree_plan = tree_.id,
                       .child = tree_.tree->leaves[phase_.member()].place,
                       .source = tree_.tree->is_scale_up ? placement.scale_up_port_of(rank)
                                                         : placement.nic_of(rank),
                       .link_stretch = tree_.link_stretch,
                       .packets = packets,
                       .ready = waiting_.front()}});
    waiting_.pop();
    sent_ = packets.end;
    if (brings_data(packets)) {
      group->header.payload = tree_.layout.payload(packets);
      if (tree_.carried.size() > 0) group->source = this;
    }
    if (!recovery_) return static_cast<void>(phase_.send(std::move(group)));
    group->fill();
    recovery_->unanswered.emplace(packets.begin, std::move(*group));
    send_kept(packets.begin, 1);
  }

  Ready encrypt_in_time(Range packets) {
    Ready input = Ready::at(phase_.start);
    if (Handover* earlier = phase_.from_earlier(round_)) {
      input.head = earlier->ready(elements_of(packets.begin).end);
      input.tail = earlier->ready(elements_of(packets.end - 1).end);
    }
    const Time startup = std::exchange(has_encrypted_, true) ? 0 : cost().startup_ps;
    return phase_.encrypt(cost(), input.after_startup(startup, Cause::encrypt), values_of(packets),
                          cost().encrypt_rate);
  }

  void send_kept(std::uint64_t packet, std::uint32_t tries) {
    PacketGroup& kept = recovery_->unanswered.at(packet);
    kept.header.ready = phase_.send(make_packets(kept));
    const Time deadline = kept.header.ready.tail.time + backed_off(tree_.timeout_ps, tries);
    // The deadline can outlast the phase.
    host().at(deadline, [this, alive = std::weak_ptr(recovery_), packet, tries] {
      if (alive.expired() || !recovery_->unanswered.contains(packet)) return;
      host().count_retransmission();
      send_kept(packet, tries + 1);
    });
  }

  void take(const Ready& arrival, const PacketGroup& result) {
    const Range packets = result.header.packets;
    if (packets.begin != received_) throw std::logic_error("a tree's results came out of order");
    const std::uint64_t element = elements_of(packets.begin).begin;
    const bool is_own = tree_.collective.sole_sender(element) == phase_.member();
    const bool is_wanted = tree_.collective.receives(phase_.member(), element);
    if (is_wanted && result.data) decrypt(packets, result.data->data(), is_own);
    Ready done = arrival;
    if (is_wanted && !is_own) {
      const Time startup = std::exchange(has_decrypted_, true) ? 0 : cost().startup_ps;
      done = phase_.decrypt(cost(), arrival.after_startup(startup, Cause::decrypt),
                            values_of(packets), cost().decrypt_rate);
    }
    finish_ = later(finish_, done.tail);
    received_ = packets.end;
    if (Handover* next = phase_.to_later(round_)) {
      const PacketLayout::Place last = tree_.layout.place(packets.end - 1);
      next->add(last.ends_unit ? last.elements.end : last.elements.begin, finish_);
    }
    ask_earlier_round();
    if (packets.begin + tree_.window < tree_.packets) returned_.push({packets, arrival});
  }

  std::shared_ptr<const Bytes> produce(Range packets) override {
    Bytes data;
    tree_.for_each_carried(packets, [&](const auto& place, auto) {
      if (place.bytes.begin == 0) outgoing_ = wire_form(place.elements);
      if (data.empty() && place.bytes.size() == outgoing_.size()) return data.swap(outgoing_);
      const std::byte* first = outgoing_.data() + place.bytes.begin;
      data.insert(data.end(), first, first + place.bytes.size());
      if (place.ends_unit) outgoing_ = Bytes();
    });
    if (!data.empty()) drop_keys_after(packets);
    return data.empty() ? nullptr : std::make_shared<Bytes>(std::move(data));
  }

  // A multicast is sealed once, and opened by all.
  Bytes wire_form(Range unit) {
    Bytes lanes(plan().round->bytes(unit.size()));
    phase_.data().encrypt(round_, unit, lanes.data());
    return plan().round->sealed ? phase_.data().seal(label_of(unit), lanes) : std::move(lanes);
  }

  PhaseData::Label label_of(Range unit) const {
    return {round_, unit, *tree_.collective.sole_sender(unit.begin), kEveryRank, 0};
  }

  void decrypt(Range packets, const std::byte* data, bool is_own) {
    tree_.for_each_carried(packets, [&](const auto& place, auto) {
      const std::span bytes(std::exchange(data, data + place.bytes.size()), place.bytes.size());
      const bool is_whole = place.bytes.begin == 0 && place.ends_unit;
      if (!is_whole) incoming_.insert(incoming_.end(), bytes.begin(), bytes.end());
      if (!place.ends_unit) return;
      PhaseData& keys = phase_.data();
      if (is_own) {
        keys.keep_own(place.elements);
      } else if (plan().round->sealed) {
        keys.decrypt(round_, place.elements, keys.open(label_of(place.elements), bytes).data());
      } else {
        keys.decrypt(round_, place.elements, is_whole ? bytes.data() : incoming_.data());
      }
      incoming_ = Bytes();
    });
    drop_keys_after(packets);
  }

  // Keys take more memory than the rest of a short call. Once the last carried packet is encrypted,
  // they serve only to decrypt, and are derived again for that.
  void drop_keys_after(Range packets) {
    const bool is_last = elements_of(packets.end - 1).end >= tree_.carried.ranges().back().end &&
                         tree_.layout.place(packets.end - 1).ends_unit;
    if (is_last && phase_.plan().rounds.size() == 1) phase_.drop_data();
  }

  Phase& phase_;
  const TreePlan& tree_;
  std::uint8_t round_;
  bool has_encrypted_ = false;
  bool has_decrypted_ = false;
  // How many packets have their slots, how many have been put on the link, and how many have their
  // results.
  std::uint64_t admitted_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
  SmallQueue<Ready> waiting_;  // when each admitted group can be sent
  SmallQueue<Returned> returned_;
  Moment finish_;
  Bytes outgoing_;  // a unit of several packets, while it is sent or received
  Bytes incoming_;
  std::shared_ptr<Recovery> recovery_;  // null without loss
};

}  // namespace

std::unique_ptr<Exchange> make_tree_exchange(Phase& phase, std::uint8_t round) {
  return std::make_unique<TreeExchange>(phase, round);
}

}  // namespace hear::sim
