// The real bytes of a round that hosts reduce, as one member holds them. It knows nothing of time.
#pragma once

#include <memory>

#include "host/exchange.hpp"

namespace hear::sim {

class HostLanes {
 public:
  // Encrypts the carried elements of one range.
  HostLanes(const ExchangeContext& context, std::uint32_t range);

  // Null if none of the blocks is carried.
  std::shared_ptr<const Bytes> message(const Leg& leg, std::uint32_t step);
  void merge(const Leg& leg, std::uint32_t step, bool reduces, const Bytes& message);
  void decrypt();

 private:
  std::byte* at(std::uint64_t byte) { return &lanes_[byte - cells_.front().bytes.begin]; }

  const ExchangeContext& context_;
  const Round& round_;
  const HostPlan& plan_;
  std::uint32_t range_;
  std::span<const Cell> cells_;
  Bytes lanes_;
};

}  // namespace hear::sim
