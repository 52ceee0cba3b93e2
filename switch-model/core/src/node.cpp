#include "hear/sim/node.hpp"

#include <algorithm>
#include <utility>

namespace hear::sim {

void Node::advance(Time now, Outbox& out) {
  // A link brings one train at a time, so no two have the same port.
  std::ranges::sort(inbox_, {}, &Arrival::port);
  for (Arrival& arrival : inbox_) receive(now, arrival.port, std::move(arrival.train), out);
  inbox_.clear();
  proceed(now, out);
}

Ready Node::transmit(Port port, Ready ready, Train train, Outbox& out) {
  const Load& payload = train.header.payload;
  const std::uint64_t header = network_.header_bytes;
  const std::uint64_t packets = train.header.packets.size();
  const Load wire{payload.head + header, payload.total + packets * header, payload.tail + header};
  // Only a switch's forwarded trains have others to share their link with.
  const bool shared = links_.size() > 1 && train.header.direction == Direction::forward;
  const Ready left = shared ? links_[port].share(ready, wire, network_.rate)
                            : links_[port].pass(ready, wire, network_.rate);
  train.header.tail_lag_ps = left.tail - left.head;
  out.sends.push_back({port, left.head - duration(static_cast<double>(wire.head), network_.rate),
                       left.head, wire.head, std::move(train)});
  sent_bytes_ += wire.total;
  sent_packets_ += packets;
  return left;
}

Record Node::traffic() const {
  return Record().set("sent_bytes", sent_bytes_).set("sent_packets", sent_packets_);
}

}  // namespace hear::sim
