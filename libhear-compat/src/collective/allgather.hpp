#pragma once

#include <vector>

#include "datatype/layout.hpp"
#include "runtime/context.hpp"

namespace hear::shim {

// On an intracommunicator. `blocks` has each rank's, and this rank's is already filled. Returns
// MPI_ERR_OTHER, with zeros for the others' blocks, on a rank where one fails authentication.
int allgather(Channel& channel, const std::vector<Layout>& blocks);

}  // namespace hear::shim
