// Who sends which blocks to whom, in a collective that the hosts run among themselves.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hear/schedule.hpp"
#include "hear/sim/plan/collective.hpp"

namespace hear::sim {

struct Transfer {
  std::uint32_t peer;
  Range blocks;       // it may run past the last block, and then goes on with the first
  std::uint32_t tag;  // the same at both ends, and on no other transfer to that receiver
};

// The transfer of a vector that is one block. None without a peer.
inline std::optional<Transfer> whole_vector(std::optional<std::uint32_t> peer, std::uint32_t tag) {
  return peer ? std::optional(Transfer{*peer, {0, 1}, tag}) : std::nullopt;
}

// A member sends at most one run of blocks in a step, and receives at most one.
struct PatternStep {
  std::optional<Transfer> send;
  std::optional<Transfer> receive;
  bool reduces = false;    // what is received is combined with the member's own
  bool completes = false;  // the received blocks are then the member's result
};

// The distinct host algorithms for an action. The first is kept unless another is clearly faster.
std::vector<Algorithm> host_algorithms_for(Action action);
// The host algorithm of the action that is most like `asked`.
Algorithm nearest_host_algorithm(Action action, Algorithm asked);

class Pattern {
 public:
  // `algorithm` is one of `host_algorithms_for` the collective's action.
  Pattern(const Collective& collective, Algorithm algorithm, bool farthest_first);

  Algorithm algorithm() const { return algorithm_; }
  std::uint32_t blocks() const { return blocks_; }
  std::uint32_t steps() const { return steps_; }
  // The most operations that a value passes through.
  std::uint32_t depth() const;
  // The most messages that a range passes through in a chain or a tree, where many ranges flow at
  // once. It is 0 for the other algorithms.
  std::uint32_t pipeline_hops() const;
  // In a double binary tree, even ranges take the first tree and odd ranges the second.
  PatternStep step(std::uint32_t member, std::uint32_t range, std::uint32_t index) const;

  // The steps in one lap around a ring, or 0 for another algorithm. An allreduce has two laps.
  std::uint32_t lap_steps() const;
  // Keeps only this many steps of each lap, for an abridged run. The results are then not valid.
  void shorten_laps(std::uint32_t steps);

 private:
  bool is_rooted() const;
  std::uint32_t levels() const;
  PatternStep allreduce_step(std::uint32_t member, std::uint32_t index) const;
  PatternStep ring_step(std::uint32_t member, std::uint32_t index) const;
  PatternStep doubling_step(std::uint32_t member, std::uint32_t index) const;
  PatternStep all_to_all_step(std::uint32_t member, std::uint32_t index) const;
  PatternStep scatter_step(std::uint32_t member, std::uint32_t index) const;
  PatternStep broadcast_step(std::uint32_t member, std::uint32_t range, std::uint32_t index) const;
  PatternStep tree_allreduce_step(std::uint32_t member, std::uint32_t range,
                                  std::uint32_t index) const;

  Collective collective_;
  Algorithm algorithm_;
  Schedule schedule_;  // used by every allreduce but `tree`
  std::uint32_t blocks_ = 1;
  std::uint32_t steps_ = 1;
  std::uint32_t kept_lap_steps_ = 0;  // 0: all
};

}  // namespace hear::sim
