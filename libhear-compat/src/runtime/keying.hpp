// Contexts for communicators whose keys cannot be derived from a parent's. Each function is
// collective, and runs a key exchange.
#pragma once

#include <memory>
#include <string>

#include "runtime/context.hpp"

namespace hear::shim {

// For a communicator that has just been made, so that all its ranks are here. They all name the
// same occasion.
std::shared_ptr<Context> with_first_keys(MPI_Comm comm, const std::shared_ptr<Session>& session,
                                         const std::string& occasion);
// The same, and remembers the context until the communicator is freed.
void exchange_keys_for(MPI_Comm comm, const std::shared_ptr<Session>& session,
                       const std::string& occasion);

// For one whose making the shim could not follow, at its first reduction.
void exchange_keys_late(MPI_Comm comm);

}  // namespace hear::shim
