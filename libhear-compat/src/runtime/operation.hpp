// Whatever the program can wait for: a send, a receive, a collective, an access to a window.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtime/engine.hpp"
#include "runtime/task.hpp"

namespace hear::shim {

// How an operation ended.
struct Outcome {
  int source = MPI_ANY_SOURCE;
  std::int64_t tag = MPI_ANY_TAG;
  std::size_t bytes = 0;
  int error = MPI_SUCCESS;
  bool cancelled = false;

  // Leaves MPI_ERROR alone, as calls with one status do. `status` may be MPI_STATUS_IGNORE.
  void write_to(MPI_Status* status) const;
};

class Operation {
 public:
  // Unless the caller waits for the operation right away (`is_awaited`), it counts as pending work.
  explicit Operation(bool is_awaited = false) {
    if (!is_awaited) work_.begin();
  }
  virtual ~Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;

  // Call it once, while holding a reference to the operation.
  void finish(const Outcome& how = {}) {
    outcome = how;
    work_.end();
    ended.set();
  }
  const Outcome& wait() const {
    ended.wait();
    return outcome;
  }
  // For MPI_Cancel. An operation that cannot be cancelled goes on to complete.
  virtual void cancel() {}

  Event ended;
  Outcome outcome;  // once it has ended

 private:
  PendingWork work_;
};

using OperationPtr = std::shared_ptr<Operation>;

// An operation that has already ended.
OperationPtr ended_with(const Outcome& outcome);
// An operation that has already succeeded, with an empty status. All callers share it.
const OperationPtr& ended_well();

// An operation that ends with the task, which `in_background` has started. A Refusal that the task
// throws becomes the operation's error, and anything else ends the job under the name `call`.
OperationPtr operation_of(const char* call, Task<Outcome> task, bool is_awaited = false);

}  // namespace hear::shim
