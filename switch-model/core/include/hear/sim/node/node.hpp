// The interface between the core and an engine. A node decides what to send and when. An engine
// keeps the clock and delivers the packets.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "hear/sim/node/packets.hpp"
#include "hear/sim/node/report.hpp"
#include "hear/sim/plan/fabric.hpp"

namespace hear::sim {

// A packet group that leaves on a port. Its first packet has `head_bytes` with its header, occupies
// the link from `start` to `end`, and arrives one link latency later. No two sends overlap on a
// link.
struct Send {
  Port port;
  Time start;
  Time end;
  std::uint64_t head_bytes;
  Packets packets;
};

struct Arrival {
  Port port;
  Packets packets;
};

struct Outbox {
  std::vector<Send> sends;
  std::vector<Time> wakes;         // later times at which to call `advance`
  std::vector<std::string> lines;  // for standard output

  void clear() {
    sends.clear();
    wakes.clear();
    lines.clear();
  }
};

class Node {
 public:
  // The fabric must outlive the node.
  Node(const Fabric& fabric, NodeId id);
  virtual ~Node() = default;
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  // An engine calls this on every host at time 0, at each wake-up that the node asked for, and with
  // all the arrivals of an instant. The node sorts arrivals by port, so their order does not
  // matter.
  void advance(Time now, std::span<Arrival> arrivals, Outbox& out);

  // A run may end once every host has finished.
  virtual bool finished() const { return true; }
  // What the node did, once no event is left.
  virtual Report report() const = 0;

  // The functions below are for a node's ranks and NICs, during `advance`.
  const Fabric& fabric() const { return fabric_; }
  const Config& config() const { return fabric_.config; }
  NodeId id() const { return id_; }
  Time now() const { return now_; }
  // Runs an action at `time`. If that time has come, it runs after the current action.
  void at(Time time, const std::invocable auto& action) {
    plan(time, nullptr, [action](Packets) { action(); });
  }
  // Runs an action once the group's first packet is ready. Such actions book the resources, so
  // bookings are made in the order of time.
  void when_ready(Packets packets, std::function<void(Packets)> action) {
    const Time time = packets->header.ready.head.time;
    plan(time, std::move(packets), std::move(action));
  }
  // Queues a group on a port's link, which may lose it, and returns when its packets have left.
  Ready transmit(Port port, Packets packets);
  Resource& link(Port port) { return links_[port]; }
  void count_retransmission() { ++traffic_.retransmissions; }
  void print(std::string line) { out_->lines.push_back(std::move(line)); }

 protected:
  // The header's `ready` is when the packets arrive.
  virtual void receive(Port port, Packets packets) = 0;
  // Called at the end of each `advance`.
  virtual void conclude() {}
  const std::vector<Resource>& links() const { return links_; }
  Report traffic_report() const;

 private:
  struct Planned {
    Time time;
    std::uint64_t order;
    Packets packets;
    std::function<void(Packets)> action;

    bool operator>(const Planned& other) const {
      return std::pair(time, order) > std::pair(other.time, other.order);
    }
  };

  void plan(Time time, Packets packets, std::function<void(Packets)> action);

  const Fabric& fabric_;
  NodeId id_;
  Time now_ = 0;
  Outbox* out_ = nullptr;
  std::vector<Resource> links_;
  std::vector<Planned> agenda_;  // a heap
  std::vector<Time> wakes_;      // wake-ups that the engine has yet to deliver, the earliest last
  std::uint64_t planned_ = 0;
  Traffic traffic_;
};

// How long a sender waits after its `tries`th transmission. The wait doubles from the fourth on,
// because a peer may just be late.
inline Time backed_off(Time timeout_ps, std::uint32_t tries) {
  const std::uint32_t doublings = std::clamp(tries, 3U, 15U) - 3;
  return std::min(timeout_ps, kMaxTime >> doublings) << doublings;
}

}  // namespace hear::sim
