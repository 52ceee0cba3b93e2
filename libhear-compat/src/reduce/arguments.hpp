#pragma once

#include "base/real.hpp"

namespace hear::shim {

enum class Collective { allreduce, reduce, reduce_scatter, scan, exscan };

// A call as the program made it. `count` is that of the whole vector.
struct Arguments {
  Collective collective;
  const void* send;
  void* receive;
  MPI_Count count;
  MPI_Datatype type;
  MPI_Op op;
  int root = 0;
  MPI_Count own_first = 0;  // this rank's part of a reduce-scatter
  MPI_Count own_count = 0;
};

}  // namespace hear::shim
