// Calls that carry no data, and that only HEAR_RECORD needs to see.
#include "failure.hpp"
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
  return HEAR_REAL(Ibarrier)(comm, request);
}

HEAR_WRAP(MPI_Finalize, void) {
  const Recorded recorded;
  if_recording([] { guarded("MPI_Finalize", MPI_COMM_WORLD, write_recording); });
  return HEAR_REAL(Finalize)();
}
