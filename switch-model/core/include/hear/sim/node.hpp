// The seam between the core and an engine. A node decides; an engine moves packets and time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "hear/sim/coverage.hpp"
#include "hear/sim/record.hpp"
#include "hear/sim/timing.hpp"
#include "hear/sim/topology.hpp"

namespace hear::sim {

using Bytes = std::vector<std::byte>;

// Up or down the reduction tree, or from one host to another.
enum class Direction : std::uint8_t { up, down, forward };

// One packet, or several that move as one event. It arrives when its first packet does.
struct Train {
  struct Header {
    Direction direction;
    std::uint32_t round;
    Range packets;
    Load payload;
    std::uint32_t destination;  // these two when forwarded
    std::uint32_t step;
    Time tail_lag_ps;  // from the first packet's arrival to the last one's
  } header;
  std::shared_ptr<const Bytes> data;  // null if only sizes travel

  Ready arrival(Time now) const { return {now, now + header.tail_lag_ps}; }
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
  Node(const NetworkConfig& network, std::size_t ports) : network_(network), links_(ports) {}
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

  // Queues a train on a port's link, and returns when its packets have left.
  Ready transmit(Port port, Ready ready, Train train, Outbox& out);

 protected:
  virtual void receive(Time now, Port port, Train train, Outbox& out) = 0;
  virtual void proceed(Time /*now*/, Outbox& /*out*/) {}
  Record traffic() const;

 private:
  struct Arrival {
    Port port;
    Train train;
  };

  const NetworkConfig& network_;
  std::vector<Stage> links_;
  std::vector<Arrival> inbox_;
  std::uint64_t sent_bytes_ = 0;
  std::uint64_t sent_packets_ = 0;
};

}  // namespace hear::sim
