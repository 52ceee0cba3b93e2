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
struct Slicing {
  explicit Slicing(const std::vector<Layout>& blocks);

  // The bytes of this block in each piece. The block's last slices may be shorter, or empty.
  std::size_t stride(const Layout& block) const { return ceil_div(block.bytes(), pieces); }

  std::size_t total_bytes = 0;
  std::size_t pieces = 1;
  std::size_t plain_bytes = 0;   // in a piece, at most
  std::size_t window_bytes = 0;  // of shared memory, for a schedule that uses the window
  std::uint64_t digest = 0;      // of the blocks' lengths, and below 2^63
};

struct Job {
  CollectiveCall& call;
  const Placement& placement;
  const Schedule& schedule;
  const std::vector<Layout>& blocks;
  const Slicing& slicing;
  Window& window;          // reserved, if the schedule needs it
  const NodeSplit* nodes;  // not null if the schedule uses the window
};

// Takes every step of the schedule even after a failure, so that no rank is left waiting. If part
// of a block was lost on its way to this rank, it zeroes the other ranks' blocks and returns an
// error class.
Task<int> run(const Job& job);

}  // namespace hear::shim::gather
