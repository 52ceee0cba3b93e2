#include "host/nic.hpp"

namespace hear::sim {

Ready Nic::send(const Ready& ready, Train train) {
  Train::Header& header = train.header;
  Ready allowed = ready;
  if (header.packets.begin == 0 && config_.host.gap_ps > 0) {
    allowed = ready.until(std::max(next_message_, node_.now()));
    next_message_ = allowed.head.time + config_.host.gap_ps;
  }
  if (config_.trouble.loss == 0 || header.direction != Direction::forward) {
    return node_.transmit(0, allowed, std::move(train));
  }
  header.sequence = sent_to_[header.destination]++;
  const Sequence sequence{header.destination, header.sequence};
  const Ready left = node_.transmit(0, allowed, unacknowledged_[sequence] = std::move(train));
  await_acknowledgement(sequence, left, 1);
  return left;
}

// What is sent again is the kept train, so nothing is encrypted twice.
void Nic::await_acknowledgement(Sequence sequence, const Ready& left, std::uint32_t tries) {
  node_.at(left.tail.time + backed_off(timeout_to(sequence.first), tries), [=, this] {
    const auto kept = unacknowledged_.find(sequence);
    if (kept == unacknowledged_.end()) return;
    node_.count_retransmission();
    await_acknowledgement(sequence, node_.transmit(0, left, kept->second), tries + 1);
  });
}

// Twice the round trip of a packet that finds one of each rank's ahead of it on every link.
Time Nic::timeout_to(std::uint32_t host) const {
  if (config_.trouble.timeout_ps > 0) return config_.trouble.timeout_ps;
  const Topology& topology = node_.fabric().topology();
  const double bytes =
      static_cast<double>(config_.network.packet_bytes + config_.network.header_bytes) *
      (1 + config_.host.ranks);
  Time one_way = 0;
  for (NodeId at = node_.id(); at != host;) {
    const Endpoint& next = topology.peers(at)[at == node_.id() ? 0 : topology.route(at, host)];
    one_way += next.link.latency_ps + duration(bytes, next.link.rate) + config_.switches.latency_ps;
    at = next.node;
  }
  return 4 * one_way;
}

void Nic::receive(Train train) {
  const Train::Header& header = train.header;
  if (header.direction == Direction::background) return;
  if (header.direction == Direction::acknowledgement) {
    unacknowledged_.erase({header.source, header.sequence});
  } else if (header.direction == Direction::forward && config_.trouble.loss > 0) {
    receive_in_order(std::move(train));
  } else {
    const Ready arrival = train.arrival(node_.now());
    deliver_(arrival, std::move(train));
  }
}

void Nic::receive_in_order(Train&& train) {
  const std::uint32_t source = train.header.source;
  const std::uint32_t sequence = train.header.sequence;
  const Ready arrival = train.arrival(node_.now());
  node_.transmit(0, arrival,
                 {{.direction = Direction::acknowledgement,
                   .packets = {0, 1},
                   .source = node_.id(),
                   .destination = source,
                   .sequence = sequence}});
  std::uint32_t& next = delivered_from_[source];
  if (sequence >= next) out_of_order_.try_emplace({source, sequence}, std::move(train));
  while (auto entry = out_of_order_.extract({source, next})) {
    ++next;
    deliver_(arrival, std::move(entry.mapped()));
  }
}

// Bursts start as a Poisson process.
void Nic::start_background(const bool& wanted) {
  const NetworkConfig& network = config_.network;
  const Trouble& trouble = config_.trouble;
  if (trouble.background_load == 0 || network.hosts == 1) return;
  const auto draw = [this] { return uniform(~config_.seed, node_.id(), draws_++); };
  const std::uint64_t bytes = trouble.background_bytes;
  const std::uint64_t packets = ceil_div(bytes, network.packet_bytes);
  const double rate =
      node_.fabric().topology().peers(node_.id())[0].link.rate * trouble.background_load;
  const auto wire_bytes = static_cast<double>(bytes + packets * network.header_bytes);
  const Time pause = duration(-std::log1p(-draw()) * wire_bytes, rate);
  const auto places_on = 1 + static_cast<std::uint32_t>(draw() * (network.hosts - 1));
  const Train burst{{.direction = Direction::background,
                     .packets = {0, packets},
                     .payload = {std::min(bytes, network.packet_bytes), bytes,
                                 bytes - (packets - 1) * network.packet_bytes},
                     .destination = (node_.id() + places_on) % network.hosts}};
  node_.at(node_.now() + pause, [this, burst, &wanted] {
    if (!wanted) return;
    node_.transmit(0, {}, burst);
    start_background(wanted);
  });
}

}  // namespace hear::sim
