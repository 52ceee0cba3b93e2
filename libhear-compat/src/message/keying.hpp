// Contexts for communicators whose keys cannot be derived from a parent's. Each function is
// collective, runs a key exchange, and remembers the new context.
#pragma once

#include <memory>
#include <string>

#include "runtime/context.hpp"

namespace hear::shim {

// For a communicator that has just been made, so that all its ranks are here. They all name the
// same occasion.
void exchange_keys_for(MPI_Comm comm, const std::shared_ptr<Session>& session,
                       const std::string& occasion);

// For one whose making the shim could not follow, at its first reduction.
void exchange_keys_late(MPI_Comm comm);

}  // namespace hear::shim
