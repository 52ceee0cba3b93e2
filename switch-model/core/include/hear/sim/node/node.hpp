// The seam between the core and an engine. A node decides; an engine moves packets and time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "hear/sim/plan/fabric.hpp"
#include "hear/sim/node/record.hpp"
#include "hear/sim/config/timing.hpp"

namespace hear::sim {

using Bytes = std::vector<std::byte>;

// Up or down a reduction tree; the rest go from one host to another.
enum class Direction : std::uint8_t { up, down, forward, acknowledgement, background };

// One packet, or several that move as one event. It arrives when its first packet does.
struct Train {
  struct Header {
    Direction direction;
    std::uint8_t round;
    std::uint32_t call;
    std::uint32_t turn;
    std::uint32_t place;  // up: among the switch's children; forward: the receiving rank
    Range packets;
    Load payload;
    std::uint32_t source;  // hosts; these four are not used in a tree
    std::uint32_t destination;
    std::uint32_t step;
    std::uint32_t sequence;
    Ready left;  // the last node
  } header;
  std::shared_ptr<const Bytes> data;  // null if only sizes travel

  Ready arrival(Time now) const {
    return header.left.after(now - header.left.head.time, Cause::wire);
  }
};

// The train's first packet, of `head_bytes` with its header, occupies the link from `start` to
// `end`, and arrives one link latency later. No two sends overlap on a link.
struct Send {
  Port port;
  Time start;
  Time end;
  std::uint64_t head_bytes;
  Train train;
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

  // An engine calls `advance` at time 0, at each wake, and once it has delivered all the trains of
  // an instant. The node takes them by port, so their order in the engine does not matter.
  void deliver(Port port, Train train) { inbox_.push_back({port, std::move(train)}); }
  void advance(Time now, Outbox& out);

  // A run may end once every host has finished.
  virtual bool finished() const { return true; }
  // What the node did, once no event is left.
  virtual Record report() const = 0;

  // The rest is for the parts of a node, while it advances.
  const Fabric& fabric() const { return fabric_; }
  NodeId id() const { return id_; }
  Time now() const { return now_; }
  // Runs an action at that time, and after the current one if the time has come.
  void at(Time time, std::function<void()> action);
  // Queues a train on a port's link, which may lose it, and returns when its packets have left.
  Ready transmit(Port port, const Ready& ready, Train train);
  void count_retransmission() { ++retransmissions_; }
  void say(std::string line) { out_->lines.push_back(std::move(line)); }

 protected:
  virtual void receive(Train train) = 0;
  // Ends each advance.
  virtual void conclude() {}
  Record traffic() const;

 private:
  struct Arrival {
    Port port;
    Train train;
  };
  struct Planned {
    Time time;
    std::uint64_t order;
    std::function<void()> action;

    bool operator>(const Planned& other) const {
      return std::pair(time, order) > std::pair(other.time, other.order);
    }
  };

  const Fabric& fabric_;
  NodeId id_;
  Time now_ = 0;
  Outbox* out_ = nullptr;
  std::vector<Stage> links_;
  std::vector<Arrival> inbox_;
  std::vector<Planned> agenda_;  // a heap
  std::vector<Time> wakes_;      // that the engine owes, the earliest last
  std::uint64_t planned_ = 0;
  std::uint64_t sent_bytes_ = 0;
  std::uint64_t sent_packets_ = 0;
  std::uint64_t lost_packets_ = 0;
  std::uint64_t retransmissions_ = 0;
};

// How long a sender waits after its `tries`th try. It backs off, as a peer may just be late.
inline Time backed_off(Time timeout_ps, std::uint32_t tries) {
  const std::uint32_t doublings = std::clamp(tries, 3U, 15U) - 3;
  return std::min(timeout_ps, kMaxTime >> doublings) << doublings;
}

}  // namespace hear::sim
