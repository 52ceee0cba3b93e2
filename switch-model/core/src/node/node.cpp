#include "hear/sim/node/node.hpp"

#include <algorithm>
#include <utility>

namespace hear::sim {

Node::Node(const Fabric& fabric, NodeId id)
    : fabric_(fabric), id_(id), links_(fabric.topology().peers(id).size(), Stage(Cause::wire)) {}

void Node::advance(Time now, Outbox& out) {
  now_ = now;
  out_ = &out;
  // A link brings one train at a time, so no two have the same port.
  if (inbox_.size() > 1) std::ranges::sort(inbox_, {}, &Arrival::port);
  for (Arrival& arrival : inbox_) receive(std::move(arrival.train));
  inbox_.clear();

  while (!agenda_.empty() && agenda_.front().time <= now) {
    std::pop_heap(agenda_.begin(), agenda_.end(), std::greater{});
    const std::function<void()> action = std::move(agenda_.back().action);
    agenda_.pop_back();
    action();
  }
  conclude();
  while (!wakes_.empty() && wakes_.back() <= now) wakes_.pop_back();
  if (!agenda_.empty() && (wakes_.empty() || agenda_.front().time < wakes_.back())) {
    wakes_.push_back(agenda_.front().time);
    out.wakes.push_back(wakes_.back());
  }
}

void Node::at(Time time, std::function<void()> action) {
  if (time > kMaxTime) refuse_endless_run();
  agenda_.push_back({std::max(time, now_), planned_++, std::move(action)});
  std::push_heap(agenda_.begin(), agenda_.end(), std::greater{});
}

Ready Node::transmit(Port port, const Ready& ready, Train train) {
  const Config& config = fabric_.config;
  const Direction direction = train.header.direction;
  const Load& payload = train.header.payload;
  const std::uint64_t header = config.network.header_bytes;
  const std::uint64_t packets = train.header.packets.size();
  const Load wire{payload.head + header, payload.total + packets * header, payload.tail + header};
  const double rate = fabric_.topology().peers(id_)[port].link.rate;
  const bool has_company =
      fabric_.contended || (links_.size() > 1 && direction == Direction::forward);
  Stage& link = links_[port];
  const Ready left = has_company ? link.share(ready.until(now_), wire, rate)
                                 : link.pass(ready.until(now_), wire, rate);
  if (direction == Direction::background) {
    link.disown();
  } else {
    sent_bytes_ += wire.total;
    sent_packets_ += packets;
    const double loss = config.trouble.loss;
    if (loss > 0 && uniform(config.seed, id_, sent_packets_) < loss) {
      ++lost_packets_;
      return left;
    }
  }
  train.header.left = left;
  out_->sends.push_back({port, left.head.time - duration(static_cast<double>(wire.head), rate),
                         left.head.time, wire.head, std::move(train)});
  return left;
}

Record Node::traffic() const {
  std::uint64_t used = 0;
  double busy = 0;
  Time busiest = 0;
  for (const Stage& link : links_) {
    used += link.busy() > 0 ? 1 : 0;
    busy += static_cast<double>(link.busy());
    busiest = std::max(busiest, link.busy());
  }
  return Record()
      .set("sent_bytes", sent_bytes_)
      .set("sent_packets", sent_packets_)
      .set("lost_packets", lost_packets_)
      .set("retransmissions", retransmissions_)
      .set("used_links", used)
      .set("links_busy_ps", busy)
      .set("busiest_link_ps", static_cast<std::uint64_t>(busiest));
}

}  // namespace hear::sim
