// In-network reduction, as a member sees it: encrypt, send within the window, decrypt what returns.
#include <deque>
#include <map>
#include <utility>

#include "host/exchange.hpp"
#include "host/rank.hpp"

namespace hear::sim {
namespace {

class TreeExchange final : public Exchange {
 public:
  explicit TreeExchange(const ExchangeContext& context)
      : context_(context),
        plan_(context.plan()),
        tree_(*plan_.tree),
        cost_(context.cost()),
        value_bytes_(info(context.reduction->request.dtype).bytes),
        decrypted_(context.start) {
    // Every window is cut into the same trains, so each result frees the slots of exactly one.
    const std::uint64_t window = std::min(tree_.window, tree_.layout.packets());
    for (std::uint64_t first = 0; first < window; first += tree_.train_packets) {
      unsent_.push_back(
          {{first, std::min(first + tree_.train_packets, window)}, Ready::at(context_.start)});
    }
    ask_earlier_round();
  }

  void proceed() override {
    for (; !unsent_.empty() && may_send(unsent_.front().packets); unsent_.pop_front()) {
      send(unsent_.front().packets, unsent_.front().allowed);
    }
    resend_overdue();
  }

  // Results are taken in order, so the window slides past a packet only once it has come back.
  void receive(const Ready& arrival, Train train) override {
    if (!tree_.shadowed) return take(arrival, train);
    const std::uint64_t first = train.header.packets.begin;
    if (unanswered_.erase(first) == 0) return;
    ahead_.emplace(first, std::move(train));
    while (const auto next = ahead_.extract(received_)) take(arrival, next.mapped());
  }

  void sent(const Train::Header& header, const Ready& left) override {
    const auto entry = unanswered_.find(header.packets.begin);
    if (entry == unanswered_.end()) return;
    Kept& kept = entry->second;
    kept.left = left;
    kept.deadline = left.tail.time + backed_off(tree_.timeout_ps, ++kept.tries);
    context_.rank.proceed_at(kept.deadline);
  }

  std::optional<Moment> finish() const override {
    return received_ == tree_.layout.packets() ? std::optional(decrypted_) : std::nullopt;
  }

  double progress() const override {
    return static_cast<double>(received_) / static_cast<double>(tree_.layout.packets());
  }

 private:
  // Under loss, a packet's ciphertext stays until its result is back. It is never made anew.
  struct Kept {
    Train train;
    Ready left;
    Time deadline = INT64_MAX;
    std::uint32_t tries = 0;
  };

  // A train that has its slots.
  struct Unsent {
    Range packets;
    Ready allowed;
  };

  Range elements_of(std::uint64_t packet) const { return tree_.layout.place(packet).elements; }

  void ask_earlier_round() {
    if (context_.from_earlier == nullptr || received_ == tree_.layout.packets()) return;
    context_.from_earlier->wanted =
        elements_of(std::min(received_ + tree_.lead, tree_.layout.packets() - 1)).end;
  }

  bool may_send(Range packets) const {
    return (context_.to_later == nullptr ||
            elements_of(packets.begin).begin < context_.to_later->wanted) &&
           (context_.from_earlier == nullptr ||
            context_.from_earlier->has(elements_of(packets.end - 1).end));
  }

  void take(const Ready& arrival, const Train& train) {
    const Range packets = train.header.packets;
    if (train.data) decrypt(packets, train.data->data());
    const Moment begun =
        arrival.head.after(packets.begin == 0 ? cost_.startup_ps : 0, Cause::decrypt);
    decrypted_ = context_.machine
                     .cipher(context_.cores.decryption, later(arrival, Ready::at(begun)),
                             tree_.layout.values(packets, value_bytes_), cost_.decrypt_rate)
                     .tail;
    received_ += packets.size();
    if (context_.to_later != nullptr) {
      const PacketLayout::Place last = tree_.layout.place(packets.end - 1);
      context_.to_later->add(last.ends_unit ? last.elements.end : last.elements.begin, decrypted_);
    }
    ask_earlier_round();

    const Range next{packets.begin + tree_.window,
                     std::min(packets.end + tree_.window, tree_.layout.packets())};
    if (next.begin >= next.end) return;
    if (next.size() == packets.size()) return unsent_.push_back({next, arrival});
    // A shorter last train waits only for its own share of the results.
    const double share =
        static_cast<double>(next.size() - 1) / static_cast<double>(packets.size() - 1);
    const auto lag = static_cast<double>(arrival.tail.time - arrival.head.time);
    unsent_.push_back(
        {next, {arrival.head, arrival.head.after(static_cast<Time>(lag * share), Cause::wire)}});
  }

  // Encryption runs ahead of the window in simulated time, but its bytes are made only now.
  void send(Range packets, const Ready& allowed) {
    Ready input = Ready::at(context_.start);
    if (Handover* earlier = context_.from_earlier) {
      input.head = earlier->ready(elements_of(packets.begin).end);
      input.tail = earlier->ready(elements_of(packets.end - 1).end);
    }
    const Moment begun =
        input.head.after(packets.begin == 0 ? cost_.startup_ps : 0, Cause::encrypt);
    const Ready encrypted =
        context_.machine.cipher(context_.cores.encryption, later(input, Ready::at(begun)),
                                tree_.layout.values(packets, value_bytes_), cost_.encrypt_rate);
    Train train{{.direction = Direction::up,
                 .round = context_.round,
                 .call = context_.call.index,
                 .turn = context_.turn,
                 .place = context_.call.team->tree->places[context_.member],
                 .packets = packets,
                 .payload = tree_.layout.payload(packets)},
                encrypt(packets)};
    if (tree_.shadowed) unanswered_[packets.begin].train = train;
    context_.machine.send(context_.rank, later(allowed, encrypted), std::move(train));
  }

  void resend_overdue() {
    for (auto& [packet, kept] : unanswered_) {
      if (kept.deadline > context_.machine.node.now()) continue;
      kept.deadline = INT64_MAX;
      context_.machine.node.count_retransmission();
      context_.machine.send(context_.rank, kept.left, kept.train);
    }
  }

  std::shared_ptr<const Bytes> encrypt(Range packets) {
    Bytes data;
    plan_.for_each_carried(packets, [&](const auto& place, auto) {
      if (place.bytes.begin == 0) {
        outgoing_.resize(plan_.round.bytes(place.elements.size()));
        context_.data->encrypt(context_.round, place.elements, outgoing_.data());
      }
      if (data.empty() && place.bytes.size() == outgoing_.size()) return data.swap(outgoing_);
      const std::byte* first = outgoing_.data() + place.bytes.begin;
      data.insert(data.end(), first, first + place.bytes.size());
      if (place.ends_unit) outgoing_ = Bytes();
    });
    return data.empty() ? nullptr : std::make_shared<Bytes>(std::move(data));
  }

  void decrypt(Range packets, const std::byte* data) {
    plan_.for_each_carried(packets, [&](const auto& place, auto) {
      const bool whole = place.bytes.begin == 0 && place.ends_unit;
      if (!whole) incoming_.insert(incoming_.end(), data, data + place.bytes.size());
      if (place.ends_unit) {
        context_.data->decrypt(context_.round, place.elements, whole ? data : incoming_.data());
        incoming_ = Bytes();
      }
      data += place.bytes.size();
    });
  }

  ExchangeContext context_;
  const RoundPlan& plan_;
  const TreePlan& tree_;
  CipherCost cost_;
  std::uint64_t value_bytes_;
  Bytes outgoing_;  // a unit of several packets, while it is sent or received
  Bytes incoming_;
  std::map<std::uint64_t, Kept> unanswered_;
  std::map<std::uint64_t, Train> ahead_;
  std::deque<Unsent> unsent_;
  std::uint64_t received_ = 0;
  Moment decrypted_;
};

}  // namespace

std::unique_ptr<Exchange> make_tree_exchange(const ExchangeContext& context) {
  return std::make_unique<TreeExchange>(context);
}

}  // namespace hear::sim
