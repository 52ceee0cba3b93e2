#pragma once

#include "collective/call.hpp"

namespace hear::shim {

// On an intracommunicator. The root's length counts: a rank with more room keeps the rest as it
// was, and one with less gets MPI_ERR_TRUNCATE. Returns MPI_ERR_OTHER, with zeros for data, on a
// rank that a piece which failed authentication would have reached.
Task<int> broadcast(CollectiveCall& call, const Layout& data, int root);

}  // namespace hear::shim
