// The blocking, nonblocking and persistent forms of any collective.
#pragma once

#include <functional>
#include <memory>

#include "collective/call.hpp"
#include "runtime/record_hooks.hpp"

namespace hear::shim {

// A collective with checked arguments, which it keeps alive. Each call starts it once, and the task
// returns an error class. It and the CollectiveCall must outlive the task.
using Deferred = std::function<Task<int>(CollectiveCall&)>;

// Runs a collective to its end, and throws its error as a Refusal.
template <typename Start>
void run_blocking(const std::shared_ptr<Context>& context, const Start& start) {
  CollectiveCall call(context, /*blocks=*/true);
  const int error = start(call).get();
  if (error == MPI_SUCCESS) return;
  Refusal refusal{error};
  refusal.was_raised = call.was_raised;
  throw refusal;  // NOLINT(*-throw-by-value-catch-by-reference, cert-err09-cpp, cert-err61-cpp)
}

// `name` is the program's call.
MPI_Request start_nonblocking(const char* name, const std::shared_ptr<Context>& context,
                              Deferred deferred);

// Ranks may start persistent collectives in different orders, so each has a context of its own.
class PersistentContext {
 public:
  // With `needs_library_comm`, this blocks until all ranks have called it.
  PersistentContext(Context& parent, bool needs_library_comm);
  ~PersistentContext();
  PersistentContext(const PersistentContext&) = delete;
  PersistentContext& operator=(const PersistentContext&) = delete;

  std::shared_ptr<Context> context;
};

// Each start is recorded as `described`.
MPI_Request make_persistent_collective(const char* name, const std::shared_ptr<Context>& parent,
                                       const std::shared_ptr<PersistentContext>& own,
                                       Deferred deferred, const record::CollectiveLine& described);

}  // namespace hear::shim
