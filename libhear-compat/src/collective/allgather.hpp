#pragma once

#include <optional>
#include <vector>

#include "collective/call.hpp"

namespace hear::shim {

// On an intracommunicator. `blocks` has each rank's, and this rank's is filled from `own` if there
// is one. The others' are zeros on a rank where one fails authentication (MPI_ERR_OTHER), or where
// the ranks disagree on their lengths (MPI_ERR_TRUNCATE).
Task<int> allgather(CollectiveCall& call, const std::optional<Layout>& own,
                    const std::vector<Layout>& blocks);

}  // namespace hear::shim
