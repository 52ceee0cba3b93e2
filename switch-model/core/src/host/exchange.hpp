// One member's part in one round.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "host/handover.hpp"
#include "host/machine.hpp"
#include "host/rank_data.hpp"

namespace hear::sim {

// A member's cores, which all the rounds of a call share.
struct Cores {
  Stage encryption{Cause::encrypt};
  Stage decryption{Cause::decrypt};
  Stage combining{Cause::host};
};

struct ExchangeContext {
  Machine& machine;
  Rank& rank;
  Cores& cores;
  const CallPlan& call;
  const Reduction* reduction;  // null unless it is an allreduce
  RankData* data;              // null if only sizes travel
  Handover* from_earlier;      // null in the first round
  Handover* to_later;          // null in the last
  std::uint32_t member;
  std::uint32_t turn;
  std::uint8_t round;
  Moment start;  // may lie ahead of the engine's clock, unless the fabric is contended

  const RoundPlan& plan() const { return call.rounds[round]; }
  // A member has the cores of its whole company.
  double ranks() const { return call.team->company_size(member); }
  CipherCost cost() const {
    return reduction != nullptr ? reduction->cost_of(round).times(ranks()) : CipherCost{};
  }
};

class Exchange {
 public:
  virtual ~Exchange() = default;

  // Only a forwarded train can have arrived before the exchange was made.
  virtual void receive(const Ready& arrival, Train train) = 0;
  // One of its trains has left the host. This may be called from inside the others.
  virtual void sent(const Train::Header& header, const Ready& left) = 0;
  // Called when the exchange is made, and after every arrival and wake.
  virtual void proceed() = 0;

  // When the member holds the round's result, once that is known.
  virtual std::optional<Moment> finish() const = 0;
  virtual double progress() const = 0;
};

std::unique_ptr<Exchange> make_tree_exchange(const ExchangeContext& context);
std::unique_ptr<Exchange> make_host_exchange(const ExchangeContext& context);

}  // namespace hear::sim
