// Collective and ordered reads and writes, without the library's own, which pass data between
// ranks in the clear. Functions throw a Refusal for whatever goes to the file's error handler.
#pragma once

#include <memory>

#include "io/file.hpp"
#include "io/transfer.hpp"

namespace hear::shim {

// Where in the view an access starts.
enum class Pointer { individual, explicit_offset, shared };

// One rank's arguments.
struct Access {
  Verb verb;
  Pointer pointer;
  MPI_Offset offset;  // in etypes; only for Pointer::explicit_offset
  const void* buffer;
  MPI_Count count;
  MPI_Datatype type;
};

// A blocking collective access. It comes after everything that any rank did to the file before the
// call, and has ended on all ranks when it returns on one.
Outcome access_collectively(const char* call, const std::shared_ptr<File>& file, Access access);
// Starts a nonblocking collective access, without waiting for any other rank. The operation ends
// once the access has ended on all ranks.
OperationPtr start_access(const char* call, const std::shared_ptr<File>& file,
                          const Access& access);

}  // namespace hear::shim
