#include "hear/sim/node/node.hpp"

#include <algorithm>
#include <utility>

#include "hear/sim/config/random.hpp"

namespace hear::sim {

Node::Node(const Fabric& fabric, NodeId id)
    : fabric_(fabric), id_(id), links_(fabric.topology->peers(id).size(), Resource(Cause::wire)) {}

void Node::advance(Time now, std::span<Arrival> arrivals, Outbox& out) {
  now_ = now;
  out_ = &out;
  // A link brings one group at a time, so no two have the same port.
  if (arrivals.size() > 1) std::ranges::sort(arrivals, {}, &Arrival::port);
  for (Arrival& arrival : arrivals) {
    Ready& ready = arrival.packets->header.ready;
    const Time on_the_link = now - ready.head.time;
    ready.head.advance(on_the_link, Cause::wire);
    ready.tail.advance(on_the_link, Cause::wire);
    receive(arrival.port, std::move(arrival.packets));
  }

  while (!agenda_.empty() && agenda_.front().time <= now) {
    std::pop_heap(agenda_.begin(), agenda_.end(), std::greater{});
    Planned due = std::move(agenda_.back());
    agenda_.pop_back();
    due.action(std::move(due.packets));
  }
  if (agenda_.capacity() > 2 && 4 * agenda_.size() <= agenda_.capacity()) agenda_.shrink_to_fit();
  conclude();
  while (!wakes_.empty() && wakes_.back() <= now) wakes_.pop_back();
  if (!agenda_.empty() && (wakes_.empty() || agenda_.front().time < wakes_.back())) {
    wakes_.push_back(agenda_.front().time);
    out.wakes.push_back(wakes_.back());
  }
}

void Node::plan(Time time, Packets packets, std::function<void(Packets)> action) {
  if (time > kMaxTime) refuse_endless_run();
  agenda_.push_back({std::max(time, now_), planned_++, std::move(packets), std::move(action)});
  std::push_heap(agenda_.begin(), agenda_.end(), std::greater{});
}

// A scale-up link repairs its own errors, so it loses nothing.
Ready Node::transmit(Port port, Packets packets) {
  PacketGroup::Header& header = packets->header;
  const std::uint64_t header_bytes = config().network.header_bytes;
  const std::uint64_t count = header.packets.size();
  // A packet of no bytes would take no time, and could not keep its place among the others.
  const auto on_the_wire = [&](std::uint64_t payload_bytes, std::uint64_t packet_count) {
    return std::max(payload_bytes + packet_count * header_bytes, packet_count);
  };
  const Load wire{on_the_wire(header.payload.head, 1), on_the_wire(header.payload.total, count),
                  on_the_wire(header.payload.tail, 1)};
  const Topology& topology = *fabric_.topology;
  const double rate = topology.peers(id_)[port].link.rate;
  const auto stretched = [&](std::uint64_t bytes) {
    return static_cast<std::uint64_t>(static_cast<double>(bytes) * header.link_stretch);
  };
  const Load occupied{stretched(wire.head), stretched(wire.total), stretched(wire.tail)};
  const Ready left = header.ready = links_[port].book(header.ready.until(now_), occupied, rate);
  if (header.direction == Direction::background) {
    links_[port].mark_as_background();
  } else if (topology.is_scale_up_link(id_, port)) {
    traffic_.scale_up_bytes += wire.total;
  } else {
    traffic_.sent_bytes += wire.total;
    traffic_.sent_packets += count;
    const double loss = config().faults.loss;
    if (loss > 0 && uniform(config().seed, id_, traffic_.sent_packets) < loss) {
      ++traffic_.lost_packets;
      return left;
    }
  }
  out_->sends.push_back({port, left.head.time - duration(static_cast<double>(occupied.head), rate),
                         left.head.time, occupied.head, std::move(packets)});
  return left;
}

Report Node::traffic_report() const {
  Report report{.traffic = traffic_};
  for (Port port = 0; port < links_.size(); ++port) {
    const Time busy = links_[port].busy_ps();
    if (busy == 0 || fabric_.topology->is_scale_up_link(id_, port)) continue;
    ++report.used_links;
    report.links_busy_ps += static_cast<double>(busy);
    report.busiest_link_ps = std::max(report.busiest_link_ps, busy);
  }
  return report;
}

}  // namespace hear::sim
