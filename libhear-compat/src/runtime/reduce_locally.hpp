#pragma once

#include "base/real.hpp"

namespace hear::shim {

// MPI_Reduce_local, also in a program of sessions alone.
void reduce_locally(const void* operand, void* values, int count, MPI_Datatype type, MPI_Op op);

}  // namespace hear::shim
