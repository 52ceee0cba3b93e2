#include "host/range_exchange.hpp"

#include "host/host.hpp"

namespace hear::sim {
namespace {

// The rate of doing two things to each byte on the same cores.
double in_series(double first, double second) {
  if (first == kIdeal || second == kIdeal) return std::min(first, second);
  return 1 / (1 / first + 1 / second);
}

}  // namespace

RangeExchange::RangeExchange(Phase& phase, std::uint8_t round, std::uint32_t range,
                             const Moment& start, Mailbox& mailbox)
    : phase_(phase),
      plan_(phase.plan().rounds[round]),
      pattern_(plan_.hosts->pattern()),
      mailbox_(mailbox),
      round_(round),
      range_(range),
      data_(phase, round, range),
      own_values_ready_(
          start.after(plan_.round->sealed ? 0 : plan_.cost.startup_ps, Cause::encrypt)),
      step_start_(start),
      step_end_(start),
      finish_(start) {
  if (plan_.protocol.encrypts_in_turn()) encrypt_whole_range();
  begin_step();
}

void RangeExchange::encrypt_whole_range() {
  const std::uint64_t bytes = value_bytes();
  step_start_ = step_end_ = own_values_ready_ =
      phase_
          .encrypt(plan_.cost, Ready::at(own_values_ready_), {bytes, bytes, bytes},
                   plan_.cost.encrypt_rate)
          .tail;
}

std::uint64_t RangeExchange::value_bytes() const {
  return plan_.hosts->elements(range_).size() * phase_.plan().protection->value_bytes();
}

// A rank queues its next packet group only once its last one has started, so ranks alternate on a
// shared link. A pipeline's short messages are queued whole, and a range makes room for the next
// once its last message has started.
void RangeExchange::proceed() {
  const bool is_pipeline = pattern_.pipeline_hops() > 0;
  while (index_ < pattern_.steps()) {
    if (wait_until(step_start_.time)) return;
    while (outgoing_.done < outgoing_.packets &&
           (outgoing_.done == 0 || is_pipeline ||
            (awaiting_link_ == 0 && !wait_until(last_departure_ps_)))) {
      send_group();
    }
    while (incoming_.packets > 0) {
      const auto next = mailbox_.lower_bound({range_, step_.receive->tag});
      if (next == mailbox_.end() || next->first != std::pair(range_, step_.receive->tag)) break;
      open(std::move(mailbox_.extract(next).mapped()));
    }
    if (awaiting_link_ > 0 || outgoing_.done < outgoing_.packets ||
        incoming_.done < incoming_.packets)
      return;
    step_start_ = step_end_;
    ++index_;
    begin_step();
  }
  if (is_pipeline) wait_until(last_departure_ps_);
  if (plan_.protocol.encrypts_in_turn()) wait_until(step_end_.time);
}

// True if that time is still to come; the exchange then proceeds again.
bool RangeExchange::wait_until(Time time) {
  if (time <= host().now()) return false;
  if (std::exchange(awaited_ps_, time) == time) return true;
  ++planned_actions_;
  host().at(time, [this] { after_action(); });
  return true;
}

// The phase may destroy this exchange.
void RangeExchange::after_action() {
  --planned_actions_;
  proceed();
  if (done()) phase_.proceed();
}

// A lone member has sent and received nothing, but still encrypts and decrypts.
Moment RangeExchange::conclude() {
  if (plan_.collective.members == 1 && plan_.collective.count > 0 && !plan_.round->sealed) {
    const Message alone = message_of(Transfer{0, {0, 1}, 0}, true);
    const Load load{alone.bytes, alone.bytes, alone.bytes};
    decrypt(phase_.encrypt(plan_.cost, Ready::at(own_values_ready_), load, alone.own_rate), load,
            alone.decrypt_rate);
  }
  if (plan_.protocol.encrypts_in_turn()) {
    const std::uint64_t bytes = value_bytes();
    decrypt(Ready::at(step_end_), {bytes, bytes, bytes}, plan_.cost.decrypt_rate);
  }
  data_.decrypt();
  return finish_;
}

double RangeExchange::progress() const {
  const auto packets = static_cast<double>(std::max<std::uint64_t>(incoming_.packets, 1));
  if (index_ == pattern_.steps()) return 1;
  return (index_ + static_cast<double>(incoming_.done) / packets) / pattern_.steps();
}

bool RangeExchange::is_on_this_host(std::uint32_t member) const {
  return host().job.placement.host_of(rank_of(member)) == host().id();
}

PatternStep RangeExchange::step_at(std::uint32_t index) const {
  if (!is_message(plan_.collective.action)) return pattern_.step(phase_.member(), range_, index);
  const Operation& operation = phase_.call.entry.operation;
  return {whole_vector(operation.destination, 0), whole_vector(operation.source, 0), false, true};
}

void RangeExchange::begin_step() {
  if (index_ == pattern_.steps()) return;
  step_ = step_at(index_);
  outgoing_ = message_of(step_.send, true);
  incoming_ = message_of(step_.receive, step_.reduces);
  outgoing_data_ = step_.send ? data_.message(*step_.send, outgoing_.sealed) : nullptr;
}

// An empty block of an allreduce is not sent, but any other empty message is. In a sealed last
// round the lanes are the values themselves, so making them costs nothing.
RangeExchange::Message RangeExchange::message_of(const std::optional<Transfer>& transfer,
                                                 bool uses_own_values) {
  if (!transfer) return {};
  const std::array<Range, 2> pieces = plan_.hosts->elements(range_, transfer->blocks);
  const std::uint64_t elements = pieces[0].size() + pieces[1].size();
  if (elements == 0 && plan_.collective.action == Action::allreduce) return {};
  const Protection& protection = *phase_.plan().protection;
  const Round& round = *plan_.round;
  Message message{.sealed =
                      round.sealed && !(protection.trusts_host && is_on_this_host(transfer->peer))};
  message.bytes = message.sealed ? sealed_size(round.bytes(elements)) : round.bytes(elements);
  message.packets =
      std::max<std::uint64_t>(ceil_div(message.bytes, host().config().network.packet_bytes), 1);
  const bool are_values = round.sealed && round_ + 1U == phase_.plan().rounds.size();
  if (elements == 0 || are_values || !protection.scheme->plan().encrypted ||
      plan_.protocol.encrypts_in_turn())
    return message;

  const auto per_wire_byte = [&](double rate, std::uint64_t of_elements) {
    return rate * static_cast<double>(message.bytes) /
           static_cast<double>(of_elements * protection.value_bytes());
  };
  const std::uint64_t fresh = uses_own_values ? take_fresh_elements(transfer->blocks) : 0;
  if (fresh > 0) message.own_rate = per_wire_byte(plan_.cost.encrypt_rate, fresh);
  message.decrypt_rate = per_wire_byte(plan_.cost.decrypt_rate, elements);
  message.has_own_values = fresh > 0;
  return message;
}

// Counts the elements of the blocks whose encryption has not been charged yet, and marks those
// blocks as charged.
std::uint64_t RangeExchange::take_fresh_elements(Range blocks) {
  const auto size_of = [&](Range run) { return plan_.hosts->elements(range_, run)[0].size(); };
  if (blocks.end <= pattern_.blocks()) {
    if (encrypted_.insert(blocks.begin, blocks.end)) return size_of(blocks);
    if (encrypted_.contains(blocks.begin, blocks.end)) return 0;
  }
  std::uint64_t fresh = 0;
  for (std::uint64_t counted = blocks.begin; counted < blocks.end; ++counted) {
    const std::uint64_t block = counted % pattern_.blocks();
    if (encrypted_.insert(block, block + 1)) fresh += size_of({block, block + 1});
  }
  return fresh;
}

// Returns when the library lets the step's message go. A message that stands for n blocks of
// `library.block` pays the path's latency n - 1 times here, and once as it travels.
Moment RangeExchange::post_message() {
  const ProtocolCost cost = plan_.protocol.cost_of(host().config(), outgoing_.bytes);
  Moment posted = step_start_;
  if (cost.copying_ps > 0) posted = phase_.call.rank.combining.occupy(posted, cost.copying_ps);
  posted.advance(cost.copying_ps + cost.software_ps, Cause::host);
  posted.advance(cost.handshake_ps, Cause::wire);
  if (const std::uint64_t others = plan_.protocol.blocks() - 1; others > 0) {
    const auto each_ps = static_cast<double>(path_latency(rank_of(step_.send->peer)));
    posted.advance(checked_time(static_cast<double>(others) * each_ps), Cause::wire);
  }
  return posted;
}

// The latency of a block's first packet, without its time on the first link.
Time RangeExchange::path_latency(std::uint32_t receiver) const {
  const Config& config = host().config();
  const auto [source, destination] = ends_of(receiver, 0);
  const bool stays_inside = source.host == destination.host;
  if (stays_inside && !config.host.scale_up) return config.host.local_latency_ps;
  const std::uint64_t packet_bytes =
      std::min(ceil_div(outgoing_.bytes, plan_.protocol.blocks()), config.network.packet_bytes) +
      config.network.header_bytes;
  const std::vector<Link> path = host().fabric().topology->path(source, destination);
  Time latency_ps = path[0].latency_ps;
  for (const Link& link : std::span(path).subspan(1)) {
    latency_ps += switches_of(config, stays_inside).latency_ps + link.latency_ps +
                  duration(static_cast<double>(packet_bytes), link.rate);
  }
  return latency_ps;
}

// How many packets move as one event. A copy in memory is one group. A message that is spread over
// several NICs gives each NIC the same number of groups.
std::uint64_t RangeExchange::group_packets(bool stays_inside) const {
  const Config& config = host().config();
  if (stays_inside && !config.host.scale_up) return outgoing_.packets;
  const std::uint64_t most = plan_.hosts->group_packets(config.network, outgoing_.packets);
  const std::uint32_t nics = plan_.protocol.nics();
  if (stays_inside || nics == 1) return most;
  return ceil_div(outgoing_.packets, round_up(ceil_div(outgoing_.packets, most), nics));
}

// The source and the destination of one of a message's groups.
std::pair<Address, Address> RangeExchange::ends_of(std::uint32_t receiver,
                                                   std::uint64_t group) const {
  const Placement& placement = host().job.placement;
  const std::uint32_t sender = phase_.call.rank.number();
  const std::uint32_t far_host = placement.host_of(receiver);
  if (far_host == host().id() && host().config().host.scale_up)
    return {placement.scale_up_port_of(sender), placement.scale_up_port_of(receiver)};
  if (far_host == host().id() || plan_.protocol.nics() == 1)
    return {placement.nic_of(sender), placement.nic_of(receiver)};
  const auto rail = static_cast<Port>(group % plan_.protocol.nics());
  return {{host().id(), rail}, {far_host, rail}};
}

void RangeExchange::send_group() {
  const Config& config = host().config();
  const std::uint32_t receiver = rank_of(step_.send->peer);
  const bool stays_inside = is_on_this_host(step_.send->peer);
  const std::uint64_t group = group_packets(stays_inside);
  const auto [source, destination] = ends_of(receiver, outgoing_.done / group);
  const Range packets{outgoing_.done, std::min(outgoing_.done + group, outgoing_.packets)};
  const auto bytes_from = [&](std::uint64_t first, std::uint64_t end) {
    return std::min(end * config.network.packet_bytes, outgoing_.bytes) -
           first * config.network.packet_bytes;
  };
  const Load load{bytes_from(packets.begin, packets.begin + 1),
                  bytes_from(packets.begin, packets.end), bytes_from(packets.end - 1, packets.end)};

  const CipherCost& sealing = phase_.plan().protection->sealing;
  if (packets.begin == 0) posted_ = post_message();
  Ready ready = Ready::at(later(
      posted_.after(outgoing_.sealed ? sealing.startup_ps : 0, Cause::encrypt), own_values_ready_));
  if (outgoing_.sealed) {
    ready =
        phase_.encrypt(sealing, ready, load, in_series(outgoing_.own_rate, sealing.encrypt_rate));
  } else if (outgoing_.has_own_values) {
    ready = phase_.encrypt(plan_.cost, ready, load, outgoing_.own_rate);
  }
  step_end_ = later(step_end_, ready.tail);
  outgoing_.done = packets.end;
  ++awaiting_link_;
  ++planned_actions_;
  host().when_ready(
      make_packets({{.direction = Direction::forward,
                     .round = round_,
                     .key = phase_.send_key(),
                     .source = source,
                     .destination = destination,
                     .receiver = receiver,
                     .range = range_,
                     .transfer_tag = step_.send->tag,
                     .link_stretch = stays_inside ? 1 : plan_.protocol.link_stretch(),
                     .packets = packets,
                     .payload = load,
                     .ready = ready},
                    packets.end == outgoing_.packets ? std::move(outgoing_data_) : nullptr}),
      [this](Packets due) { dispatch(std::move(due)); });
}

// An allreduce ends when its result has arrived. Any other operation also waits until its own data
// has left.
void RangeExchange::dispatch(Packets packets) {
  const Ready left = phase_.send(std::move(packets));
  --awaiting_link_;
  last_departure_ps_ = left.head.time;
  if (plan_.collective.action != Action::allreduce) finish_ = later(finish_, left.tail);
  after_action();
}

void RangeExchange::open(Packets packets) {
  PacketGroup::Header& header = packets->header;
  if (header.packets.end > incoming_.packets) {
    host().job.workload.steps[phase_.call.plan.step].refuse_because(
        "rank " + std::to_string(phase_.call.rank.number()) + " was sent more than it receives");
  }
  if (packets->data)
    data_.merge(*step_.receive, incoming_.sealed, step_.reduces,
                *std::exchange(packets->data, nullptr));
  Ready& ready = header.ready;
  ready = later(ready, Ready::at(step_start_));
  if (incoming_.sealed) {
    const CipherCost& sealing = phase_.plan().protection->sealing;
    ready = phase_.decrypt(
        sealing,
        ready.after_startup(header.packets.begin == 0 ? sealing.startup_ps : 0, Cause::decrypt),
        header.payload, sealing.decrypt_rate);
  }
  if (incoming_.has_own_values) {
    ready = later(ready, phase_.encrypt(plan_.cost, Ready::at(own_values_ready_), header.payload,
                                        incoming_.own_rate));
  }
  const HostConfig& config = host().config().host;
  const bool books_a_core =
      step_.reduces && std::min(config.reduce_rate, config.memory_rate) < kIdeal;
  if (books_a_core && !host().config().library.overlaps) packets = gather(std::move(packets));
  if (!packets) return;
  if (!books_a_core || packets->header.ready.head.time <= host().now())
    return combine(std::move(packets));
  ++planned_actions_;
  host().when_ready(std::move(packets), [this](Packets due) {
    combine(std::move(due));
    after_action();
  });
}

// Null until the message is whole, and then one group that is ready when its last packet is.
Packets RangeExchange::gather(Packets packets) {
  if (gathered_) {
    PacketGroup::Header& all = gathered_->header;
    all.packets.end += packets->header.packets.size();
    all.payload.total += packets->header.payload.total;
    all.ready = later(all.ready, packets->header.ready);
  } else {
    gathered_ = std::move(packets);
  }
  PacketGroup::Header& all = gathered_->header;
  if (all.packets.size() < incoming_.packets) return nullptr;
  all.ready = Ready::at(all.ready.tail);
  return std::move(gathered_);
}

void RangeExchange::combine(Packets packets) {
  PacketGroup::Header& header = packets->header;
  if (step_.reduces) {
    header.ready = host().work(phase_.call.rank.combining, header.ready, header.payload,
                               host().config().host.reduce_rate);
  }
  step_end_ = later(step_end_, header.ready.tail);
  incoming_.done += header.packets.size();
  if (!step_.completes || plan_.protocol.encrypts_in_turn()) return;
  const double rate = incoming_.decrypt_rate;
  if (plan_.round->sealed || rate == kIdeal || header.ready.head.time <= host().now()) {
    return decrypt(header.ready, header.payload, rate);
  }
  ++planned_actions_;
  host().when_ready(std::move(packets), [this, rate](Packets due) {
    decrypt(due->header.ready, due->header.payload, rate);
    after_action();
  });
}

void RangeExchange::decrypt(const Ready& ready, Load load, double rate) {
  if (plan_.round->sealed) {
    finish_ = later(finish_, ready.tail);
    return;
  }
  const Time startup = std::exchange(has_decrypted_, true) ? 0 : plan_.cost.startup_ps;
  finish_ = later(
      finish_,
      phase_.decrypt(plan_.cost, ready.after_startup(startup, Cause::decrypt), load, rate).tail);
}

}  // namespace hear::sim
