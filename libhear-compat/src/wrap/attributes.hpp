// The attributes of MPI_COMM_SELF, whose callbacks MPI_Finalize runs.
#pragma once

#include "base/invocation.hpp"

namespace hear::shim::wrap {

int comm_set_attr(const Invocation& call, MPI_Comm comm, int key, void* value);
int comm_delete_attr(const Invocation& call, MPI_Comm comm, int key);
inline int attr_put(const Invocation& call, MPI_Comm comm, int key, void* value) {
  return comm_set_attr(call, comm, key, value);
}
inline int attr_delete(const Invocation& call, MPI_Comm comm, int key) {
  return comm_delete_attr(call, comm, key);
}

// In reverse order, as MPI_Finalize would.
void delete_self_attributes();

}  // namespace hear::shim::wrap
