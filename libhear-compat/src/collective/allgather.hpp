#pragma once

#include <optional>
#include <vector>

#include "collective/call.hpp"

namespace hear::shim {

// An all-gather on an intracommunicator. `blocks` has a block for each rank, and this rank's is
// filled from `own` if that is given. If a message fails authentication (MPI_ERR_OTHER) or the
// ranks disagree on the lengths (MPI_ERR_TRUNCATE), the other ranks' blocks are zeroed.
Task<int> allgather(CollectiveCall& call, const std::optional<Layout>& own,
                    const std::vector<Layout>& blocks);

}  // namespace hear::shim
