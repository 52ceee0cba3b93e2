#pragma once

#include "collective/call.hpp"

namespace hear::shim {

// A broadcast on an intracommunicator. The root's length decides: a rank with a longer buffer keeps
// the rest unchanged, and a rank with a shorter one gets MPI_ERR_TRUNCATE. If a piece fails
// authentication, the ranks that it would have reached get MPI_ERR_OTHER and zeros.
Task<int> broadcast(CollectiveCall& call, const Layout& data, int root);

}  // namespace hear::shim
