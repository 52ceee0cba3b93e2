// Contexts for communicators whose keys cannot be derived from a parent's. Each function is
// collective, runs a key exchange, and remembers the new context.
#pragma once

#include <memory>
#include <string>

#include "runtime/context.hpp"

namespace hear::shim {

// For a communicator that has just been made, so that none of its ranks can be far behind. All
// ranks pass the same `occasion`, to which the exchange is bound.
void exchange_keys_for(MPI_Comm comm, const std::shared_ptr<Session>& session,
                       const std::string& occasion);

// For a communicator that reaches another job, at its first reduction.
void exchange_keys_late(MPI_Comm comm);

}  // namespace hear::shim
