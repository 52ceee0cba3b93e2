// Making and freeing communicators. Every new one gets a key of its own.
#pragma once

#include <tuple>

#include "base/invocation.hpp"

namespace hear::shim::wrap {

// For the constructors that every rank of the parent calls. Their last argument is the child.
int construct_child(const Invocation& call, MPI_Comm comm, MPI_Comm* child);

template <typename... Arguments>
MPI_Comm* last_of(Arguments... arguments) {
  return std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...));
}

template <typename... Rest>
int comm_dup(const Invocation& call, MPI_Comm comm, Rest... rest) {
  return construct_child(call, comm, last_of(rest...));
}
template <typename... Rest>
int comm_dup_with_info(const Invocation& call, MPI_Comm comm, Rest... rest) {
  return construct_child(call, comm, last_of(rest...));
}
template <typename... Rest>
int comm_create(const Invocation& call, MPI_Comm comm, Rest... rest) {
  return construct_child(call, comm, last_of(rest...));
}
template <typename... Rest>
int comm_split(const Invocation& call, MPI_Comm comm, Rest... rest) {
  return construct_child(call, comm, last_of(rest...));
}
template <typename... Rest>
int intercomm_merge(const Invocation& call, MPI_Comm comm, Rest... rest) {
  return construct_child(call, comm, last_of(rest...));
}
template <typename... Rest>
int cart_create(const Invocation& call, MPI_Comm comm, Rest... rest) {
  return construct_child(call, comm, last_of(rest...));
}
template <typename... Rest>
int cart_sub(const Invocation& call, MPI_Comm comm, Rest... rest) {
  return construct_child(call, comm, last_of(rest...));
}
template <typename... Rest>
int graph_create(const Invocation& call, MPI_Comm comm, Rest... rest) {
  return construct_child(call, comm, last_of(rest...));
}
template <typename... Rest>
int dist_graph_create(const Invocation& call, MPI_Comm comm, Rest... rest) {
  return construct_child(call, comm, last_of(rest...));
}
template <typename... Rest>
int dist_graph_create_adjacent(const Invocation& call, MPI_Comm comm, Rest... rest) {
  return construct_child(call, comm, last_of(rest...));
}

int comm_split_type(const Invocation& call, MPI_Comm comm, int type, int key, MPI_Info info,
                    MPI_Comm* child);

int comm_idup(const Invocation& call, MPI_Comm comm, MPI_Comm* child, MPI_Request* request);
inline int comm_idup_with_info(const Invocation& call, MPI_Comm comm, MPI_Info, MPI_Comm* child,
                               MPI_Request* request) {
  return comm_idup(call, comm, child, request);
}

int comm_create_group(const Invocation& call, MPI_Comm comm, MPI_Group group, int tag,
                      MPI_Comm* child);
int comm_shrink(const Invocation& call, MPI_Comm comm, MPI_Comm* child);
int intercomm_create(const Invocation& call, MPI_Comm local, int leader, MPI_Comm bridge,
                     int remote_leader, int tag, MPI_Comm* child);
int comm_create_from_group(const Invocation& call, MPI_Group group, const char* tag, MPI_Info info,
                           MPI_Errhandler handler, MPI_Comm* child);
int intercomm_create_from_groups(const Invocation& call, MPI_Group local, int leader,
                                 MPI_Group remote, int remote_leader, const char* tag,
                                 MPI_Info info, MPI_Errhandler handler, MPI_Comm* child);

int comm_free(const Invocation& call, MPI_Comm* comm);
int comm_disconnect(const Invocation& call, MPI_Comm* comm);

}  // namespace hear::shim::wrap
