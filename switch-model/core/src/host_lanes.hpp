// The real bytes of a round that hosts reduce, as one member holds them. It knows nothing of time.
#pragma once

#include <memory>

#include "exchange.hpp"

namespace hear::sim {

class HostLanes {
 public:
  // Encrypts all the carried elements.
  explicit HostLanes(const ExchangeContext& context);

  // Null if none of the blocks is carried.
  std::shared_ptr<const Bytes> message(const Leg& leg, std::uint32_t step);
  void merge(const Leg& leg, std::uint32_t step, bool reduces, const Bytes& message);
  void decrypt();

 private:
  const ExchangeContext& context_;
  const Round& round_;
  const HostPlan& plan_;
  std::span<const Cell> cells_;
  Bytes lanes_;
};

}  // namespace hear::sim
