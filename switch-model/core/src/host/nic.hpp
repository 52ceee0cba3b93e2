// A host's network interface. It keeps the gap between messages, recovers lost packets, and makes
// the background traffic.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "hear/sim/node/node.hpp"

namespace hear::sim {

// The resources that encrypt and decrypt: a rank's cores, its GPU's engine, or a NIC's engine.
struct Ciphers {
  Resource encryption{Cause::encrypt};
  Resource decryption{Cause::decrypt};
};

class Nic {
 public:
  using Deliver = std::function<void(Packets)>;

  Nic(Node& host, Port port);

  // Returns when the packets have left.
  Ready send(Packets packets);
  // `deliver` gets each group from another host once and in order, and every result of a tree.
  void receive(Packets packets, const Deliver& deliver);
  // Whether every packet that was sent has been acknowledged.
  bool idle() const { return !recovery_ || recovery_->unacknowledged.empty(); }

  // A burst for the same NIC of a random other host. Null without background traffic.
  Packets next_background_burst();

  std::unique_ptr<Ciphers> engine;  // null if the NIC has none

 private:
  using Numbered = std::pair<Address, std::uint32_t>;  // the other NIC, and a packet's number

  struct Recovery {
    std::map<Address, std::uint32_t> sent_to;
    std::map<Address, std::uint32_t> delivered_from;
    std::map<Numbered, PacketGroup> unacknowledged;
    std::map<Numbered, Packets> out_of_order;
  };

  Address address() const { return {host_.id(), port_}; }
  void transmit_kept(Numbered packet, std::uint32_t tries);
  void receive_in_order(Packets packets, const Deliver& deliver);
  Time timeout_to(Address destination) const;

  Node& host_;
  Port port_;
  Time next_message_ps_ = 0;
  std::uint64_t draws_ = 0;
  std::unique_ptr<Recovery> recovery_;  // null without loss
};

}  // namespace hear::sim
