// Attaching, detaching and flushing the buffer of the process, of a communicator or of a session.
// The library gets each call too, so that it checks the arguments and remembers the address.
#pragma once

#include <memory>

#include "base/invocation.hpp"
#include "message/send_buffer.hpp"

namespace hear::shim::wrap {

// Null where the shim sends no buffered message.
using SharedBuffer = std::shared_ptr<SendBuffer>;
SharedBuffer buffer_of_comm(MPI_Comm comm);

int attach(const Invocation& call, const SharedBuffer& buffer, const void* address,
           MPI_Count bytes);
int detach(const Invocation& call, const SharedBuffer& buffer);
int flush(const Invocation& call, const SharedBuffer& buffer);
int start_flush(const Invocation& call, const SharedBuffer& buffer, MPI_Request* request);

inline int buffer_attach(const Invocation& call, void* address, MPI_Count bytes) {
  return attach(call, SendBuffer::of_process(), address, bytes);
}
inline int buffer_detach(const Invocation& call, void*, void*) {
  return detach(call, SendBuffer::of_process());
}
inline int buffer_flush(const Invocation& call) {
  return flush(call, SendBuffer::of_process());
}
inline int buffer_iflush(const Invocation& call, MPI_Request* request) {
  return start_flush(call, SendBuffer::of_process(), request);
}

inline int comm_attach_buffer(const Invocation& call, MPI_Comm comm, void* address,
                              MPI_Count bytes) {
  return attach(call, buffer_of_comm(comm), address, bytes);
}
inline int comm_detach_buffer(const Invocation& call, MPI_Comm comm, void*, void*) {
  return detach(call, buffer_of_comm(comm));
}
inline int comm_flush_buffer(const Invocation& call, MPI_Comm comm) {
  return flush(call, buffer_of_comm(comm));
}
inline int comm_iflush_buffer(const Invocation& call, MPI_Comm comm, MPI_Request* request) {
  return start_flush(call, buffer_of_comm(comm), request);
}

#if HEAR_HAS_MPI_Session_attach_buffer
SharedBuffer buffer_of_session(MPI_Session handle);

inline int session_attach_buffer(const Invocation& call, MPI_Session session, void* address,
                                 MPI_Count bytes) {
  return attach(call, buffer_of_session(session), address, bytes);
}
inline int session_detach_buffer(const Invocation& call, MPI_Session session, void*, void*) {
  return detach(call, buffer_of_session(session));
}
inline int session_flush_buffer(const Invocation& call, MPI_Session session) {
  return flush(call, buffer_of_session(session));
}
inline int session_iflush_buffer(const Invocation& call, MPI_Session session,
                                 MPI_Request* request) {
  return start_flush(call, buffer_of_session(session), request);
}
#endif

}  // namespace hear::shim::wrap
