// A host's one way into the network: the gap between messages, delivery in spite of loss, and the
// traffic of other users.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include "hear/sim/node/node.hpp"

namespace hear::sim {

class Nic {
 public:
  // `deliver` gets each train from another host once and in order, and every result of a tree.
  Nic(Node& node, std::function<void(const Ready&, Train)> deliver)
      : node_(node), config_(node.fabric().config), deliver_(std::move(deliver)) {}

  // Returns when the packets have left.
  Ready send(const Ready& ready, Train train);
  void receive(Train train);
  // Nothing awaits an acknowledgement.
  bool idle() const { return unacknowledged_.empty(); }

  // Sends to other hosts at random, for as long as `wanted` holds.
  void start_background(const bool& wanted);

 private:
  using Sequence = std::pair<std::uint32_t, std::uint32_t>;  // the other host, and a number

  void await_acknowledgement(Sequence sequence, const Ready& left, std::uint32_t tries);
  void receive_in_order(Train&& train);
  Time timeout_to(std::uint32_t host) const;

  Node& node_;
  const Config& config_;
  std::function<void(const Ready&, Train)> deliver_;
  Time next_message_ = 0;
  std::uint64_t draws_ = 0;

  std::map<std::uint32_t, std::uint32_t> sent_to_;
  std::map<std::uint32_t, std::uint32_t> delivered_from_;
  std::map<Sequence, Train> unacknowledged_;
  std::map<Sequence, Train> out_of_order_;
};

}  // namespace hear::sim
