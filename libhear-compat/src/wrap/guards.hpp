// How a handler finds the context of the program's communicator.
#pragma once

#include <memory>

#include "base/failure.hpp"
#include "base/invocation.hpp"
#include "runtime/context.hpp"
#include "runtime/record_hooks.hpp"
#include "runtime/registry.hpp"

namespace hear::shim::wrap {

// While it is set, this thread is inside a function that the library builds on its own MPI calls,
// on communicators that the program never sees. They carry none of its data.
inline thread_local bool library_may_use_own_communicators = false;

// For a communicator without keys for messages. An invalid handle gets MPI_ERR_COMM. One that
// reaches another job goes to the library if HEAR_UNPROTECTED lets it, and else stops the job.
int forward_unsealed(const Invocation& call, MPI_Comm comm);

// Runs `body(context)` as one recorded call, and hands what it refuses to the error handler. The
// reference lasts until the communicator is freed.
template <typename Body>
int with_context(const Invocation& call, MPI_Comm comm, const Body& body,
                 record::CollectiveLine* persistent = nullptr) {
  const std::shared_ptr<Context>* context = cached_context(comm);
  if (context == nullptr || (*context)->keyed_late) return forward_unsealed(call, comm);
  const record::Call recorded(persistent);
  return guarded(call.name, comm, [&] { body(*context); });
}

// Gives a communicator that reaches another job keys, by an exchange of its own. Collective.
// Returns an error, which has been raised, if the handle is not valid.
int key_for_reductions(const Invocation& call, MPI_Comm comm);

// The same as `with_context` for a reduction, which is encrypted between jobs too.
template <typename Body>
int with_reduction_context(const Invocation& call, MPI_Comm comm, const Body& body,
                           record::CollectiveLine* persistent = nullptr) {
  const std::shared_ptr<Context>* context = cached_context(comm);
  if (context == nullptr) {
    if (library_may_use_own_communicators) return call.forward();
    if (const int error = key_for_reductions(call, comm); error != MPI_SUCCESS) return error;
    context = cached_context(comm);
  }
  const record::Call recorded(persistent);
  return guarded(call.name, comm, [&] { body(*context); });
}

}  // namespace hear::shim::wrap
