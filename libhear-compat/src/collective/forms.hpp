// The blocking, nonblocking and persistent forms of any collective.
#pragma once

#include <functional>
#include <memory>

#include "base/failure.hpp"
#include "runtime/record_hooks.hpp"
#include "runtime/registry.hpp"
#include "runtime/requests.hpp"

namespace hear::shim {

// A collective with checked arguments, which it keeps alive. It blocks, and returns an error class.
using Deferred = std::function<int(Channel&)>;

MPI_Request start_deferred(const char* call, MPI_Comm comm, const std::shared_ptr<Context>& context,
                           Deferred deferred);

// Collective, and blocks. Each start is recorded as `described`.
MPI_Request make_persistent_collective(const char* call, MPI_Comm comm, Context& context,
                                       Deferred deferred, const record::CollectiveLine& described);

// `prepare(context)` checks the arguments, and returns the Deferred.
template <typename Prepare>
int nonblocking(const char* call, MPI_Comm comm, MPI_Request* request, const Prepare& prepare) {
  const record::Call recorded;
  return guarded(call, comm, [&] {
    if (request == nullptr) throw Refusal{MPI_ERR_REQUEST};
    const std::shared_ptr<Context>& context = context_for(comm);
    *request = start_deferred(call, comm, context, prepare(*context));
  });
}

template <typename Prepare>
int persistent(const char* call, MPI_Comm comm, MPI_Request* request, const Prepare& prepare) {
  record::CollectiveLine described;
  const record::Call recorded(&described);
  return guarded(call, comm, [&] {
    if (request == nullptr) throw Refusal{MPI_ERR_REQUEST};
    Context& context = *context_for(comm);
    *request = make_persistent_collective(call, comm, context, prepare(context), described);
  });
}

}  // namespace hear::shim
