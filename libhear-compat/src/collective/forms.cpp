#include "collective/forms.hpp"

#include <utility>

namespace hear::shim {

MPI_Request start_deferred(const char* call, MPI_Comm comm, const std::shared_ptr<Context>& context,
                           Deferred deferred) {
  const Promise promise(call, comm);
  const auto error = std::make_shared<int>(MPI_SUCCESS);
  submit(
      context->queue, call, promise.request(),
      [context, error, run = std::move(deferred)] { *error = run(context->queued()); },
      [promise, error] { promise.fulfil({.error = *error}); });
  return promise.request();
}

// Ranks may start persistent collectives in different orders, so each has a context of its own.
MPI_Request make_persistent_collective(const char* call, MPI_Comm comm, Context& context,
                                       Deferred deferred, const record::CollectiveLine& described) {
  const std::shared_ptr<Context> own = make_child(context, context.next_child(), comm);
  return make_persistent(own, [call, comm, own, described, run = std::move(deferred)] {
    record::if_on([&] { record::note_collective(*own, described); });
    return start_deferred(call, comm, own, run);
  });
}

}  // namespace hear::shim
