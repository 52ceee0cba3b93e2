// A pattern of messages, as one member runs it. A step starts when the one before has been received
// and combined. Within a step, encryption, the links, combining and decryption form a pipeline.
// The pattern runs once for each range of the vector, and several ranges are under way at once.
#include <map>
#include <utility>
#include <vector>

#include "host/exchange.hpp"
#include "host/host_lanes.hpp"
#include "host/rank.hpp"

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

using Arrivals = std::multimap<std::uint32_t, std::pair<Ready, Train>>;  // by step

// The rate of doing two things to each byte on the same cores.
double in_series(double first, double second) {
  if (first == 0 || second == 0) return first + second;
  return 1 / (1 / first + 1 / second);
}

// The pattern on one range. Messages number their steps through all the ranges.
class RangeExchange {
 public:
  RangeExchange(const ExchangeContext& context, std::uint32_t range, const Moment& start)
      : context_(context),
        machine_(context.machine),
        config_(machine_.model.config()),
        contended_(machine_.model.fabric().contended),
        round_(context.plan().round),
        plan_(*context.plan().hosts),
        cost_(context.cost()),
        seal_(config_.host.seal.times(context.ranks())),
        range_(range),
        first_step_(range * plan_.pattern().steps()),
        lanes_(context_, range),
        own_ready_(start.after(round_.sealed ? 0 : cost_.startup_ps, Cause::encrypt)),
        step_start_(start),
        step_end_(start),
        finish_(start) {
    begin_step();
  }

  // On a shared link, ranks take turns: each queues a train once its last one has started.
  void sent(const Ready& left) {
    in_host_ = false;
    if (contended_ || ++queued_ % kBurst == 0) resume_ = left.head.time;
    if (context_.reduction == nullptr) finish_ = later(finish_, left.tail);
  }

  // Takes its own trains from `arrived`.
  void proceed(Arrivals& arrived) {
    while (index_ < plan_.pattern().steps()) {
      if (contended_ && step_start_.time > machine_.node.now()) {
        return context_.rank.proceed_at(step_start_.time);
      }
      send_some();
      for (auto next = arrived.lower_bound(first_step_ + index_);
           next != arrived.end() && next->first == first_step_ + index_;
           next = arrived.erase(next)) {
        take(next->second.first, next->second.second);
      }
      if (in_host_ || outgoing_.done < outgoing_.packets || incoming_.done < incoming_.packets)
        return;
      step_start_ = step_end_;
      ++index_;
      begin_step();
    }
  }

  bool done() const { return index_ == plan_.pattern().steps(); }

  // Called once, when it is done. Returns when the member holds the range's result.
  Moment conclude() {
    if (context_.reduction != nullptr && context_.call.team->members() == 1 &&
        context_.call.count > 0) {
      const Message alone = message_of(Leg{0, {0, 1}}, true);
      const Load load{alone.bytes, alone.bytes, alone.bytes};
      decrypt_in_time(
          machine_.cipher(context_.cores.encryption, Ready::at(own_ready_), load, own_rate(alone)),
          load, alone);
    }
    lanes_.decrypt();
    return finish_;
  }

  double progress() const {
    const auto packets = static_cast<double>(std::max<std::uint64_t>(incoming_.packets, 1));
    return (index_ + static_cast<double>(incoming_.done) / packets) / plan_.pattern().steps();
  }

 private:
  void begin_step() {
    if (index_ == plan_.pattern().steps()) return;
    step_ = plan_.pattern().step(context_.member, index_);
    outgoing_ = message_of(step_.send, true);
    incoming_ = message_of(step_.receive, step_.reduces);
    outgoing_data_ = step_.send ? lanes_.message(*step_.send, first_step_ + index_) : nullptr;
    resume_ = 0;
    queued_ = 0;
  }

  // An empty block of a vector is not sent, but any other empty message is.
  Message message_of(const std::optional<Leg>& leg, bool uses_own_values) {
    if (!leg) return {};
    const std::uint64_t elements = plan_.elements(range_, leg->blocks).size();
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
          machine_.cipher(context_.cores.encryption, ready, load,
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
                    .step = first_step_ + index_},
                   packets.end == outgoing_.packets ? std::move(outgoing_data_) : nullptr});
  }

  void take(const Ready& arrival, const Train& train) {
    const Load& load = train.header.payload;
    Ready ready = later(arrival, Ready::at(step_start_));
    if (round_.sealed) {
      ready = machine_.cipher(context_.cores.decryption,
                              started(ready, incoming_.done == 0 ? seal_.startup_ps : 0), load,
                              seal_.decrypt_rate);
    }
    if (incoming_.fresh) {
      ready = later(ready, machine_.cipher(context_.cores.encryption, Ready::at(own_ready_), load,
                                           own_rate(incoming_)));
    }
    if (step_.reduces) {
      ready = machine_.work(context_.cores.combining, ready, load,
                            config_.host.reduce_rate * context_.ranks());
    }
    step_end_ = later(step_end_, ready.tail);
    if (context_.reduction == nullptr) {
      finish_ = later(finish_, ready.tail);
    } else if (step_.completes) {
      decrypt_in_time(ready, load, incoming_);
    }
    incoming_.done += train.header.packets.size();
    if (train.data) lanes_.merge(*step_.receive, first_step_ + index_, step_.reduces, *train.data);
  }

  static Ready started(const Ready& ready, Time startup_ps) {
    return later(ready, Ready::at(ready.head.after(startup_ps, Cause::decrypt)));
  }

  void decrypt_in_time(Ready ready, Load load, const Message& message) {
    if (!round_.sealed) {
      const Time startup = std::exchange(decrypting_, true) ? 0 : cost_.startup_ps;
      ready = machine_.cipher(context_.cores.decryption, started(ready, startup), load,
                              per_wire_byte(cost_.decrypt_rate, message));
    }
    finish_ = later(finish_, ready.tail);
  }

  const ExchangeContext& context_;
  Machine& machine_;
  const Config& config_;
  bool contended_;
  const Round& round_;
  const HostPlan& plan_;
  CipherCost cost_;
  CipherCost seal_;
  std::uint32_t range_;
  std::uint32_t first_step_;
  HostLanes lanes_;
  RangeSet encrypted_;  // blocks whose encryption has been charged

  std::uint32_t index_ = 0;
  Step step_;
  Message outgoing_;
  Message incoming_;
  std::shared_ptr<const Bytes> outgoing_data_;
  bool in_host_ = false;  // a train has yet to be given its place on the link
  int queued_ = 0;
  Time resume_ = 0;

  bool decrypting_ = false;
  Moment own_ready_;
  Moment step_start_;
  Moment step_end_;
  Moment finish_;
};

// Ranges start and conclude in order.
class HostExchange final : public Exchange {
 public:
  explicit HostExchange(const ExchangeContext& context)
      : context_(context), plan_(*context.plan().hosts), finish_(context.start) {
    ask_earlier_round();
  }

  void receive(const Ready& arrival, Train train) override {
    const std::uint32_t step = train.header.step;
    arrived_.emplace(step, std::pair{arrival, std::move(train)});
  }

  void sent(const Train::Header& header, const Ready& left) override {
    running_[header.step / plan_.pattern().steps() - concluded_]->sent(left);
  }

  void proceed() override {
    for (bool going = true; going;) {
      while (may_start_next()) start_next();
      for (const auto& range : running_) range->proceed(arrived_);
      going = !running_.empty() && running_.front()->done();
      if (going) conclude_oldest();
    }
  }

  std::optional<Moment> finish() const override {
    return concluded_ == plan_.ranges() ? std::optional(finish_) : std::nullopt;
  }

  double progress() const override {
    return (concluded_ + (running_.empty() ? 0 : running_.front()->progress())) / plan_.ranges();
  }

 private:
  std::uint32_t next() const { return concluded_ + static_cast<std::uint32_t>(running_.size()); }

  // A range takes much longer than a later round's window lasts, so it starts well before that
  // round asks for it.
  bool may_start_next() const {
    if (next() == plan_.ranges() || running_.size() == kRangesAtOnce) return false;
    return (context_.to_later == nullptr || next() < kRangesAtOnce ||
            plan_.elements(next() - kRangesAtOnce).begin < context_.to_later->wanted) &&
           (context_.from_earlier == nullptr ||
            context_.from_earlier->has(plan_.elements(next()).end));
  }

  void start_next() {
    const bool follows = context_.from_earlier != nullptr && context_.call.count > 0;
    const Moment start =
        follows ? context_.from_earlier->ready(plan_.elements(next()).end) : context_.start;
    running_.push_back(std::make_unique<RangeExchange>(context_, next(),
                                                       start.until(context_.machine.node.now())));
  }

  void conclude_oldest() {
    finish_ = later(running_.front()->conclude(), finish_);
    if (context_.to_later != nullptr)
      context_.to_later->add(plan_.elements(concluded_).end, finish_);
    running_.erase(running_.begin());
    ++concluded_;
    ask_earlier_round();
  }

  void ask_earlier_round() {
    if (context_.from_earlier == nullptr) return;
    context_.from_earlier->wanted =
        plan_.elements(std::min(concluded_ + kRangesAtOnce, plan_.ranges() - 1)).end;
  }

  ExchangeContext context_;
  const HostPlan& plan_;
  Arrivals arrived_;
  std::vector<std::unique_ptr<RangeExchange>> running_;
  std::uint32_t concluded_ = 0;
  Moment finish_;
};

}  // namespace

std::unique_ptr<Exchange> make_host_exchange(const ExchangeContext& context) {
  return std::make_unique<HostExchange>(context);
}

}  // namespace hear::sim
