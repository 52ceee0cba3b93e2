// MPICH's stream communicators, and the messages between their streams.
#pragma once

#include "base/invocation.hpp"

#if HEAR_HAS_MPIX_Stream_comm_create_multiplex
namespace hear::shim::wrap {

int stream_comm_create_multiplex(const Invocation& call, MPI_Comm comm, int count,
                                 MPIX_Stream* streams, MPI_Comm* child);
inline int stream_comm_create(const Invocation& call, MPI_Comm comm, MPIX_Stream stream,
                              MPI_Comm* child) {
  return stream_comm_create_multiplex(call, comm, 1, &stream, child);
}
int comm_get_stream(const Invocation& call, MPI_Comm comm, int index, MPIX_Stream* stream);

int stream_send(const Invocation& call, const void* buffer, MPI_Count count, MPI_Datatype type,
                int peer, int tag, MPI_Comm comm, int source_stream, int target_stream);
int stream_isend(const Invocation& call, const void* buffer, MPI_Count count, MPI_Datatype type,
                 int peer, int tag, MPI_Comm comm, int source_stream, int target_stream,
                 MPI_Request* request);
int stream_recv(const Invocation& call, void* buffer, MPI_Count count, MPI_Datatype type, int peer,
                int tag, MPI_Comm comm, int source_stream, int target_stream, MPI_Status* status);
int stream_irecv(const Invocation& call, void* buffer, MPI_Count count, MPI_Datatype type, int peer,
                 int tag, MPI_Comm comm, int source_stream, int target_stream,
                 MPI_Request* request);

}  // namespace hear::shim::wrap
#endif
