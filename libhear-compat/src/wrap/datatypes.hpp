// Freeing a datatype or an operation that a pending reduction may still need.
#pragma once

#include "base/invocation.hpp"
#include "datatype/pinned.hpp"

namespace hear::shim::wrap {

inline int type_free(const Invocation&, MPI_Datatype* type) {
  return free_type_when_unpinned(type);
}

inline int op_free(const Invocation&, MPI_Op* op) {
  return free_op_when_unpinned(op);
}

}  // namespace hear::shim::wrap
