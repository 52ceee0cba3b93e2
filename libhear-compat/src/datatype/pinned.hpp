#pragma once

#include "base/real.hpp"

namespace hear::shim {

// Keeps a datatype and an operation alive for a reduction that runs later. The program may free
// them meanwhile; a copy would not do, as a user function is given the handle and may compare it.
class Pinned {
 public:
  Pinned(MPI_Datatype type, MPI_Op op);
  ~Pinned();
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;

 private:
  MPI_Datatype type_;
  MPI_Op op_;
};

// MPI_Type_free and MPI_Op_free, which reach the library only once nothing pins the handle.
int free_type_when_unpinned(MPI_Datatype* type);
int free_op_when_unpinned(MPI_Op* op);

}  // namespace hear::shim
