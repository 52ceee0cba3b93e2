// MPI_Gather and MPI_Scatter on an intracommunicator, along a binomial tree.
//
// Short blocks travel in the tree's messages, and long ones directly between their rank and the
// root. The tree's messages say which blocks are long, so ranks whose counts differ still agree on
// each block's route.
#pragma once

#include <optional>
#include <vector>

#include "collective/call.hpp"

namespace hear::shim {

struct RootedBlocks {
  int root = 0;
  std::optional<Layout> own;  // none on a root that passed MPI_IN_PLACE
  std::vector<Layout> all;    // by rank; empty but on the root
};

// A block that is longer than its room gives MPI_ERR_TRUNCATE. One in a message that failed
// authentication gives MPI_ERR_OTHER, and zeros, on the rank that it was for.
Task<int> gather_up_tree(CollectiveCall& call, const RootedBlocks& blocks);
Task<int> scatter_down_tree(CollectiveCall& call, const RootedBlocks& blocks);

}  // namespace hear::shim
