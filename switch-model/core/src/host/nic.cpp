#include "host/nic.hpp"

#include "hear/sim/config/random.hpp"

namespace hear::sim {

Nic::Nic(Node& host, Port port) : host_(host), port_(port) {
  const Config& config = host.config();
  if (config.host.crypto_engine && config.host.crypto_engine->place == CipherCost::Place::nic) {
    engine = std::make_unique<Ciphers>();
  }
  if (config.faults.loss > 0) recovery_ = std::make_unique<Recovery>();
}

Ready Nic::send(Packets packets) {
  PacketGroup::Header& header = packets->header;
  if (const Time gap_ps = host_.config().host.gap_ps; gap_ps > 0 && header.packets.begin == 0) {
    header.ready = header.ready.until(std::max(next_message_ps_, host_.now()));
    next_message_ps_ = header.ready.head.time + gap_ps;
  }
  if (!recovery_ || header.direction != Direction::forward)
    return host_.transmit(port_, std::move(packets));
  header.number = recovery_->sent_to[header.destination]++;
  const Numbered packet{header.destination, header.number};
  const PacketGroup& kept = recovery_->unacknowledged[packet] = std::move(*packets);
  transmit_kept(packet, 1);
  return kept.header.ready;
}

// What is sent again is the kept packet, so nothing is encrypted twice.
void Nic::transmit_kept(Numbered packet, std::uint32_t tries) {
  PacketGroup& kept = recovery_->unacknowledged.at(packet);
  kept.header.ready = host_.transmit(port_, make_packets(kept));
  host_.at(kept.header.ready.tail.time + backed_off(timeout_to(packet.first), tries), [=, this] {
    if (!recovery_->unacknowledged.contains(packet)) return;
    host_.count_retransmission();
    transmit_kept(packet, tries + 1);
  });
}

// The default timeout is twice the round trip of a packet that, on every link, queues behind one
// packet from each rank of the NIC.
Time Nic::timeout_to(Address destination) const {
  const Config& config = host_.config();
  if (config.faults.timeout_ps > 0) return config.faults.timeout_ps;
  const auto bytes =
      static_cast<double>((config.network.packet_bytes + config.network.header_bytes) *
                          (1 + ceil_div(config.host.ranks, config.host.nics)));
  Time one_way = 0;
  for (const Link& link : host_.fabric().topology->path(address(), destination)) {
    one_way += link.latency_ps + duration(bytes, link.rate) + config.switches.latency_ps;
  }
  return 4 * one_way;
}

void Nic::receive(Packets packets, const Deliver& deliver) {
  const PacketGroup::Header& header = packets->header;
  if (header.direction == Direction::background) return;
  if (header.direction == Direction::acknowledgement) {
    recovery_->unacknowledged.erase({header.source, header.number});
  } else if (header.direction == Direction::forward && recovery_) {
    receive_in_order(std::move(packets), deliver);
  } else {
    deliver(std::move(packets));
  }
}

void Nic::receive_in_order(Packets packets, const Deliver& deliver) {
  const Address source = packets->header.source;
  const std::uint32_t number = packets->header.number;
  const Ready arrival = packets->header.ready;
  host_.transmit(port_, make_packets({{.direction = Direction::acknowledgement,
                                       .source = address(),
                                       .destination = source,
                                       .number = number,
                                       .packets = {0, 1},
                                       .ready = arrival}}));
  std::uint32_t& next = recovery_->delivered_from[source];
  if (number >= next) recovery_->out_of_order.try_emplace({source, number}, std::move(packets));
  while (auto entry = recovery_->out_of_order.extract({source, next})) {
    ++next;
    entry.mapped()->header.ready = arrival;
    deliver(std::move(entry.mapped()));
  }
}

// Bursts start as a Poisson process.
Packets Nic::next_background_burst() {
  const Config& config = host_.config();
  const NetworkConfig& network = config.network;
  if (config.faults.background_load == 0 || network.hosts == 1) return nullptr;
  const auto draw = [&] {
    return uniform(~config.seed, host_.id() * config.host.nics + port_, draws_++);
  };
  const std::uint64_t bytes = config.faults.background_bytes;
  const std::uint64_t packets = ceil_div(bytes, network.packet_bytes);
  const double rate =
      host_.fabric().topology->peer_of(address()).link.rate * config.faults.background_load;
  const auto wire_bytes = static_cast<double>(bytes + packets * network.header_bytes);
  const Time pause = duration(-std::log1p(-draw()) * wire_bytes, rate);
  const auto places_on = 1 + static_cast<std::uint32_t>(draw() * (network.hosts - 1));
  return make_packets({{.direction = Direction::background,
                        .destination = {(host_.id() + places_on) % network.hosts, port_},
                        .packets = {0, packets},
                        .payload = {std::min(bytes, network.packet_bytes), bytes,
                                    bytes - (packets - 1) * network.packet_bytes},
                        .ready = Ready::at({host_.now() + pause})}});
}

}  // namespace hear::sim
