// The shim matches the messages of a stream communicator itself, and its background thread must not
// touch a stream. So the library sees a stream communicator as a plain duplicate, with the streams
// as an attribute. That also avoids a fault of MPICH 4.3 and 5.0, which read before the start of an
// array when they free a real multiplex communicator.
#include "wrap/streams.hpp"

#include <vector>

#include "message/point_to_point.hpp"
#include "runtime/requests.hpp"
#include "wrap/guards.hpp"

#if HEAR_HAS_MPIX_Stream_comm_create_multiplex
namespace hear::shim::wrap {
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

int stream_comm_create_multiplex(const Invocation& call, MPI_Comm comm, int count,
                                 MPIX_Stream* streams, MPI_Comm* child) {
  const std::shared_ptr<Context> parent = find_context(comm);
  if (!parent || parent->keyed_late || count < 0 || (count > 0 && streams == nullptr))
    return call.forward();
  const int status = PMPI_Comm_dup(comm, child);  // the shim's, which gives it keys
  if (status != MPI_SUCCESS) return status;
  return PMPI_Comm_set_attr(*child, streams_key(), new Streams(streams, streams + count));
}

int comm_get_stream(const Invocation& call, MPI_Comm comm, int index, MPIX_Stream* stream) {
  const int status = call.forward();
  if (status != MPI_SUCCESS) return status;
  Streams* streams = nullptr;
  int found = 0;
  PMPI_Comm_get_attr(comm, streams_key(), static_cast<void*>(&streams), &found);
  if (found == 0) return status;
  const bool exists = index >= 0 && index < static_cast<int>(streams->size());
  *stream = exists ? (*streams)[index] : MPIX_STREAM_NULL;
  return status;
}

int stream_send(const Invocation& call, const void* buffer, MPI_Count count, MPI_Datatype type,
                int peer, int tag, MPI_Comm comm, int source_stream, int target_stream) {
  return with_context(call, comm, [&](const std::shared_ptr<Context>& context) {
    const Side side(context, Direction::out,
                    {buffer, count, type, peer, tag, stream_between(source_stream, target_stream)});
    complete(*begin_send(side, Mode::standard, true), MPI_STATUS_IGNORE);
  });
}

int stream_isend(const Invocation& call, const void* buffer, MPI_Count count, MPI_Datatype type,
                 int peer, int tag, MPI_Comm comm, int source_stream, int target_stream,
                 MPI_Request* request) {
  return with_context(call, comm, [&](const std::shared_ptr<Context>& context) {
    const Side side(context, Direction::out,
                    {buffer, count, type, peer, tag, stream_between(source_stream, target_stream)});
    MPI_Request& handle = output(request);
    handle = make_request(context, begin_send(side, Mode::standard, false));
  });
}

int stream_recv(const Invocation& call, void* buffer, MPI_Count count, MPI_Datatype type, int peer,
                int tag, MPI_Comm comm, int source_stream, int target_stream, MPI_Status* status) {
  return with_context(call, comm, [&](const std::shared_ptr<Context>& context) {
    const Side side(context, Direction::in,
                    {buffer, count, type, peer, tag, stream_between(source_stream, target_stream)});
    complete(*begin_receive(side, true), status);
  });
}

int stream_irecv(const Invocation& call, void* buffer, MPI_Count count, MPI_Datatype type, int peer,
                 int tag, MPI_Comm comm, int source_stream, int target_stream,
                 MPI_Request* request) {
  return with_context(call, comm, [&](const std::shared_ptr<Context>& context) {
    const Side side(context, Direction::in,
                    {buffer, count, type, peer, tag, stream_between(source_stream, target_stream)});
    MPI_Request& handle = output(request);
    handle = make_request(context, begin_receive(side, false));
  });
}

}  // namespace hear::shim::wrap
#endif
