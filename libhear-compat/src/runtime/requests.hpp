// The requests of protected calls.
//
// Each handle is a real request of the library's, so that its Fortran bindings can convert it.
// Making one costs more than a short message, so the shim reuses handles, and never passes them to
// the library's waits and tests.
#pragma once

#include <functional>
#include <memory>

#include "base/failure.hpp"
#include "runtime/operation.hpp"
#include "runtime/record_hooks.hpp"

namespace hear::shim {

// What a persistent request does at each MPI_Start.
class Persistent {
 public:
  virtual ~Persistent() = default;
  virtual OperationPtr start() = 0;
};

struct ShimRequest {
  bool is_active() const { return operation != nullptr; }

  MPI_Request handle = MPI_REQUEST_NULL;
  bool is_in_use = false;                     // the program has the handle
  std::shared_ptr<const ErrorTarget> errors;  // null if the call had no communicator
  OperationPtr operation;                     // null while a persistent request is inactive
  std::shared_ptr<Persistent> persistent;
  record::Started recorded;
};

// In a recording, the request stands for what this thread's call has started so far.
MPI_Request make_request(std::shared_ptr<const ErrorTarget> errors, OperationPtr operation);
MPI_Request make_persistent(std::shared_ptr<const ErrorTarget> errors,
                            std::shared_ptr<Persistent> persistent);
MPI_Request make_persistent(std::shared_ptr<const ErrorTarget> errors,
                            std::function<OperationPtr()> start);

// Null if the handle is the library's own. It takes no lock.
ShimRequest* find_request(MPI_Request handle);
// Frees the request. An operation that is still active continues.
void free_request(ShimRequest& request);

// Gives all handles back to the library, before it ends.
void free_request_handles();

}  // namespace hear::shim
