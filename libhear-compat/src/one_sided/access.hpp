// One put, get or accumulate, with its arguments checked.
#pragma once

#include <cstddef>
#include <memory>

#include "one_sided/memory.hpp"
#include "one_sided/protocol.hpp"

namespace hear::shim::one_sided {

// The program's arguments, in the groups in which MPI's calls have them.
struct LocalBuffer {
  const void* address = nullptr;
  MPI_Count count = 0;
  MPI_Datatype type = MPI_BYTE;
};

struct TargetBuffer {
  int rank;
  MPI_Aint displacement;
  MPI_Count count;
  MPI_Datatype type;
};

struct Access {
  Kind kind;
  int rank;
  MPI_Aint displacement;
  std::shared_ptr<const Typemap> typemap;  // at the target
  std::size_t bytes = 0;                   // that the access touches at the target
  MPI_Op op = MPI_REPLACE;
  Layout data;    // what goes to the target
  Layout result;  // where what comes back goes
};

// These refuse what the standard does not allow. `comm` is any communicator that returns its
// errors.
Access make_access(Kind kind, const LocalBuffer& data, const LocalBuffer& result,
                   const TargetBuffer& target, MPI_Op op, MPI_Comm comm);
Access make_compare_and_swap(const void* value, const void* expected, void* result,
                             const TargetBuffer& target, MPI_Comm comm);

// Carries out the access by loads and stores, on memory that this process can address.
void perform(const Access& access, Memory& memory, MPI_Comm comm);

}  // namespace hear::shim::one_sided
