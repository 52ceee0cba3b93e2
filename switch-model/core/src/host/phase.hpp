// One member's part in one phase, for one slice. The rounds of its scheme run at once.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "host/call.hpp"
#include "host/handover.hpp"
#include "host/phase_data.hpp"

namespace hear::sim {

// One member's part in one round. After each of its events it calls Phase::proceed.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual void receive_message(Packets /*packets*/) {}
  virtual void receive_result(const PacketGroup& /*result*/) {}
  // Does whatever the other round now allows.
  virtual void proceed() = 0;

  // When the member holds the round's result, once that is known.
  virtual std::optional<Moment> finish() const = 0;
  virtual double progress() const = 0;
};

std::unique_ptr<Exchange> make_tree_exchange(Phase& phase, std::uint8_t round);
std::unique_ptr<Exchange> make_host_exchange(Phase& phase, std::uint8_t round);

// A phase is destroyed only after the actions that its exchanges scheduled have run. Only
// retransmission timers may outlast it.
class Phase {
 public:
  Phase(RunningCall& own_call, std::uint32_t stage, std::uint32_t slice, const Moment& own_start);
  ~Phase();
  Phase(const Phase&) = delete;
  Phase& operator=(const Phase&) = delete;

  void proceed();
  void receive_message(Packets packets);
  void receive_result(const PacketGroup& result) {
    exchanges_[result.header.round]->receive_result(result);
  }
  double progress() const { return exchanges_[plan().rounds.size() - 1]->progress(); }

  // The functions below are for the phase's exchanges.
  const PhasePlan& plan() const { return *role_.phase; }
  std::uint32_t member() const { return role_.member; }
  MatchKey send_key() const;
  // The keys are made on first use, so a round that carries no bytes has none.
  PhaseData& data();
  // Frees the keys, and with them the record of used pads. Call this only when the phase has
  // nothing left to encrypt or seal.
  void drop_data() { data_.reset(); }
  // `from_earlier` is null in the first round, and `to_later` in the last.
  Handover* from_earlier(std::size_t round) const { return round > 0 ? handover_.get() : nullptr; }
  Handover* to_later(std::size_t round) const { return round == 0 ? handover_.get() : nullptr; }

  // These book the rank's resources, and note their use for the timeline.
  Ready encrypt(const CipherCost& cost, const Ready& ready, Load load, double rate);
  Ready decrypt(const CipherCost& cost, const Ready& ready, Load load, double rate);
  Ready send(Packets packets);

  RunningCall& call;
  const Moment start;

 private:
  struct Extent {
    Time begin_ps = kMaxTime;
    Time end_ps = 0;
  };

  MatchKey receive_key() const;
  void note_use(Track track, Time begin_ps, Time end_ps);
  Moment finish() const;

  CallPlan::Role role_;
  std::uint32_t stage_;
  std::uint32_t slice_;
  bool is_ending_ = false;
  std::unique_ptr<PhaseData> data_;
  std::unique_ptr<Handover> handover_;
  std::unique_ptr<std::array<Extent, 3>> extents_;  // from Track::encrypt on; null unless traced
  std::array<std::unique_ptr<Exchange>, 2> exchanges_;
};

}  // namespace hear::sim
