// Who seals, sends and opens what in an all-gather. Nothing here knows MPI or a block's size.
//
// The algorithms are those of Sadeghi Lahijani et al., "Efficient Algorithms for Encrypted
// All-gather Operation", section IV.
#pragma once

#include <cstddef>
#include <vector>

#include "base/allgather_algorithms.hpp"

namespace hear::shim::gather {

constexpr bool uses_window(Algorithm algorithm) {
  return algorithm == Algorithm::hs1 || algorithm == Algorithm::hs2;
}

// Which ranks may see each other's plaintext. Nodes are numbered in order of their lowest ranks.
struct Placement {
  // Ranks with equal labels share a node.
  explicit Placement(const std::vector<int>& labels);
  // Every rank is a node of its own.
  static Placement apart(int ranks);

  std::vector<int> node_of;
  std::vector<std::vector<int>> nodes;  // each in ascending order
  std::vector<int> order;               // all ranks, node by node
  int fewest = 0;                       // the fewest and the most ranks on any node
  int most = 0;
  bool by_block = false;  // whether `order` ascends
};

inline constexpr int kNobody = -1;

// The blocks of some ranks, as they travel.
struct Payload {
  int sealer;  // the rank that seals it, or kNobody if it travels in the clear
  std::vector<int> owners;

  bool operator==(const Payload&) const = default;
};

// The payloads of a schedule from `first` up to `end`.
struct Run {
  int first = 0;
  int end = 0;
};

enum class Action {
  pack,      // make the payloads `out` from blocks
  exchange,  // send `out` to `to`, and receive `in` from `from`
  unpack,    // take the blocks from the payloads `in`
  publish,   // copy the rank's own block into the window
  barrier,   // wait for the node's other ranks
  collect,   // copy the other blocks out of the window
};

struct Step {
  Action action;
  Run out;
  Run in;
  int to = kNobody;
  int from = kNobody;
};

// One rank's part. With a window, the blocks and payloads lie there, and the ranks of a node have
// the same list of payloads.
struct Schedule {
  bool in_window = false;
  std::vector<Payload> payloads;
  std::vector<Step> steps;
};

Schedule schedule_for(Algorithm algorithm, const Placement& placement, int rank);

// What `auto` runs, for blocks of this mean size.
Algorithm fastest(const Placement& placement, std::size_t block_bytes, bool may_use_window);

}  // namespace hear::shim::gather
