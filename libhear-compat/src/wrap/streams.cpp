// MPICH's multiplex communicators. The shim matches their messages itself, so to the library one is
// a plain duplicate, with the streams as an attribute. That also spares the program a fault of
// MPICH 4.3 and 5.0, which read before the start of an array when they free a real one.
#include <vector>

#include "base/failure.hpp"
#include "runtime/registry.hpp"

#if HEAR_HAS_MPIX_Stream_comm_create_multiplex
namespace hear::shim {
namespace {

using Streams = std::vector<MPIX_Stream>;

int copy_streams(MPI_Comm, int, void*, void* streams, void* copy, int* copied) {
  *static_cast<Streams**>(copy) = new Streams(*static_cast<Streams*>(streams));
  *copied = 1;
  return MPI_SUCCESS;
}

int delete_streams(MPI_Comm, int, void* streams, void*) {
  delete static_cast<Streams*>(streams);
  return MPI_SUCCESS;
}

int streams_key() {
  static const int kKey = [] {
    int key = MPI_KEYVAL_INVALID;
    PMPI_Comm_create_keyval(copy_streams, delete_streams, &key, nullptr);
    return key;
  }();
  return kKey;
}

}  // namespace
}  // namespace hear::shim

using namespace hear::shim;

HEAR_WRAP(MPIX_Stream_comm_create_multiplex, MPI_Comm comm, int count, MPIX_Stream streams[],
          MPI_Comm* child) {
  const std::shared_ptr<Context> parent = find_context(comm);
  if (!parent || parent->keyed_late || count < 0 || (count > 0 && streams == nullptr))
    return HEAR_NEXT(PMPIX_Stream_comm_create_multiplex)(comm, count, streams, child);
  const int status = PMPI_Comm_dup(comm, child);  // the shim's, which gives it keys
  if (status != MPI_SUCCESS) return status;
  return PMPI_Comm_set_attr(*child, streams_key(), new Streams(streams, streams + count));
}

HEAR_WRAP(MPIX_Comm_get_stream, MPI_Comm comm, int index, MPIX_Stream* stream) {
  const int status = HEAR_NEXT(PMPIX_Comm_get_stream)(comm, index, stream);
  if (status != MPI_SUCCESS) return status;
  Streams* streams = nullptr;
  int found = 0;
  PMPI_Comm_get_attr(comm, streams_key(), static_cast<void*>(&streams), &found);
  if (found == 0) return status;
  const bool exists = index >= 0 && index < static_cast<int>(streams->size());
  *stream = exists ? (*streams)[index] : MPIX_STREAM_NULL;
  return status;
}
#endif
