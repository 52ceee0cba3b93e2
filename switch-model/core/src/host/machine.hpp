// A host, as its ranks see it.
#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "hear/sim/run/model.hpp"

namespace hear::sim {

class Rank;

class Machine {
 public:
  Machine(const Model& run, Node& own) : model(run), node(own) {}
  virtual ~Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  // One of this host's.
  virtual Rank& rank(std::uint32_t rank) = 0;
  // Hands a train to the NIC or to a rank of this host, and tells the sender when it has left.
  virtual void send(Rank& sender, const Ready& ready, Train train) = 0;

  // A core's work on a train, whose bytes also cross the memory that all ranks share.
  Ready work(Stage& core, const Ready& ready, Load load, double rate) {
    const double memory_rate = model.config().host.memory_rate;
    if (memory_rate == 0) return core.pass(ready, load, rate);
    const Ready done =
        core.pass(ready, load, rate == 0 ? memory_rate : std::min(rate, memory_rate));
    const Ready moved = memory_.share(Ready::at({node.now()}), load, memory_rate);
    return {done.head.until(moved.head.time, core.cause()),
            done.tail.until(moved.tail.time, core.cause())};
  }
  // The same for a cipher, which at an ideal rate touches nothing.
  Ready cipher(Stage& core, const Ready& ready, Load load, double rate) {
    return rate == 0 ? core.pass(ready, load, 0) : work(core, ready, load, rate);
  }

  // The ranks of a company that have reached a call, and when the last did.
  struct Meeting {
    std::uint32_t present = 0;
    Moment moment;
  };

  const Model& model;
  Node& node;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Meeting> meetings;  // by turn and call

 private:
  Stage memory_{Cause::host};
};

}  // namespace hear::sim
