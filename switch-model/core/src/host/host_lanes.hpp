// The real bytes of one range of a round that hosts run, as one member holds them. It knows nothing
// of time.
#pragma once

#include <memory>

#include "host/phase.hpp"

namespace hear::sim {

class HostLanes {
 public:
  // Encrypts the carried elements that the member brings.
  HostLanes(Phase& phase, std::uint8_t round, std::uint32_t range);

  // Null if none of the blocks is carried.
  std::shared_ptr<const Bytes> message(const Transfer& transfer, bool sealed);
  void merge(const Transfer& transfer, bool sealed, bool reduces, const Bytes& message);
  // The carried elements that are the member's result.
  void decrypt();

 private:
  const RoundPlan& plan() const { return phase_.plan().rounds[round_]; }
  std::byte* at(std::uint64_t byte) { return &lanes_[byte - cells_.front().bytes.begin]; }

  Phase& phase_;
  std::uint8_t round_;
  std::uint32_t range_;
  std::span<const Cell> cells_;
  Bytes lanes_;
};

}  // namespace hear::sim
