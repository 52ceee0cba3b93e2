// A host algorithm, as one host runs it. A step starts when the one before has been received and
// combined. Within a step, encryption, the links, combining and decryption form a pipeline.
#include <map>
#include <utility>

#include "exchange.hpp"

namespace hear::sim {
namespace {

// Trains that are queued on the link at a time.
constexpr int kBurst = 16;

// Switches do not look inside these messages, so they are cut into packets anywhere.
struct Message {
  Range elements{};
  std::uint64_t bytes = 0;
  std::uint64_t packets = 0;
  std::uint64_t done = 0;  // packets sent, or received
  bool fresh = false;      // the rank's own values for these elements have yet to be encrypted
};

// The rate of doing two things to each byte on the same cores.
double in_series(double first, double second) {
  if (first == 0 || second == 0) return first + second;
  return 1 / (1 / first + 1 / second);
}

class HostExchange final : public Exchange {
 public:
  explicit HostExchange(const ExchangeContext& context)
      : context_(context),
        config_(context.model.config()),
        round_(context.model.fabric().rounds[context.round].round),
        plan_(*context.model.fabric().rounds[context.round].hosts),
        everything_{0, config_.count},
        lanes_(bytes_of(plan_.cells(everything_)).size()),
        own_ready_(context.start + (round_.sealed ? 0 : config_.host.scheme.startup_ps)),
        step_start_(context.start),
        step_end_(context.start),
        finish_(context.start) {
    for (const Cell& cell : plan_.cells(everything_)) {
      context_.data.encrypt(context_.round, cell.elements, &lanes_[cell.bytes.begin]);
    }
    begin_step();
  }

  void receive(Time arrival, const Train& train, Outbox&) override {
    arrived_.emplace(train.header.step, std::pair{train.arrival(arrival), train});
  }

  void proceed(Time now, Outbox& out) override {
    while (index_ < plan_.schedule().steps()) {
      send_some(now, out);
      // Combining changes the lanes, which must have been copied into the last train first.
      if (outgoing_.done < outgoing_.packets) return;
      for (auto next = arrived_.begin(); next != arrived_.end() && next->first == index_;
           next = arrived_.erase(next)) {
        take(next->second.first, next->second.second);
      }
      if (incoming_.done < incoming_.packets) return;
      step_start_ = step_end_;
      ++index_;
      begin_step();
    }
    conclude();
  }

  std::optional<Time> finish() const override {
    return index_ == plan_.schedule().steps() ? std::optional(finish_) : std::nullopt;
  }

  double progress() const override {
    const auto packets = static_cast<double>(std::max<std::uint64_t>(incoming_.packets, 1));
    return (index_ + static_cast<double>(incoming_.done) / packets) / plan_.schedule().steps();
  }

 private:
  void begin_step() {
    if (index_ == plan_.schedule().steps()) return;
    step_ = plan_.schedule().step(context_.rank, index_);
    outgoing_ = message_of(step_.send, true);
    incoming_ = message_of(step_.receive, step_.reduces);
  }

  Message message_of(const std::optional<Leg>& leg, bool uses_own_values) {
    if (!leg) return {};
    const Range elements = plan_.elements(leg->blocks);
    if (elements.size() == 0) return {};
    const std::uint64_t plain = round_.bytes(elements.size());
    const std::uint64_t bytes = round_.sealed ? sealed_size(plain) : plain;
    return {elements, bytes, ceil_div(bytes, config_.network.packet_bytes), 0,
            uses_own_values && encrypted_.insert(leg->blocks.begin, leg->blocks.end)};
  }

  // A rate in bytes of values, as one in bytes of this message.
  double per_wire_byte(double rate, const Message& message) const {
    const std::size_t value_bytes = info(context_.model.request().dtype).bytes;
    return rate * static_cast<double>(message.bytes) /
           static_cast<double>(message.elements.size() * value_bytes);
  }

  // Making the lanes of a sealed round costs nothing if they are the values themselves.
  double own_rate(const Message& message) const {
    const bool is_last = context_.round + 1 == context_.model.fabric().rounds.size();
    if (!message.fresh || (round_.sealed && is_last)) return 0;
    return per_wire_byte(config_.host.scheme.encrypt_rate, message);
  }

  void send_some(Time now, Outbox& out) {
    if (now < resume_) return;
    const CipherCost& seal = config_.host.seal;
    const std::uint64_t packet = config_.network.packet_bytes;
    const std::uint64_t group = plan_.train_packets(config_.network, outgoing_.packets);
    for (int queued = 1; outgoing_.done < outgoing_.packets; ++queued) {
      const Range packets{outgoing_.done, std::min(outgoing_.done + group, outgoing_.packets)};
      const auto bytes_from = [&](std::uint64_t first, std::uint64_t end) {
        return std::min(end * packet, outgoing_.bytes) - first * packet;
      };
      const Load load{bytes_from(packets.begin, packets.begin + 1),
                      bytes_from(packets.begin, packets.end),
                      bytes_from(packets.end - 1, packets.end)};
      Ready ready =
          Ready::at(std::max(step_start_ + (round_.sealed ? seal.startup_ps : 0), own_ready_));
      if (round_.sealed || outgoing_.fresh) {
        ready = encryption_.pass(
            ready, load, in_series(own_rate(outgoing_), round_.sealed ? seal.encrypt_rate : 0));
      }
      step_end_ = std::max(step_end_, ready.tail);
      outgoing_.done = packets.end;
      const bool last = packets.end == outgoing_.packets;
      context_.node.transmit(0, later(ready, Ready::at(now)),
                             {{.direction = Direction::forward,
                               .round = context_.round,
                               .packets = packets,
                               .payload = load,
                               .destination = step_.send->peer,
                               .step = index_},
                              last ? outgoing_data() : nullptr},
                             out);
      if (!last && queued >= kBurst && out.sends.back().start > now) {
        resume_ = out.sends.back().start;
        return out.wakes.push_back(resume_);
      }
    }
  }

  void take(Ready arrival, const Train& train) {
    const Load& load = train.header.payload;
    const HostConfig& host = config_.host;
    Ready ready = later(arrival, Ready::at(step_start_));
    if (round_.sealed) {
      const Time startup = incoming_.done == 0 ? host.seal.startup_ps : 0;
      ready = decryption_.pass(later(ready, Ready::at(ready.head + startup)), load,
                               host.seal.decrypt_rate);
    }
    if (incoming_.fresh) {
      ready = later(ready, encryption_.pass(Ready::at(own_ready_), load, own_rate(incoming_)));
    }
    if (step_.reduces) ready = combining_.pass(ready, load, host.reduce_rate);
    step_end_ = std::max(step_end_, ready.tail);
    if (step_.completes) decrypt_in_time(ready, load, incoming_);
    incoming_.done += train.header.packets.size();
    if (train.data) merge(*train.data);
  }

  void decrypt_in_time(Ready ready, Load load, const Message& message) {
    if (!round_.sealed) {
      const CipherCost& cost = config_.host.scheme;
      const Time startup = std::exchange(decrypting_, true) ? 0 : cost.startup_ps;
      ready = decryption_.pass(later(ready, Ready::at(ready.head + startup)), load,
                               per_wire_byte(cost.decrypt_rate, message));
    }
    finish_ = std::max(finish_, ready.tail);
  }

  Envelope envelope(const Message& message, std::uint32_t sender, std::uint32_t receiver) const {
    return context_.data.envelope(context_.round, message.elements, sender, receiver, index_);
  }

  std::shared_ptr<const Bytes> outgoing_data() {
    const Range bytes = bytes_of(plan_.cells(outgoing_.elements));
    if (bytes.size() == 0) return nullptr;
    const std::span lanes(&lanes_[bytes.begin], bytes.size());
    if (!round_.sealed) return std::make_shared<Bytes>(lanes.begin(), lanes.end());
    auto sealed = std::make_shared<Bytes>(sealed_size(lanes.size()));
    context_.data.sealer().seal(envelope(outgoing_, context_.rank, step_.send->peer), lanes,
                                sealed->data());
    return sealed;
  }

  void merge(const Bytes& data) {
    const std::span cells = plan_.cells(incoming_.elements);
    const Range bytes = bytes_of(cells);
    Bytes theirs(bytes.size());
    if (round_.sealed) {
      context_.data.sealer().open(envelope(incoming_, step_.receive->peer, context_.rank), data,
                                  theirs.data());
    } else {
      theirs = data;
    }
    std::byte* own = &lanes_[bytes.begin];
    // The lower rank's operand comes first, so that partners get the same bits even from NaNs.
    if (!step_.reduces || step_.receive->peer < context_.rank) {
      std::swap_ranges(theirs.begin(), theirs.end(), own);
    }
    if (!step_.reduces) return;
    for (const Cell& cell : cells) {
      const std::uint64_t offset = cell.bytes.begin - bytes.begin;
      round_.combine(own + offset, &theirs[offset], cell.elements.size());
    }
  }

  void conclude() {
    if (config_.network.hosts == 1 && config_.count > 0) {
      const Message alone = message_of(Leg{0, {0, 1}}, true);
      const Load load{alone.bytes, alone.bytes, alone.bytes};
      decrypt_in_time(encryption_.pass(Ready::at(own_ready_), load, own_rate(alone)), load, alone);
    }
    for (const Cell& cell : plan_.cells(everything_)) {
      context_.data.decrypt(context_.round, cell.elements, &lanes_[cell.bytes.begin]);
    }
  }

  ExchangeContext context_;
  const Config& config_;
  const Round& round_;
  const HostPlan& plan_;
  Range everything_;
  Bytes lanes_;
  RangeSet encrypted_;  // blocks whose encryption has been charged
  std::multimap<std::uint32_t, std::pair<Ready, Train>> arrived_;  // by step

  std::uint32_t index_ = 0;
  Step step_;
  Message outgoing_;
  Message incoming_;

  Stage encryption_;
  Stage combining_;
  Stage decryption_;
  bool decrypting_ = false;
  Time own_ready_;
  Time step_start_;
  Time step_end_;
  Time resume_ = 0;
  Time finish_;
};

}  // namespace

std::unique_ptr<Exchange> make_host_exchange(const ExchangeContext& context) {
  return std::make_unique<HostExchange>(context);
}

}  // namespace hear::sim
