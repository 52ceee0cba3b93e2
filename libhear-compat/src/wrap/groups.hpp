// The calls that make one group from another. The library does not tell which session a group is
// of, so the shim follows them.
#pragma once

#include "base/invocation.hpp"

namespace hear::shim::wrap {

int comm_group(const Invocation& call, MPI_Comm comm, MPI_Group* group);
inline int comm_remote_group(const Invocation& call, MPI_Comm comm, MPI_Group* group) {
  return comm_group(call, comm, group);
}
#if HEAR_HAS_MPI_Session_init
int group_from_session_pset(const Invocation& call, MPI_Session session, const char* name,
                            MPI_Group* group);
#endif

int derive_group(const Invocation& call, MPI_Group first, MPI_Group second, MPI_Group* group);

inline int group_incl(const Invocation& call, MPI_Group whole, int, const void*, MPI_Group* group) {
  return derive_group(call, whole, whole, group);
}
inline int group_excl(const Invocation& call, MPI_Group whole, int, const void*, MPI_Group* group) {
  return derive_group(call, whole, whole, group);
}
inline int group_range_incl(const Invocation& call, MPI_Group whole, int, const void*,
                            MPI_Group* group) {
  return derive_group(call, whole, whole, group);
}
inline int group_range_excl(const Invocation& call, MPI_Group whole, int, const void*,
                            MPI_Group* group) {
  return derive_group(call, whole, whole, group);
}
inline int group_union(const Invocation& call, MPI_Group first, MPI_Group second,
                       MPI_Group* group) {
  return derive_group(call, first, second, group);
}
inline int group_intersection(const Invocation& call, MPI_Group first, MPI_Group second,
                              MPI_Group* group) {
  return derive_group(call, first, second, group);
}
inline int group_difference(const Invocation& call, MPI_Group first, MPI_Group second,
                            MPI_Group* group) {
  return derive_group(call, first, second, group);
}

}  // namespace hear::shim::wrap
