// What a dishonest root switch does to results.
#pragma once

#include "hear/sim/node/node.hpp"

namespace hear::sim {

class Tampering {
 public:
  // `data` is a group of results, in the order in which the root makes them.
  void apply(const FaultConfig& faults, const TreePlan& plan, Range packets, Bytes& data) {
    if (!faults.corrupt_packet && !faults.replay_packet) return;
    std::byte* bytes = data.data();
    plan.for_each_carried(packets, [&](const PacketLayout::Place& place, std::uint64_t packet) {
      const std::size_t size = place.bytes.size();
      if (packet == faults.corrupt_packet) {
        std::for_each_n(bytes, size, [](std::byte& byte) { byte ^= std::byte{0xa5}; });
      }
      if (packet + 1 == faults.replay_packet) recorded_.assign(bytes, bytes + size);
      if (packet == faults.replay_packet) {
        // Under loss, the packet before may still be missing.
        recorded_.resize(size);
        std::ranges::copy(recorded_, bytes);
      }
      bytes += size;
    });
  }

 private:
  Bytes recorded_;
};

}  // namespace hear::sim
