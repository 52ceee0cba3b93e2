// One member's real bytes for one range of a round that runs on the hosts. This class does not deal
// with time.
#pragma once

#include <memory>

#include "host/phase.hpp"

namespace hear::sim {

class RangeData {
 public:
  // Encrypts the carried elements that the member contributes.
  RangeData(Phase& phase, std::uint8_t round, std::uint32_t range);

  // The bytes to send for a transfer. Null if none of its blocks is carried.
  std::shared_ptr<const Bytes> message(const Transfer& transfer, bool sealed);
  void merge(const Transfer& transfer, bool sealed, bool reduces, const Bytes& message);
  // Decrypts the carried elements that belong to the member's result.
  void decrypt();

 private:
  const RoundPlan& plan() const { return phase_.plan().rounds[round_]; }
  std::byte* at(std::uint64_t byte) { return &lanes_[byte - chunks_.front().bytes.begin]; }

  Phase& phase_;
  std::uint8_t round_;
  std::uint32_t range_;
  std::span<const Chunk> chunks_;
  Bytes lanes_;
};

}  // namespace hear::sim
