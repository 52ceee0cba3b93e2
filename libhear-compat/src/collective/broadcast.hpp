#pragma once

#include "datatype/layout.hpp"
#include "runtime/context.hpp"

namespace hear::shim {

// On an intracommunicator. The root seals each piece once, and the library broadcasts that. Returns
// MPI_ERR_OTHER, with zeros for data, on a rank where a piece fails authentication.
int broadcast(Channel& channel, const Layout& data, int root);

}  // namespace hear::shim
