// Every point-to-point call but the partitioned ones.
#pragma once

#include "base/invocation.hpp"
#include "message/point_to_point.hpp"

namespace hear::shim::wrap {

// What the forms of the calls below have in common.
int blocking_send(const Invocation& call, Mode mode, const MessageArguments& out, MPI_Comm comm);
int nonblocking_send(const Invocation& call, Mode mode, const MessageArguments& out, MPI_Comm comm,
                     MPI_Request* request);
int persistent_send(const Invocation& call, Mode mode, const MessageArguments& out, MPI_Comm comm,
                    MPI_Request* request);
// `last` is the status of the blocking form, or the request of the nonblocking one.
int exchange(const Invocation& call, const MessageArguments& out, const MessageArguments& in,
             bool replacing, MPI_Comm comm, MPI_Status* last);
int exchange(const Invocation& call, const MessageArguments& out, const MessageArguments& in,
             bool replacing, MPI_Comm comm, MPI_Request* last);

inline int send(const Invocation& call, const void* buffer, MPI_Count count, MPI_Datatype type,
                int peer, int tag, MPI_Comm comm) {
  return blocking_send(call, Mode::standard, {buffer, count, type, peer, tag}, comm);
}
inline int isend(const Invocation& call, const void* buffer, MPI_Count count, MPI_Datatype type,
                 int peer, int tag, MPI_Comm comm, MPI_Request* request) {
  return nonblocking_send(call, Mode::standard, {buffer, count, type, peer, tag}, comm, request);
}
inline int send_init(const Invocation& call, const void* buffer, MPI_Count count, MPI_Datatype type,
                     int peer, int tag, MPI_Comm comm, MPI_Request* request) {
  return persistent_send(call, Mode::standard, {buffer, count, type, peer, tag}, comm, request);
}

inline int ssend(const Invocation& call, const void* buffer, MPI_Count count, MPI_Datatype type,
                 int peer, int tag, MPI_Comm comm) {
  return blocking_send(call, Mode::synchronous, {buffer, count, type, peer, tag}, comm);
}
inline int issend(const Invocation& call, const void* buffer, MPI_Count count, MPI_Datatype type,
                  int peer, int tag, MPI_Comm comm, MPI_Request* request) {
  return nonblocking_send(call, Mode::synchronous, {buffer, count, type, peer, tag}, comm, request);
}
inline int ssend_init(const Invocation& call, const void* buffer, MPI_Count count,
                      MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request* request) {
  return persistent_send(call, Mode::synchronous, {buffer, count, type, peer, tag}, comm, request);
}

inline int bsend(const Invocation& call, const void* buffer, MPI_Count count, MPI_Datatype type,
                 int peer, int tag, MPI_Comm comm) {
  return blocking_send(call, Mode::buffered, {buffer, count, type, peer, tag}, comm);
}
inline int ibsend(const Invocation& call, const void* buffer, MPI_Count count, MPI_Datatype type,
                  int peer, int tag, MPI_Comm comm, MPI_Request* request) {
  return nonblocking_send(call, Mode::buffered, {buffer, count, type, peer, tag}, comm, request);
}
inline int bsend_init(const Invocation& call, const void* buffer, MPI_Count count,
                      MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request* request) {
  return persistent_send(call, Mode::buffered, {buffer, count, type, peer, tag}, comm, request);
}

// A ready send is a standard one.
template <typename... Arguments>
int rsend(const Invocation& call, Arguments... arguments) {
  return send(call, arguments...);
}
template <typename... Arguments>
int irsend(const Invocation& call, Arguments... arguments) {
  return isend(call, arguments...);
}
template <typename... Arguments>
int rsend_init(const Invocation& call, Arguments... arguments) {
  return send_init(call, arguments...);
}

int recv(const Invocation& call, void* buffer, MPI_Count count, MPI_Datatype type, int peer,
         int tag, MPI_Comm comm, MPI_Status* status);
int irecv(const Invocation& call, void* buffer, MPI_Count count, MPI_Datatype type, int peer,
          int tag, MPI_Comm comm, MPI_Request* request);
int recv_init(const Invocation& call, void* buffer, MPI_Count count, MPI_Datatype type, int peer,
              int tag, MPI_Comm comm, MPI_Request* request);

template <typename Last>
int sendrecv(const Invocation& call, const void* buffer, MPI_Count count, MPI_Datatype type,
             int peer, int tag, void* target, MPI_Count room, MPI_Datatype target_type, int source,
             int source_tag, MPI_Comm comm, Last* last) {
  return exchange(call, {buffer, count, type, peer, tag},
                  {target, room, target_type, source, source_tag}, false, comm, last);
}
template <typename Last>
int sendrecv_replace(const Invocation& call, void* buffer, MPI_Count count, MPI_Datatype type,
                     int peer, int tag, int source, int source_tag, MPI_Comm comm, Last* last) {
  return exchange(call, {buffer, count, type, peer, tag}, {buffer, count, type, source, source_tag},
                  true, comm, last);
}
template <typename... Arguments>
int isendrecv(const Invocation& call, Arguments... arguments) {
  return sendrecv(call, arguments...);
}
template <typename... Arguments>
int isendrecv_replace(const Invocation& call, Arguments... arguments) {
  return sendrecv_replace(call, arguments...);
}

int probe(const Invocation& call, int peer, int tag, MPI_Comm comm, MPI_Status* status);
int iprobe(const Invocation& call, int peer, int tag, MPI_Comm comm, int* found,
           MPI_Status* status);
int mprobe(const Invocation& call, int peer, int tag, MPI_Comm comm, MPI_Message* message,
           MPI_Status* status);
int improbe(const Invocation& call, int peer, int tag, MPI_Comm comm, int* found,
            MPI_Message* message, MPI_Status* status);
int mrecv(const Invocation& call, void* buffer, MPI_Count count, MPI_Datatype type,
          MPI_Message* message, MPI_Status* status);
int imrecv(const Invocation& call, void* buffer, MPI_Count count, MPI_Datatype type,
           MPI_Message* message, MPI_Request* request);

}  // namespace hear::shim::wrap
