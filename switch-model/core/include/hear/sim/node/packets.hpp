// What travels on a link.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "hear/sim/program/scoreboard.hpp"
#include "hear/sim/topology/topology.hpp"

namespace hear::sim {

using Bytes = std::vector<std::byte>;

// `up` and `down` follow a reduction tree. The other packets go from one host to another.
enum class Direction : std::uint8_t { up, down, forward, acknowledgement, background };

// A host that makes its packets' bytes only when they are needed.
class DataSource {
 public:
  virtual ~DataSource() = default;
  // Called once for each group, in the order in which they were sent.
  virtual std::shared_ptr<const Bytes> produce(Range packets) = 0;
};

// One packet, or several that move as one event. The group arrives when its first packet does.
struct PacketGroup {
  struct Header {
    Direction direction;
    std::uint8_t round = 0;
    MatchKey key;
    // In a tree: the index of the round's plan in the fabric's table, and the sender's index among
    // the next switch's children.
    std::uint32_t tree_plan = 0;
    std::uint32_t child = 0;
    // Between hosts.
    Address source{};
    Address destination{};
    std::uint32_t receiver = 0;  // a rank
    std::uint32_t range = 0;
    std::uint32_t transfer_tag = 0;
    std::uint32_t number = 0;  // under loss, counts the packets between two NICs

    // A protocol's inefficiency: the group occupies each link this many times longer than its bytes
    // take.
    float link_stretch = 1;
    Range packets{};
    Load payload;  // 0 for bare headers
    Ready ready;   // when the packets passed the last link, core or ALU
  } header;
  std::shared_ptr<const Bytes> data;  // null if only sizes travel
  DataSource* source = nullptr;

  // Makes the group's bytes. An engine calls this on the sender's thread, before it delivers the
  // group. The later the call, the less memory the packets in flight take.
  void fill() {
    if (source != nullptr) data = std::exchange(source, nullptr)->produce(header.packets);
  }
};

using Packets = std::unique_ptr<PacketGroup>;

inline Packets make_packets(PacketGroup group) {
  return std::make_unique<PacketGroup>(std::move(group));
}

}  // namespace hear::sim
