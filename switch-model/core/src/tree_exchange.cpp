// In-network reduction, as a host sees it: encrypt, send within the window, decrypt what returns.
#include <utility>

#include "exchange.hpp"

namespace hear::sim {
namespace {

class TreeExchange final : public Exchange {
 public:
  explicit TreeExchange(const ExchangeContext& context)
      : context_(context),
        plan_(context.model.fabric().rounds[context.round]),
        layout_(plan_.tree->layout),
        cost_(context.model.config().host.scheme),
        value_bytes_(info(context.model.request().dtype).bytes),
        decrypted_(context.start) {}

  // Every window is cut into the same trains, so each result frees the slots of exactly one.
  void proceed(Time, Outbox& out) override {
    if (std::exchange(opened_, true)) return;
    const std::uint64_t window = std::min(plan_.tree->window, layout_.packets());
    const std::uint64_t segment = context_.model.config().network.segment_packets;
    for (std::uint64_t first = 0; first < window; first += segment) {
      send({first, std::min(first + segment, window)}, Ready::at(context_.start), out);
    }
  }

  void receive(Time now, const Train& train, Outbox& out) override {
    const Range packets = train.header.packets;
    const Ready arrival = train.arrival(now);
    if (train.data) decrypt(packets, train.data->data());
    const Time startup = packets.begin == 0 ? cost_.startup_ps : 0;
    decrypted_ = decryption_
                     .pass(later(arrival, Ready::at(now + startup)),
                           layout_.values(packets, value_bytes_), cost_.decrypt_rate)
                     .tail;
    received_ += packets.size();

    const std::uint64_t window = plan_.tree->window;
    const Range next{packets.begin + window, std::min(packets.end + window, layout_.packets())};
    if (next.begin >= next.end) return;
    // A shorter last train waits only for its own share of the results.
    const Time lag = next.size() == packets.size()
                         ? train.header.tail_lag_ps
                         : static_cast<Time>(static_cast<double>(train.header.tail_lag_ps) *
                                             static_cast<double>(next.size() - 1) /
                                             static_cast<double>(packets.size() - 1));
    send(next, {now, now + lag}, out);
  }

  std::optional<Time> finish() const override {
    return received_ == layout_.packets() ? std::optional(decrypted_) : std::nullopt;
  }

  double progress() const override {
    return static_cast<double>(received_) / static_cast<double>(layout_.packets());
  }

 private:
  // Encryption runs ahead of the window in simulated time, but its bytes are made only now.
  void send(Range packets, Ready allowed, Outbox& out) {
    const Ready encrypted =
        encryption_.pass(Ready::at(context_.start + cost_.startup_ps),
                         layout_.values(packets, value_bytes_), cost_.encrypt_rate);
    context_.node.transmit(0, later(encrypted, allowed),
                           {{.direction = Direction::up,
                             .round = context_.round,
                             .packets = packets,
                             .payload = layout_.payload(packets)},
                            encrypt(packets)},
                           out);
  }

  std::shared_ptr<const Bytes> encrypt(Range packets) {
    Bytes data;
    context_.model.fabric().for_each_carried(context_.round, packets, [&](const auto& place, auto) {
      if (place.bytes.begin == 0) {
        outgoing_.resize(plan_.round.bytes(place.elements.size()));
        context_.data.encrypt(context_.round, place.elements, outgoing_.data());
      }
      if (data.empty() && place.bytes.size() == outgoing_.size()) return data.swap(outgoing_);
      const std::byte* first = outgoing_.data() + place.bytes.begin;
      data.insert(data.end(), first, first + place.bytes.size());
      if (place.ends_unit) outgoing_ = Bytes();
    });
    return data.empty() ? nullptr : std::make_shared<Bytes>(std::move(data));
  }

  void decrypt(Range packets, const std::byte* data) {
    context_.model.fabric().for_each_carried(context_.round, packets, [&](const auto& place, auto) {
      const bool whole = place.bytes.begin == 0 && place.ends_unit;
      if (!whole) incoming_.insert(incoming_.end(), data, data + place.bytes.size());
      if (place.ends_unit) {
        context_.data.decrypt(context_.round, place.elements, whole ? data : incoming_.data());
        incoming_ = Bytes();
      }
      data += place.bytes.size();
    });
  }

  ExchangeContext context_;
  const RoundPlan& plan_;
  const PacketLayout& layout_;
  const CipherCost& cost_;
  std::uint64_t value_bytes_;
  Stage encryption_;
  Stage decryption_;
  Bytes outgoing_;  // a unit of several packets, while it is sent or received
  Bytes incoming_;
  bool opened_ = false;
  std::uint64_t received_ = 0;
  Time decrypted_;
};

}  // namespace

std::unique_ptr<Exchange> make_tree_exchange(const ExchangeContext& context) {
  return std::make_unique<TreeExchange>(context);
}

}  // namespace hear::sim
