// A pattern of messages, as one member runs it. A step starts when the one before has been received
// and combined. Within a step, encryption, the links, combining and decryption form a pipeline.
#include <map>
#include <utility>

#include "exchange.hpp"
#include "host_lanes.hpp"
#include "rank.hpp"

namespace hear::sim {
namespace {

// Trains that a member queues at a time on a link that is its alone.
constexpr int kBurst = 16;

// Switches do not look inside these messages, so they are cut into packets anywhere.
struct Message {
  std::uint64_t elements = 0;
  std::uint64_t bytes = 0;
  std::uint64_t packets = 0;
  std::uint64_t done = 0;  // packets sent, or received
  bool fresh = false;      // the member's own values for these elements have yet to be encrypted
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
        machine_(context.machine),
        config_(machine_.model.config()),
        contended_(machine_.model.fabric().contended),
        round_(context.plan().round),
        plan_(*context.plan().hosts),
        cost_(context.cost()),
        seal_(config_.host.seal.times(context.cores())),
        lanes_(context_),
        own_ready_(context.start.after(round_.sealed ? 0 : cost_.startup_ps, Cause::encrypt)),
        step_start_(context.start),
        step_end_(context.start),
        finish_(context.start) {
    begin_step();
  }

  void receive(const Ready& arrival, Train train) override {
    const std::uint32_t step = train.header.step;
    arrived_.emplace(step, std::pair{arrival, std::move(train)});
  }

  // On a shared link, ranks take turns: each queues a train once its last one has started.
  void sent(Range, const Ready& left) override {
    in_host_ = false;
    if (contended_ || ++queued_ % kBurst == 0) resume_ = left.head.time;
    if (context_.reduction == nullptr) finish_ = later(finish_, left.tail);
  }

  void proceed() override {
    while (index_ < plan_.pattern().steps()) {
      if (contended_ && step_start_.time > machine_.node.now()) {
        return context_.rank.proceed_at(step_start_.time);
      }
      send_some();
      for (auto next = arrived_.begin(); next != arrived_.end() && next->first == index_;
           next = arrived_.erase(next)) {
        take(next->second.first, next->second.second);
      }
      if (in_host_ || outgoing_.done < outgoing_.packets || incoming_.done < incoming_.packets)
        return;
      step_start_ = step_end_;
      ++index_;
      begin_step();
    }
    conclude();
  }

  std::optional<Moment> finish() const override {
    return index_ == plan_.pattern().steps() ? std::optional(finish_) : std::nullopt;
  }

  double progress() const override {
    const auto packets = static_cast<double>(std::max<std::uint64_t>(incoming_.packets, 1));
    return (index_ + static_cast<double>(incoming_.done) / packets) / plan_.pattern().steps();
  }

 private:
  void begin_step() {
    if (index_ == plan_.pattern().steps()) return;
    step_ = plan_.pattern().step(context_.member, index_);
    outgoing_ = message_of(step_.send, true);
    incoming_ = message_of(step_.receive, step_.reduces);
    outgoing_data_ = step_.send ? lanes_.message(*step_.send, index_) : nullptr;
    resume_ = 0;
    queued_ = 0;
  }

  // An empty block of a vector is not sent, but any other empty message is.
  Message message_of(const std::optional<Leg>& leg, bool uses_own_values) {
    if (!leg) return {};
    const std::uint64_t elements = plan_.elements(leg->blocks).size();
    const bool reduces = context_.reduction != nullptr;
    if (elements == 0 && reduces) return {};
    const std::uint64_t plain = round_.bytes(elements);
    const std::uint64_t bytes = round_.sealed ? sealed_size(plain) : plain;
    return {elements, bytes,
            std::max<std::uint64_t>(ceil_div(bytes, config_.network.packet_bytes), 1), 0,
            reduces && uses_own_values && encrypted_.insert(leg->blocks.begin, leg->blocks.end)};
  }

  // A rate in bytes of values, as one in bytes of this message.
  double per_wire_byte(double rate, const Message& message) const {
    const std::size_t value_bytes = info(context_.reduction->request.dtype).bytes;
    return rate * static_cast<double>(message.bytes) /
           static_cast<double>(message.elements * value_bytes);
  }

  // Making the lanes of a sealed round costs nothing if they are the values themselves.
  double own_rate(const Message& message) const {
    const bool is_last = context_.round + 1U == context_.call.rounds.size();
    if (!message.fresh || (round_.sealed && is_last)) return 0;
    return per_wire_byte(cost_.encrypt_rate, message);
  }

  void send_some() {
    while (!in_host_ && outgoing_.done < outgoing_.packets) {
      if (machine_.node.now() < resume_) return context_.rank.proceed_at(resume_);
      send_train();
    }
  }

  void send_train() {
    const Team& team = *context_.call.team;
    const std::uint32_t source = team.hosts[context_.member];
    const std::uint32_t destination = team.hosts[step_.send->peer];
    const std::uint64_t group =
        source == destination ? outgoing_.packets
                              : plan_.train_packets(config_.network, contended_, outgoing_.packets);
    const Range packets{outgoing_.done, std::min(outgoing_.done + group, outgoing_.packets)};
    const auto bytes_from = [&](std::uint64_t first, std::uint64_t end) {
      const std::uint64_t packet = config_.network.packet_bytes;
      return std::min(end * packet, outgoing_.bytes) - first * packet;
    };
    const Load load{bytes_from(packets.begin, packets.begin + 1),
                    bytes_from(packets.begin, packets.end),
                    bytes_from(packets.end - 1, packets.end)};

    const Moment posted = step_start_.after(config_.host.message_ps, Cause::host);
    Ready ready = Ready::at(
        later(posted.after(round_.sealed ? seal_.startup_ps : 0, Cause::encrypt), own_ready_));
    if (round_.sealed || outgoing_.fresh) {
      ready =
          machine_.cipher(encryption, ready, load,
                          in_series(own_rate(outgoing_), round_.sealed ? seal_.encrypt_rate : 0));
    }
    step_end_ = later(step_end_, ready.tail);
    outgoing_.done = packets.end;
    in_host_ = true;
    machine_.send(context_.rank, ready,
                  {{.direction = Direction::forward,
                    .round = context_.round,
                    .turn = machine_.model.fabric().workload.program[context_.turn].receiving_turn,
                    .place = team.rank_of(step_.send->peer),
                    .packets = packets,
                    .payload = load,
                    .source = source,
                    .destination = destination,
                    .step = index_},
                   packets.end == outgoing_.packets ? std::move(outgoing_data_) : nullptr});
  }

  void take(const Ready& arrival, const Train& train) {
    const Load& load = train.header.payload;
    Ready ready = later(arrival, Ready::at(step_start_));
    if (round_.sealed) {
      ready =
          machine_.cipher(decryption, started(ready, incoming_.done == 0 ? seal_.startup_ps : 0),
                          load, seal_.decrypt_rate);
    }
    if (incoming_.fresh) {
      ready = later(ready,
                    machine_.cipher(encryption, Ready::at(own_ready_), load, own_rate(incoming_)));
    }
    if (step_.reduces) {
      ready = machine_.work(combining_, ready, load, config_.host.reduce_rate * context_.cores());
    }
    step_end_ = later(step_end_, ready.tail);
    if (context_.reduction == nullptr) {
      finish_ = later(finish_, ready.tail);
    } else if (step_.completes) {
      decrypt_in_time(ready, load, incoming_);
    }
    incoming_.done += train.header.packets.size();
    if (train.data) lanes_.merge(*step_.receive, index_, step_.reduces, *train.data);
  }

  static Ready started(const Ready& ready, Time startup_ps) {
    return later(ready, Ready::at(ready.head.after(startup_ps, Cause::decrypt)));
  }

  void decrypt_in_time(Ready ready, Load load, const Message& message) {
    if (!round_.sealed) {
      const Time startup = std::exchange(decrypting_, true) ? 0 : cost_.startup_ps;
      ready = machine_.cipher(decryption, started(ready, startup), load,
                              per_wire_byte(cost_.decrypt_rate, message));
    }
    finish_ = later(finish_, ready.tail);
  }

  void conclude() {
    if (context_.reduction != nullptr && context_.call.team->members() == 1 &&
        context_.call.count > 0) {
      const Message alone = message_of(Leg{0, {0, 1}}, true);
      const Load load{alone.bytes, alone.bytes, alone.bytes};
      decrypt_in_time(machine_.cipher(encryption, Ready::at(own_ready_), load, own_rate(alone)),
                      load, alone);
    }
    lanes_.decrypt();
  }

  ExchangeContext context_;
  Machine& machine_;
  const Config& config_;
  bool contended_;
  const Round& round_;
  const HostPlan& plan_;
  CipherCost cost_;
  CipherCost seal_;
  HostLanes lanes_;
  RangeSet encrypted_;  // blocks whose encryption has been charged
  std::multimap<std::uint32_t, std::pair<Ready, Train>> arrived_;  // by step

  std::uint32_t index_ = 0;
  Step step_;
  Message outgoing_;
  Message incoming_;
  std::shared_ptr<const Bytes> outgoing_data_;
  bool in_host_ = false;  // a train has yet to be given its place on the link
  int queued_ = 0;
  Time resume_ = 0;

  Stage combining_{Cause::host};
  bool decrypting_ = false;
  Moment own_ready_;
  Moment step_start_;
  Moment step_end_;
  Moment finish_;
};

}  // namespace

std::unique_ptr<Exchange> make_host_exchange(const ExchangeContext& context) {
  return std::make_unique<HostExchange>(context);
}

}  // namespace hear::sim
