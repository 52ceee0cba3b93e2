// Barriers carry no data, but HEAR_RECORD needs to see them.
#include "base/failure.hpp"
#include "collective/forms.hpp"
#include "runtime/record_hooks.hpp"

namespace hear::shim {
namespace {

// A barrier as a task of the shim's, whose request tells the recorder when the program waits for
// it.
Deferred plan_barrier(Context& context) {
  record::if_on([&] { record::note_barrier(context); });
  return [](Channel& queued) {
    check(HEAR_REAL(Barrier)(queued.collectives));
    return MPI_SUCCESS;
  };
}

bool is_recorded(const std::shared_ptr<Context>& context) {
  return record::is_on() && context && !context->keyed_late;
}

}  // namespace
}  // namespace hear::shim

using namespace hear::shim;

HEAR_WRAP(MPI_Barrier, MPI_Comm comm) {
  const record::Call recorded;
  record::if_on([&] {
    if (const std::shared_ptr<Context> context = find_context(comm))
      guarded("MPI_Barrier", comm, [&] { record::note_barrier(*context); });
  });
  return HEAR_REAL(Barrier)(comm);
}

HEAR_WRAP(MPI_Ibarrier, MPI_Comm comm, MPI_Request* request) {
  const std::shared_ptr<Context> context = find_context(comm);
  // The library's own could overtake a step of a pending duplicate on some ranks only.
  const bool needs_task = is_recorded(context) || (context && context->was_duplicated());
  if (!needs_task || request == nullptr) return HEAR_REAL(Ibarrier)(comm, request);
  return nonblocking("MPI_Ibarrier", comm, request, plan_barrier);
}

#define HEAR_PERSISTENT_BARRIER(name)                                             \
  HEAR_IF_HAS(                                                                    \
      name, HEAR_WRAP(name, MPI_Comm comm, MPI_Info info, MPI_Request* request) { \
        if (!record::is_on() || !is_recorded(find_context(comm)))                 \
          return HEAR_NEXT(P##name)(comm, info, request);                         \
        return persistent(#name, comm, request, plan_barrier);                    \
      })

HEAR_PERSISTENT_BARRIER(MPI_Barrier_init)
HEAR_PERSISTENT_BARRIER(MPIX_Barrier_init)
