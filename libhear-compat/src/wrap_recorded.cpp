// Calls that carry no data, which HEAR_RECORD needs to see.
#include "failure.hpp"
#include "forms.hpp"
#include "recording.hpp"

using namespace hear::shim;

HEAR_WRAP(MPI_Barrier, MPI_Comm comm) {
  const Recorded recorded;
  if_recording([&] { guarded("MPI_Barrier", comm, [&] { note_barrier(comm); }); });
  return HEAR_REAL(Barrier)(comm);
}

HEAR_WRAP(MPI_Ibarrier, MPI_Comm comm, MPI_Request* request) {
  const Recorded recorded(Form::nonblocking);
  if_recording([&] { guarded("MPI_Ibarrier", comm, [&] { note_barrier(comm); }); });
  const std::shared_ptr<Context> context = find_context(comm);
  if (!context || !context->was_duplicated() || request == nullptr) {
    return HEAR_REAL(Ibarrier)(comm, request);
  }
  // The library's own could overtake a step of a pending duplicate on some ranks only.
  return guarded("MPI_Ibarrier", comm, [&] {
    *request = start_deferred("MPI_Ibarrier", comm, context, [](Channel& queued) {
      check(HEAR_REAL(Barrier)(queued.collectives));
      return MPI_SUCCESS;
    });
  });
}
