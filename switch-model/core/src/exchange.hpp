// One host's part in one round.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "hear/sim/model.hpp"
#include "rank_data.hpp"

namespace hear::sim {

struct ExchangeContext {
  const Model& model;
  Node& node;
  RankData& data;
  std::uint32_t rank;
  std::uint32_t round;
  Time start;  // may lie ahead of the engine's clock
};

class Exchange {
 public:
  virtual ~Exchange() = default;

  // Only a forwarded train can have arrived before the exchange was made.
  virtual void receive(Time arrival, const Train& train, Outbox& out) = 0;
  // Called when the exchange is made, and after every arrival and wake.
  virtual void proceed(Time now, Outbox& out) = 0;

  // When the host holds the round's result, once that is known.
  virtual std::optional<Time> finish() const = 0;
  virtual double progress() const = 0;
};

std::unique_ptr<Exchange> make_tree_exchange(const ExchangeContext& context);
std::unique_ptr<Exchange> make_host_exchange(const ExchangeContext& context);

}  // namespace hear::sim
