#pragma once

#include "base/real.hpp"

namespace hear::shim {

// Throws if a rank of a communicator that has just been made does not show within
// HEAR_START_TIMEOUT that it has the shim. Such a rank would leave the shim's first collective call
// waiting for ever.
void require_shim_on_all_ranks(MPI_Comm comm);

}  // namespace hear::shim
