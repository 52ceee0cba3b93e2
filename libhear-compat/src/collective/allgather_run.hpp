// Runs a schedule on a program's blocks.
#pragma once

#include <cstdint>
#include <vector>

#include "collective/allgather_schedule.hpp"
#include "collective/allgather_window.hpp"
#include "datatype/layout.hpp"
#include "hear/types.hpp"

namespace hear::shim::gather {

// A call goes in pieces, each of which takes the same fraction of every block.
struct Cutting {
  explicit Cutting(const std::vector<Layout>& blocks);

  // Of a block's slice in a piece. Its last ones may be shorter, or empty.
  std::size_t stride(const Layout& block) const { return ceil_div(block.bytes(), pieces); }

  std::size_t total_bytes = 0;
  std::size_t pieces = 1;
  std::size_t plain_bytes = 0;   // in a piece, at most
  std::size_t window_bytes = 0;  // for a schedule that needs one
  std::uint64_t digest = 0;      // of the blocks' lengths, and below 2^63
};

struct Job {
  CollectiveCall& call;
  const Placement& placement;
  const Schedule& schedule;
  const std::vector<Layout>& blocks;
  const Cutting& cutting;
  Window& window;          // reserved, if the schedule needs it
  const NodeSplit* nodes;  // not null then
};

// Takes every step whatever fails. Returns an error class, with zeros for the other ranks' blocks,
// if a part of one was lost here or on its way here.
Task<int> run(const Job& job);

}  // namespace hear::shim::gather
