// What the communication library adds to the bytes that it moves: the cost of its protocols, of
// vectors that outgrow the cache, and of the ways in which it uses links.
#pragma once

#include <cstdint>

#include "hear/sim/plan/pattern.hpp"

namespace hear::sim {

struct Group;
struct Protection;

// What a sender pays before a message leaves.
struct ProtocolCost {
  Time software_ps = 0;
  Time copying_ps = 0;  // occupies the rank's core
  Time handshake_ps = 0;

  Time total_ps() const { return software_ps + copying_ps + handshake_ps; }
};

// How the library treats the messages of one round on the hosts.
class Protocol {
 public:
  Protocol() = default;
  Protocol(const Config& config, const Group& group, const Collective& collective,
           const Protection& protection, std::size_t round, const Pattern& pattern);

  // Whether the round runs under `library.block`, where encryption and decryption overlap nothing.
  bool encrypts_in_turn() const { return encrypts_in_turn_; }
  // The blocks of such a round take the same steps one after another. The model therefore moves
  // them together, as one message in each step that pays the fixed costs of all the blocks.
  std::uint64_t blocks() const { return blocks_; }
  // The NICs over which a message to another host is spread.
  std::uint32_t nics() const { return nics_; }
  // How many times longer than its bytes a packet occupies a link of the network.
  float link_stretch() const { return link_stretch_; }

  ProtocolCost cost_of(const Config& config, std::uint64_t message_bytes) const;

 private:
  bool encrypts_in_turn_ = false;
  std::uint64_t blocks_ = 1;
  std::uint32_t nics_ = 1;
  float link_stretch_ = 1;
  double uncached_share_ = 0;
};

}  // namespace hear::sim
