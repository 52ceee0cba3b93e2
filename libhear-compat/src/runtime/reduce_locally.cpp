#include "runtime/reduce_locally.hpp"

#include <dlfcn.h>

#include <cstddef>

#include "base/failure.hpp"

namespace hear::shim {

// Open MPI's MPI_Reduce_local goes through MPI_COMM_SELF, and so crashes in a program of sessions.
// The function that it ends in needs no communicator.
void reduce_locally(const void* operand, void* values, int count, MPI_Datatype type, MPI_Op op) {
  if (kIsOpenMpi && !world_is_open()) {
    using Reduce = int(const void*, void*, std::size_t, MPI_Datatype, MPI_Op, void*);
    static auto* const kReduce =
        reinterpret_cast<Reduce*>(dlsym(RTLD_DEFAULT, "mca_coll_base_reduce_local"));
    if (kReduce == nullptr)
      abort_job("a reduction", "this Open MPI cannot reduce without MPI_Init");
    return check(kReduce(operand, values, count, type, op, nullptr));
  }
  check(PMPI_Reduce_local(operand, values, count, type, op));
}

}  // namespace hear::shim
