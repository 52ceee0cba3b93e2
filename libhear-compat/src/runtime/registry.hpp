// The contexts of this process, by communicator.
#pragma once

#include <memory>

#include "runtime/context.hpp"

namespace hear::shim {

// Null for a handle that is not valid, or a communicator whose making the shim could not follow.
std::shared_ptr<Context> find_context(MPI_Comm comm);
// Like `find_context`, but takes no lock if the thread's last lookup was of the same communicator
// and none has been freed since. The pointer is valid until the communicator is freed.
const std::shared_ptr<Context>* cached_context(MPI_Comm comm);

void remember(MPI_Comm comm, std::shared_ptr<Context> context);
// Does nothing if the handle has since been given to another context.
void forget(MPI_Comm comm, const Context* context);
void forget_all(const Session& session);

// Runs `callback(comm, key, value, state)` when the communicator is freed.
void on_release(MPI_Comm comm, MPI_Comm_delete_attr_function* callback, void* value);

}  // namespace hear::shim
