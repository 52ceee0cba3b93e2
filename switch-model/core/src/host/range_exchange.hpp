// A pattern of messages on one range of the vector, as one member runs it. A step starts when the
// one before has been received and combined. Within a step, encryption, the links, combining and
// decryption form a pipeline.
#pragma once

#include <map>
#include <utility>

#include "hear/range_set.hpp"
#include "host/range_data.hpp"

namespace hear::sim {

// Packet groups that have come before their step, by range and transfer tag.
using Mailbox = std::multimap<std::pair<std::uint32_t, std::uint32_t>, Packets>;

class RangeExchange {
 public:
  RangeExchange(Phase& phase, std::uint8_t round, std::uint32_t range, const Moment& start,
                Mailbox& mailbox);

  // Takes as many steps as it can.
  void proceed();
  // Whether all steps are taken, and no action that the exchange scheduled is still to run.
  bool done() const { return index_ == pattern_.steps() && planned_actions_ == 0; }
  // Called once, after `done` holds. Returns when the member holds the range's result.
  Moment conclude();
  double progress() const;

 private:
  // Switches do not look inside these messages, so they are cut into packets anywhere.
  struct Message {
    bool sealed = false;
    bool has_own_values = false;  // it needs values of the member that are not yet encrypted
    std::uint64_t bytes = 0;
    std::uint64_t packets = 0;
    std::uint64_t done = 0;  // packets sent, or received and combined
    // Both rates count bytes of the message. `own_rate` is for encrypting the member's values that
    // this message is the first to use, and `decrypt_rate` for decrypting the message.
    double own_rate = kIdeal;
    double decrypt_rate = kIdeal;
  };

  Host& host() const { return phase_.call.rank.host; }
  std::uint32_t rank_of(std::uint32_t member) const { return phase_.plan().group->ranks[member]; }
  bool is_on_this_host(std::uint32_t member) const;
  PatternStep step_at(std::uint32_t index) const;
  void begin_step();
  Message message_of(const std::optional<Transfer>& transfer, bool uses_own_values);
  std::uint64_t take_fresh_elements(Range blocks);
  bool wait_until(Time time);
  void after_action();

  void encrypt_whole_range();
  std::uint64_t value_bytes() const;
  Moment post_message();
  Time path_latency(std::uint32_t receiver) const;
  std::uint64_t group_packets(bool stays_inside) const;
  std::pair<Address, Address> ends_of(std::uint32_t receiver, std::uint64_t group) const;
  void send_group();
  void dispatch(Packets packets);
  void open(Packets packets);
  Packets gather(Packets packets);
  void combine(Packets packets);
  void decrypt(const Ready& ready, Load load, double rate);

  Phase& phase_;
  const RoundPlan& plan_;
  const Pattern& pattern_;
  Mailbox& mailbox_;
  std::uint8_t round_;
  std::uint32_t range_;
  RangeData data_;
  RangeSet encrypted_;  // blocks whose encryption has been charged

  std::uint32_t index_ = 0;
  PatternStep step_;
  Message outgoing_;
  Message incoming_;
  std::shared_ptr<const Bytes> outgoing_data_;
  Packets gathered_;  // the groups of a message that is combined only once it is whole
  std::uint32_t awaiting_link_ = 0;  // groups that have yet to be given their place on the link
  bool has_decrypted_ = false;
  std::uint32_t planned_actions_ = 0;
  Time last_departure_ps_ = 0;  // when the last group's first packet left
  Time awaited_ps_ = 0;

  Moment own_values_ready_;
  Moment step_start_;
  Moment posted_;  // when the library lets the step's message go
  Moment step_end_;
  Moment finish_;
};

}  // namespace hear::sim
