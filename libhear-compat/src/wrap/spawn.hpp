// The calls that reach another job. Commands, arguments and names go to the launcher in the clear,
// and a new communicator has no keys for messages.
#pragma once

#include "base/invocation.hpp"

namespace hear::shim::wrap {

// Goes to the library if HEAR_UNPROTECTED lets it, and else stops the job. `comm` is that of a
// collective call.
int forward_exposed(const Invocation& call, MPI_Comm comm = MPI_COMM_NULL);

inline int comm_spawn(const Invocation& call, const char*, char**, int, MPI_Info, int,
                      MPI_Comm comm, MPI_Comm*, int*) {
  return forward_exposed(call, comm);
}
inline int comm_spawn_multiple(const Invocation& call, int, char**, char***, const int*,
                               const MPI_Info*, int, MPI_Comm comm, MPI_Comm*, int*) {
  return forward_exposed(call, comm);
}
inline int comm_accept(const Invocation& call, const char*, MPI_Info, int, MPI_Comm comm,
                       MPI_Comm*) {
  return forward_exposed(call, comm);
}
inline int comm_connect(const Invocation& call, const char*, MPI_Info, int, MPI_Comm comm,
                        MPI_Comm*) {
  return forward_exposed(call, comm);
}
inline int comm_join(const Invocation& call, int, MPI_Comm*) {
  return forward_exposed(call);
}
inline int publish_name(const Invocation& call, const char*, MPI_Info, const char*) {
  return forward_exposed(call);
}
inline int unpublish_name(const Invocation& call, const char*, MPI_Info, const char*) {
  return forward_exposed(call);
}
inline int lookup_name(const Invocation& call, const char*, MPI_Info, char*) {
  return forward_exposed(call);
}

}  // namespace hear::shim::wrap
